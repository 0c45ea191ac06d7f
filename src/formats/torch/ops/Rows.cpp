#include "formats/torch/ops/Rows.h"

#include "formats/torch/Source.h"

namespace lathe::torch {
namespace {

constexpr std::pair<StringRef, StringRef> kDefaults[] = {
#include "formats/torch/ops/Defaults.def"
};

/// Beside the views, the ops whose formulas hold for complex numbers.
constexpr StringRef kTakeComplex =
    "resolve_conj resolve_neg _conj _conj_physical _to_copy abs add angle bmm cat clone "
    "complex conj_physical constant_pad_nd copy "
    "cos div einsum exp flip gather index index_select istft log "
    "matmul mean mm mul neg new_zeros pad polar "
    "repeat roll select_scatter sin slice_scatter sqrt square stack "
    "stft sub sum sym_size where zeros zeros_like";

/// These let a scalar have an axis.
constexpr StringRef kLiftScalars =
    "_log_softmax _softmax argmax argmin argsort cosine_similarity cummax cummin cumprod cumsum "
    "gather index_add index_copy index_fill index_reduce index_select kthvalue log_softmax "
    "logcumsumexp max median min scatter scatter_add scatter_reduce softmax sort topk unfold";

bool isAmong(const Call &call, StringRef names) {
  return llvm::is_contained(llvm::split(names, ' '), StringRef(call.op).drop_back(isInPlace(call)));
}

const llvm::StringMap<Row> &rows() {
  static const llvm::StringMap<Row> table = [] {
    llvm::StringMap<Row> byName;
    for (auto family :
         {activationRows, controlRows,   creationRows, elementwiseRows, factorizationRows,
          gradientRows,   imageRows,     indexingRows, layerRows,       lossRows,
          matrixRows,     movementRows,  poolingRows,  quantizedRows,   randomRows,
          recurrentRows,  reductionRows, searchRows,   signalRows,      storageRows,
          viewRows})
      for (const Row &row : family())
        for (StringRef name : llvm::split(row.names, ' '))
          byName.try_emplace(name, row);
    return byName;
  }();
  return table;
}

} // namespace

bool isInPlace(const Call &call) {
  StringRef op = call.op;
  return op.ends_with("__") ? op.starts_with("__i") : op.ends_with("_") && !call.overload.empty();
}

const Row *rowFor(const Call &call) {
  if (call.overload == "with_effects")
    return nullptr;
  // An overload such as add.out writes to another argument than its first.
  for (const Argument &input : call.inputs)
    if (input.name == "out")
      return nullptr;
  StringRef op = call.op;
  auto found = rows().find(op);
  if (found == rows().end() && (isInPlace(call) ? op.consume_back("_") : op.consume_back("_copy")))
    found = rows().find(op);
  return found == rows().end() ? nullptr : &found->second;
}

bool takesComplex(const Call &call) {
  return rowFor(call)->kind >= Row::Views || StringRef(call.op).contains("fft_") ||
         isAmong(call, kTakeComplex);
}

bool liftsScalars(const Call &call) { return isAmong(call, kLiftScalars); }

StringRef defaultsText(StringRef op) {
  const auto *found = llvm::find_if(kDefaults, [&](const auto &row) { return row.first == op; });
  return found == std::end(kDefaults) ? "{}" : found->second;
}

void requireEvaluation(bool isTraining) {
  LATHE_REQUIRE(!isTraining,
                "it was exported in training mode; call eval() on the module, and export again");
}

std::vector<std::string> supportedOps() {
  std::vector<std::string> names(rows().keys().begin(), rows().keys().end());
  llvm::sort(names);
  return names;
}

} // namespace lathe::torch
