#include "tflite/read/ops/CustomOptions.h"

#include <flatbuffers/flexbuffers.h>

namespace lathe::tflite::reading {

CustomOptions::CustomOptions(const Node &node) {
  // A copy is aligned, as the verifier demands.
  StringRef stored = node.reader().file.customOptionsOf(node.op);
  std::vector<uint8_t> bytes(stored.begin(), stored.end()), visited;
  if (bytes.empty())
    return;
  LATHE_REQUIRE(bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE &&
                    flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited),
                "its options are damaged");
  flexbuffers::Map map = flexbuffers::GetRoot(bytes).AsMap();
  for (size_t i = 0; i < std::min(map.size(), map.Keys().size()); ++i)
    if (flexbuffers::Reference value = map.Values()[i]; value.IsNumeric() || value.IsBool())
      numbers[map.Keys()[i].AsKey()] = {value.AsDouble(), value.AsInt64()};
}

const CustomOptions::Number *CustomOptions::find(StringRef name, bool isOptional) const {
  auto found = numbers.find(name);
  LATHE_REQUIRE(isOptional || found != numbers.end(), "its option '{0}' is missing", name);
  return found == numbers.end() ? nullptr : &found->second;
}

double CustomOptions::real(StringRef name, std::optional<double> fallback) const {
  const Number *number = find(name, fallback.has_value());
  return number ? number->real : *fallback;
}

int64_t CustomOptions::integer(StringRef name, std::optional<int64_t> fallback) const {
  const Number *number = find(name, fallback.has_value());
  return number ? number->integer : *fallback;
}

Vals passThrough(Node &n) {
  Vals inputs;
  for (int64_t i : range(n.numOperands()))
    inputs.push_back(n.stored(i));
  Specs results;
  for (int64_t i : range(n.numResults()))
    results.push_back(Spec::of(n.resultType(i), n.result(i).openShape()));
  const ModelFile &file = n.reader().file;
  return custom(file.kindOf(n.op), inputs, results,
                mlir::StringAttr::get(Emitter::current().context(), file.customOptionsOf(n.op)));
}

} // namespace lathe::tflite::reading
