#include "formats/tflite/graph/Forecast.h"

#include "formats/tflite/graph/Schedule.h"
#include "formats/tflite/kernels/Xnnpack.h"

namespace lathe::tflite::writer {

Forecast forecastExecution(const Graph &model) {
  Forecast forecast{"LiteRT", "XNNPACK", activationBytes(model)};
  for (const Subgraph &graph : model.subgraphs) {
    std::vector<int> writers = graph.findWriters();
    forecast.partitions += countPartitions(graph);
    for (const Operator &op : graph.operators) {
      if (isDelegated(graph, op, writers))
        continue;
      StringRef kind = schema::EnumNameBuiltinOperator(op.code);
      StringRef name = op.outputs.empty() ? graph.name : graph[op.outputs[0]].name;
      forecast.outside.push_back({kind.str(), name.str()});
    }
  }
  return forecast;
}

} // namespace lathe::tflite::writer
