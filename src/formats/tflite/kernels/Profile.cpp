#include "formats/tflite/kernels/Profile.h"

#include "formats/tflite/kernels/Versions.h"
#include "ir/rewrite/Unsupported.h"

namespace lathe::tflite::writer {

std::optional<Limits> Profile::limitsOf(Code code) const {
  if (llvm::is_contained(lacks, code) || !(only.empty() || llvm::is_contained(only, code)))
    return std::nullopt;
  auto found = forEach.find(code);
  Limits own = found == forEach.end() ? Limits() : found->second;
  return Limits{own.types & forAll.types, own.integers & forAll.integers,
                std::min(own.maxRank, forAll.maxRank), std::min(own.maxVersion, forAll.maxVersion)};
}

bool Profile::hasIntegers(Code code, DType type) const {
  std::optional<Limits> allowed = limitsOf(code);
  return allowed && (builtinOf(code).integer.types & allowed->integers).has(type);
}

/// Empty if `op` keeps to what is `allowed`.
static std::string findExcess(const Operator &op, const Subgraph &graph, const Limits &allowed) {
  if (size_t first = builtinOf(op.code).data.first();
      first < op.inputs.size() && op.inputs[first] != kAbsent) {
    const Slot &data = graph[op.inputs[first]];
    if (!data.isHandle && !(data.quantization ? allowed.integers : allowed.types).has(data.dtype))
      return format("it works on {0}", nameOf(data.dtype));
  }
  for (Id id : llvm::concat<const Id>(op.inputs, op.outputs))
    if (id != kAbsent && std::ssize(graph[id].shape) > allowed.maxRank)
      return format("it has more than {0} axes", allowed.maxRank);
  int32_t version = versionOf(op, graph);
  return version > allowed.maxVersion ? format("it needs version {0}", version) : "";
}

void Profile::requireRuns(const Graph &graph) const {
  Unsupported found;
  for (const Subgraph &subgraph : graph.subgraphs)
    for (const Operator &op : subgraph.operators) {
      std::optional<Limits> allowed = limitsOf(op.code);
      std::string reason = allowed ? findExcess(op, subgraph, *allowed) : "";
      if (!allowed || !reason.empty())
        found.add({.kind = schema::EnumNameBuiltinOperator(op.code),
                   .name = op.outputs.empty() ? subgraph.name : subgraph[op.outputs[0]].name,
                   .reason = reason});
    }
  found.refuseIfAny(lathe::format("{0} kernel", name));
}

} // namespace lathe::tflite::writer
