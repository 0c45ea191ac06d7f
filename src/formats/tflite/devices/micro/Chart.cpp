#include "formats/tflite/devices/micro/Chart.h"

#include "formats/tflite/devices/micro/Plan.h"
#include "formats/tflite/graph/Schedule.h"

namespace lathe::tflite::writer::micro {

MemoryChart chartArena(const Graph &graph) {
  MemoryChart chart = {
      "Where the file's plan puts each tensor in TFLite Micro's arena, and for how long. A result "
      "may lie over an operand that it has done with. The interpreter's own tables and the "
      "kernels' scratch buffers come on top."};
  auto isPlan = [](const auto &entry) { return entry.first == kPlanMetadata; };
  Ints words = llvm::find_if(llvm::reverse(graph.metadata), isPlan)->second.toVector<int64_t>();
  IntsRef offsets = IntsRef(words).drop_front(3);
  Lifetimes lifetimes(graph, /*shares=*/false);
  for (auto [index, subgraph] : llvm::enumerate(graph.subgraphs))
    for (auto [id, slot] : llvm::enumerate(subgraph.slots)) {
      int at = lifetimes.indexOf(index, static_cast<Id>(id));
      if (const Buffer &buffer = lifetimes.buffers[at]; offsets[at] >= 0 && !buffer.used.isEmpty())
        chart.blocks.push_back(
            {slot.name, buffer.used.first, buffer.used.last, offsets[at], buffer.bytes});
    }
  std::ranges::sort(chart.blocks, {}, &MemoryChart::Block::offset);
  // From the lowest block up, so that bytes which two share count once.
  Ints tops;
  for (const MemoryChart::Block &block : chart.blocks) {
    tops.resize(std::max<size_t>(tops.size(), block.last + 1));
    chart.steps.resize(tops.size());
    for (int64_t time : range(block.first, block.last + 1)) {
      int64_t from = std::max(tops[time], block.offset);
      tops[time] = std::max(from, block.offset + block.bytes);
      chart.steps[time].bytes += tops[time] - from;
    }
  }
  for (const Step &step : lifetimes.steps)
    if (const Subgraph &subgraph = graph.subgraphs[step.subgraph]; step.span.first < tops.size()) {
      MemoryChart::Step &own = chart.steps[step.span.first];
      own = stepOf(subgraph, subgraph.operators[step.position], own.bytes);
    }
  return chart;
}

} // namespace lathe::tflite::writer::micro
