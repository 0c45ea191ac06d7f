#include "formats/tflite/schema/RecurrentOperators.h"

namespace lathe::tflite {
namespace {

using Roles = SmallVector<std::string, 6>;

Roles prefixed(StringRef prefix, const Roles &roles) {
  return llvm::map_to_vector<6>(roles, [&](StringRef role) { return (prefix + role).str(); });
}

Roles gates(StringRef prefix) { return prefixed(prefix, {"input", "forget", "cell", "output"}); }
Roles bothWays(const Roles &roles) { return join(roles, prefixed("backward.", roles)); }

template <typename... Parts> std::vector<std::string> afterInput(const Parts &...parts) {
  Roles all = join(Roles{"input"}, parts...);
  return {all.begin(), all.end()};
}

} // namespace

ArrayRef<RecurrentOperator> recurrentOperators() {
  static const std::vector<RecurrentOperator> all = [] {
    using enum schema::BuiltinOperator;
    Roles simple = {"weights.cell", "recurrent.cell", "bias.cell", "state"};
    Roles gated = join(gates("weights."), gates("recurrent."),
                       prefixed("peephole.", {"input", "forget", "output"}), gates("bias."),
                       Roles{"projection", "projection_bias"});
    Roles states = {"state", "memory"}, auxiliary = {"auxiliary"};
    return std::vector<RecurrentOperator>{
        {SVDF, Cell::Svdf, false, false, afterInput(simple)},
        {RNN, Cell::Rnn, false, false, afterInput(simple)},
        {UNIDIRECTIONAL_SEQUENCE_RNN, Cell::Rnn, true, false, afterInput(simple)},
        {BIDIRECTIONAL_SEQUENCE_RNN, Cell::Rnn, true, true,
         afterInput(bothWays(simple), auxiliary, bothWays({"auxiliary.cell"}))},
        {LSTM, Cell::Lstm, false, false, afterInput(gated, states, gates("norm."))},
        {UNIDIRECTIONAL_SEQUENCE_LSTM, Cell::Lstm, true, false,
         afterInput(gated, states, gates("norm."))},
        {BIDIRECTIONAL_SEQUENCE_LSTM, Cell::Lstm, true, true,
         afterInput(bothWays(gated), bothWays(states), auxiliary, bothWays(gates("auxiliary.")))},
    };
  }();
  return all;
}

} // namespace lathe::tflite
