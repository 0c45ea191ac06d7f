#include "formats/tflite/graph/Forecast.h"

#include "formats/tflite/graph/Schedule.h"
#include "formats/tflite/kernels/Xnnpack.h"

namespace lathe::tflite::writer {

Placement placeOnXnnpack(const Graph &model) {
  Placement placement{.delegate = "XNNPACK"};
  for (const Subgraph &graph : model.subgraphs) {
    std::vector<int> writers = graph.findWriters();
    placement.partitions += countPartitions(graph);
    for (const Operator &op : graph.operators)
      if (StringRef why = whyNotDelegated(graph, op, writers); !why.empty()) {
        MemoryChart::Step step = stepOf(graph, op);
        placement.outside.push_back({.kind = step.kind, .name = step.name, .reason = why.str()});
      }
  }
  return placement;
}

Forecast forecastExecution(const Graph &model) {
  Placement placement = placeOnXnnpack(model);
  Forecast forecast{"LiteRT", placement.delegate, activationBytes(model), placement.partitions};
  for (const UnsupportedOp &op : placement.outside)
    forecast.outside.push_back({op.kind, op.name});
  return forecast;
}

} // namespace lathe::tflite::writer
