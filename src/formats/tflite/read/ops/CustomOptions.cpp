#include "formats/tflite/read/ops/CustomOptions.h"

#include "formats/tflite/read/Record.h"

#include <flatbuffers/flexbuffers.h>

namespace lathe::tflite::reading {

CustomOptions::CustomOptions(const Node &node) {
  // The verifier takes time in the square of their size.
  constexpr size_t kMaxBytes = 4 << 10;
  StringRef stored = node.reader().file.customOptionsOf(node.op);
  LATHE_REQUIRE(stored.size() <= kMaxBytes, "its options take more than {0} bytes", kMaxBytes);
  if (stored.empty())
    return;
  // The copy is aligned, and ends in a zero, as the verifier lets a key without one pass.
  bytes.assign(stored.begin(), stored.end());
  bytes.push_back(0);
  std::vector<uint8_t> visited;
  LATHE_REQUIRE(flexbuffers::VerifyBuffer(bytes.data(), stored.size(), &visited),
                "its options are damaged");
}

flexbuffers::Reference CustomOptions::find(StringRef name) const {
  if (bytes.empty())
    return {};
  return flexbuffers::GetRoot(bytes.data(), bytes.size() - 1).AsMap()[name.str()];
}

double CustomOptions::real(StringRef name, std::optional<double> fallback) const {
  if (flexbuffers::Reference value = find(name); value.IsNumeric() || value.IsBool())
    return value.AsDouble();
  LATHE_REQUIRE(fallback, "its option '{0}' is missing", name);
  return *fallback;
}

int64_t CustomOptions::integer(StringRef name, std::optional<int64_t> fallback) const {
  double value = real(name, fallback);
  LATHE_REQUIRE(std::abs(value) <= INT32_MAX, "its option '{0}' does not fit in 32 bits", name);
  return static_cast<int64_t>(value);
}

int64_t CustomOptions::seed(StringRef name) const {
  flexbuffers::Reference value = find(name);
  return value.IsIntOrUint() ? value.AsInt64() : integer(name, 0);
}

Vals keepIfAllowed(const Node &node, Vals results) {
  // An empty result is a constant.
  auto op = results[0].getDefiningOp<Computation>();
  if (!op || node.reader().walk.allowCustomOps)
    return results;
  results = op.decompose().value();
  op.erase();
  return results;
}

Vals passThrough(Node &n) {
  Vals inputs;
  for (int64_t i : range(n.numOperands()))
    inputs.push_back(n.stored(i));
  Emitter &emitter = Emitter::current();
  StringRef options = n.reader().file.customOptionsOf(n.op);
  Vals results = n.asCustom(inputs, mlir::StringAttr::get(emitter.context(), options));
  recordOperator(&*std::prev(emitter.builder.getInsertionPoint()), n);
  return results;
}

} // namespace lathe::tflite::reading
