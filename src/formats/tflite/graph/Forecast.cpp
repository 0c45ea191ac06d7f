#include "formats/tflite/graph/Forecast.h"

#include "format/Outputs.h"
#include "formats/tflite/graph/Schedule.h"
#include "formats/tflite/kernels/Xnnpack.h"
#include "support/Counts.h"
#include "support/Names.h"

namespace lathe::tflite::writer {

Forecast forecastExecution(const Graph &model) {
  int64_t partitions = 0;
  llvm::json::Array outside;
  /// For each kind of operator, how many, and the first one's name.
  std::map<StringRef, std::pair<int64_t, StringRef>> kinds;
  for (const Subgraph &graph : model.subgraphs) {
    std::vector<int> writers = graph.findWriters();
    partitions += countPartitions(graph);
    for (const Operator &op : graph.operators) {
      if (isDelegated(graph, op, writers))
        continue;
      StringRef kind = schema::EnumNameBuiltinOperator(op.code);
      StringRef name = op.outputs.empty() ? graph.name : graph[op.outputs[0]].name;
      outside.push_back(llvm::json::Object{{"kind", kind}, {"name", jsonText(name)}});
      ++kinds.try_emplace(kind, 0, name).first->second.first;
    }
  }
  std::optional<int64_t> peak = activationBytes(model);
  std::string text =
      peak ? format("  LiteRT  {0}B of activations at most\n", roundedCount(*peak)) : "";
  text += format("  XNNPACK {0} partition{1}, {2}\n", partitions, partitions == 1 ? "" : "s",
                 kinds.empty() ? "with every operator" : "without:");
  for (const auto &[kind, first] : kinds)
    text += format("    {0} {1}  {2}{3}\n", first.first, kind, quoted(first.second),
                   first.first > 1 ? ", ..." : "");
  return {"litert",
          llvm::json::Object{{"activation_bytes", peak},
                             {"partitions", partitions},
                             {"outside", std::move(outside)}},
          text};
}

} // namespace lathe::tflite::writer
