#include "formats/tflite/devices/micro/Lifetimes.h"

#include "formats/tflite/devices/micro/Kernels.h"
#include "formats/tflite/graph/Sliding.h"

namespace lathe::tflite::writer::micro {
namespace {

using enum schema::BuiltinOperator;

class Tracer {
public:
  Tracer(const Graph &graph, Lifetimes &found) : graph(graph), found(found) {}

  /// Gives tensors their homes, from the last operator to the first.
  void share(size_t index) {
    const Subgraph &subgraph = graph.subgraphs[index];
    // A loop's results are copied over its arguments one by one.
    llvm::DenseSet<Id> yielded;
    if (index > 0)
      yielded.insert_range(subgraph.outputs);
    auto settle = [&](Id id, Id home, int64_t start) {
      return !subgraph[id].liesApart &&
             place(found.indexOf(index, id), found.indexOf(index, home), start);
    };
    for (const Operator &op : llvm::reverse(subgraph.operators)) {
      if (op.code == CONCATENATION && isOneRun(op, subgraph)) {
        int64_t start = 0;
        for (Id id : op.inputs)
          settle(id, op.outputs[0], std::exchange(start, start + bytesOf(subgraph[id])));
      } else if (std::optional<int64_t> start = startOfView(op, subgraph)) {
        if (!yielded.contains(op.outputs[0]) && settle(op.outputs[0], op.inputs[0], *start))
          views.insert(found.indexOf(index, op.outputs[0]));
        else if (op.code == RESHAPE)
          settle(op.inputs[0], op.outputs[0], 0);
      } else if (op.code == WHILE) {
        shareAround(op, index);
      }
    }
  }

  void trace(size_t index) {
    const Subgraph &subgraph = graph.subgraphs[index];
    auto at = [&](Id id) { return found.indexOf(index, id); };
    for (Id id : subgraph.inputs)
      use(at(id));
    for (auto [position, op] : llvm::enumerate(subgraph.operators)) {
      Span span = {++now};
      for (Id id : op.outputs)
        use(at(id));
      // A loop has copied its operands by the time that its body starts.
      int copied = now;
      for (int64_t called : calledBy(op)) {
        copied = now++;
        trace(called);
      }
      for (Id id : op.outputs)
        use(at(id));
      for (auto [place, id] : llvm::enumerate(op.inputs)) {
        if (id == kAbsent)
          continue;
        int result = op.code == WHILE     ? at(op.outputs[place])
                     : op.outputs.empty() ? -1
                                          : at(op.outputs[0]);
        Buffer &source = found.buffers[at(id)];
        source.used.last = now;
        if (views.contains(result) && found.buffers[result].home == at(id))
          found.buffers[result].held.first = source.held.first + !views.contains(at(id));
        else
          source.held.last = std::max(source.held.last, op.code == WHILE ? copied : now);
      }
      span.last = now;
      found.steps.push_back({index, position, span});
    }
    // They are read after the last operator.
    ++now;
    for (Id id : subgraph.outputs)
      use(at(id));
  }

private:
  static bool isOneRun(const Operator &op, const Subgraph &subgraph) {
    int64_t axis = OptionsOf<schema::ConcatenationOptions>(op)->axis();
    return elementCount(IntsRef(subgraph[op.outputs[0]].shape).take_front(axis)) == 1;
  }

  bool place(int index, int home, int64_t start) {
    Buffer &buffer = found.buffers[index];
    if (buffer.home >= 0 || buffer.bytes == 0 || found.buffers[home].bytes == 0)
      return false;
    buffer.home = home;
    buffer.start = start;
    return true;
  }

  /// Whether the operator at `position` updates `argument` when nothing needs that any more.
  static bool updatesInPlace(const Subgraph &body, int position, Id argument) {
    const Operator &update = body.operators[position];
    return update.code == DYNAMIC_UPDATE_SLICE && update.inputs[0] == argument &&
           llvm::count(update.inputs, argument) == 1 &&
           llvm::all_of(llvm::enumerate(body.operators), [&](auto other) {
             const Operator &op = other.value();
             return &op == &update || !llvm::is_contained(op.inputs, argument) ||
                    (std::cmp_less(other.index(), position) && op.code != WHILE &&
                     !startOfView(op, body));
           });
  }

  /// The kernel keeps a loop's values in its results, and skips copies to the same address.
  void shareAround(const Operator &loop, size_t index) {
    Ints called = calledBy(loop);
    const Subgraph &body = graph.subgraphs[called[1]];
    std::vector<int> writers = body.findWriters();
    for (auto [position, id] : llvm::enumerate(loop.outputs)) {
      int result = found.indexOf(index, id);
      for (int64_t region : called)
        place(found.indexOf(region, graph.subgraphs[region].inputs[position]), result, 0);
      Id before = body.inputs[position], after = body.outputs[position];
      if (before == after) {
        if (place(result, found.indexOf(index, loop.inputs[position]), 0))
          views.insert(result);
      } else if (updatesInPlace(body, writers[after], before)) {
        place(found.indexOf(called[1], after), result, 0);
      }
    }
  }

  void use(int index) {
    for (Span *span : {&found.buffers[index].used, &found.buffers[index].held})
      *span = {std::min(span->first, now), now};
  }

  const Graph &graph;
  Lifetimes &found;
  /// The buffers whose homes are written first.
  llvm::DenseSet<int> views;
  int now = 0;
};

} // namespace

std::optional<int64_t> startOfView(const Operator &op, const Subgraph &graph) {
  if (op.code == RESHAPE)
    return 0;
  if (op.code != SLICE || !graph[op.inputs[1]].data)
    return std::nullopt;
  const Slot &whole = graph[op.inputs[0]], &part = graph[op.outputs[0]];
  int64_t start = 0, runs = 1;
  for (auto [size, count, first] :
       llvm::zip(whole.shape, part.shape, graph[op.inputs[1]].data.toVector<int64_t>())) {
    if (count < size && runs > 1)
      return std::nullopt;
    runs *= count;
    start = start * size + first;
  }
  return start * byteWidth(whole.dtype);
}

Lifetimes::Lifetimes(const Graph &graph, bool shares) {
  for (const Subgraph &subgraph : graph.subgraphs) {
    firsts.push_back(static_cast<int>(buffers.size()));
    for (const Slot &slot : subgraph.slots)
      buffers.push_back({slot.data || slot.isVariable || slot.isHandle ? 0 : bytesOf(slot)});
  }
  Tracer tracer(graph, *this);
  // A region comes after the subgraph that runs it.
  for (size_t index = 0; shares && index < graph.subgraphs.size(); ++index)
    tracer.share(index);
  tracer.trace(0);
}

} // namespace lathe::tflite::writer::micro
