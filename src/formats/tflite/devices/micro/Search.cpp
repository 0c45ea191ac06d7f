// Each run between two narrow places is tried with several numbers of strips. For a given peak, the
// cheapest cover of the operators by runs is then a shortest path.
#include "formats/tflite/devices/micro/Search.h"

#include "formats/tflite/devices/micro/Arena.h"
#include "formats/tflite/devices/micro/Kernels.h"
#include "formats/tflite/devices/micro/Overlap.h"

namespace lathe::tflite::writer::micro {
namespace {

using enum schema::BuiltinOperator;

constexpr int kLongestRun = 48;
constexpr int64_t kStripCounts[] = {2, 3, 4, 5, 6, 8, 10, 13, 16, 22, 32};
/// What the interpreter keeps for a SLICE and for a CONCATENATION.
constexpr int64_t kSliceBytes = kOperatorBytes + 2 * kTensorBytes, kJoinBytes = 176;

/// Of one operator as a whole.
struct Costs {
  double work = 0;
  int64_t keptBytes = 0, scratchBytes = 0, peakBytes = 0;
  /// Absent if its result cannot lie over its first image.
  std::optional<int64_t> lead;
};

double workOf(const Operator &op, const Subgraph &graph) {
  if (op.outputs.empty() || startOfView(op, graph))
    return 0;
  auto count = [&](Id id) { return static_cast<double>(elementCount(graph[id].shape)); };
  double results = count(op.outputs[0]);
  if (op.code == BATCH_MATMUL)
    return results * static_cast<double>(graph[op.inputs[0]].shape.back());
  if (!llvm::is_contained({CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV}, op.code))
    return results;
  const Ints &pixels = graph[op.code == TRANSPOSE_CONV ? op.inputs[2] : op.outputs[0]].shape;
  return count(op.inputs[1]) * static_cast<double>(elementCount(IntsRef(pixels).drop_back()));
}

class Search {
public:
  explicit Search(const Strips &strips)
      : strips(strips), graph(strips.graph), count(static_cast<int>(graph.operators.size())),
        alive(count + 2), endingAt(count + 1) {
    for (auto [id, slot] : llvm::enumerate(graph.slots))
      if (!slot.data && !slot.isVariable && strips.lastReaders[id] >= 0) {
        alive[strips.writers[id] + 1] += bytesOf(slot);
        alive[strips.lastReaders[id] + 1] -= bytesOf(slot);
      }
    std::partial_sum(alive.begin(), alive.end(), alive.begin());
    for (int position = 0; position < count; ++position) {
      const Costs &own = costs.emplace_back(costsOf(position));
      work += own.work;
      top = std::max(top, own.peakBytes);
      floor = std::max(floor, strips.layers[position] ? 0 : own.peakBytes);
    }
    floor = std::max({floor, alive[0], alive[count], top / 32});
    for (int first = 0; first < count; ++first)
      if (strips.layers[first] && isNarrow(first))
        tryRunsFrom(first);
  }

  std::vector<Choice> choices() const {
    std::vector<Choice> found;
    for (int64_t peak = top; peak > floor;) {
      peak = std::max(floor, peak - peak / 24 - 1);
      // How much memory the whole graph's arithmetic is worth, in peaks.
      for (double price : {0.1, 1.0, 4.0})
        if (std::optional<Choice> choice = cheapest(peak, price * static_cast<double>(peak)))
          if (llvm::none_of(found, [&](const Choice &other) {
                return other.addedBytes == choice->addedBytes &&
                       other.addedWork == choice->addedWork;
              }))
            found.push_back(*choice);
    }
    return found;
  }

private:
  Costs costsOf(int position) const {
    const Operator &op = graph.operators[position];
    Footprint taken = footprintOf(op, graph);
    Costs own = {workOf(op, graph), kOperatorBytes + kTensorBytes + taken.options + taken.kept,
                 std::accumulate(taken.scratch.begin(), taken.scratch.end(), int64_t{0})};
    int64_t added = 0;
    for (Id id : op.outputs)
      added += startOfView(op, graph) ? 0 : bytesOf(graph[id]);
    for (auto [place, id] : llvm::enumerate(op.inputs))
      if (std::optional<Overlap> overlap =
              id == kAbsent || graph[id].data ? std::nullopt : overlapOf(op, place, graph)) {
        int64_t growth = std::max<int64_t>(bytesOf(graph[op.outputs[0]]) - bytesOf(graph[id]), 0);
        own.lead = own.lead.value_or(std::max<int64_t>(overlap->lead - growth, 0));
        if (strips.lastReaders[id] == position)
          added = std::min(added, overlap->lead);
      }
    own.peakBytes = alive[position] + added + own.scratchBytes;
    return own;
  }

  /// Whether a run may start or end before the operator at `position`.
  bool isNarrow(int position) const {
    return position == 0 || position == count || !strips.layers[position] ||
           !strips.layers[position - 1] ||
           alive[position] <= std::min(alive[position - 1], alive[position + 1]);
  }

  void tryRunsFrom(int first) {
    int64_t whole = 0;
    for (int end = first + 1;
         end <= std::min(count, first + kLongestRun) && strips.mayJoin(first, end - 1); ++end) {
      whole = std::max(whole, costs[end - 1].peakBytes);
      if (whole <= floor || !isNarrow(end))
        continue;
      // More strips are tried while they gain more than the interpreter keeps for them.
      int64_t least = whole;
      for (int64_t number : kStripCounts) {
        if (number > strips.layers[end - 1]->resultRows || least <= floor)
          break;
        Choice choice = estimate({first, end, number});
        if (choice.peakBytes + choice.addedBytes < least) {
          least = choice.peakBytes + choice.addedBytes;
          endingAt[end].push_back(choice);
        } else if (number > 4) {
          break;
        }
      }
    }
  }

  /// A row is alive from the task that writes it to the last one that reads it.
  Choice estimate(const Run &run) const {
    std::vector<Task> tasks = strips.tasksOf(run);
    // For each operand of each task, from the last: the first row that is needed after it.
    llvm::SmallDenseMap<Id, int64_t, 64> lows;
    Ints lowsAfter;
    for (const Task &task : llvm::reverse(tasks))
      for (int64_t position : llvm::reverse(strips.layers[task.position]->operands)) {
        Id id = graph.operators[task.position].inputs[position];
        int64_t &low =
            lows.try_emplace(id, strips.lastReaders[id] >= run.end ? 0 : INT32_MAX).first->second;
        lowsAfter.push_back(low);
        low = std::min(low, task.cut.reads.first);
      }

    Choice choice = {{run}};
    int64_t bytes = alive[run.first];
    lows.clear();
    for (const Task &task : tasks) {
      const RowLayer &layer = *strips.layers[task.position];
      const Operator &op = graph.operators[task.position];
      const Costs &own = costs[task.position];
      const Cut &cut = task.cut;
      int64_t rowBytes = bytesOf(graph[op.outputs[0]]) / layer.resultRows;
      int64_t before = bytes, mostFreed = 0;
      for (int64_t position : layer.operands) {
        Id id = op.inputs[position];
        int64_t low = std::min(lowsAfter.pop_back_val(), cut.reads.end);
        int64_t freed =
            std::max<int64_t>(low - lows[id], 0) * (bytesOf(graph[id]) / layer.operandRows);
        lows[id] = std::max(lows[id], low);
        bytes -= freed;
        mostFreed = std::max(mostFreed, freed);
        if (low < cut.reads.end && low > 0)
          choice.addedBytes += kJoinBytes + kSliceBytes;
      }
      int64_t written = cut.written.count() * rowBytes;
      int64_t added = own.lead ? std::max<int64_t>(written - mostFreed, 0) + *own.lead : written;
      int64_t scratch = own.scratchBytes * cut.written.count() / layer.resultRows;
      choice.peakBytes = std::max(choice.peakBytes, before + added + scratch);
      bytes += task.wanted.count() * rowBytes;
      choice.addedBytes += (task.wanted.first > 0 ? own.keptBytes : 0) +
                           (cut.written != task.wanted ? kSliceBytes : 0);
      choice.addedWork += own.work / work *
                          static_cast<double>(cut.written.count() - task.wanted.count()) /
                          static_cast<double>(layer.resultRows);
    }
    return choice;
  }

  std::optional<Choice> cheapest(int64_t peak, double priceOfWork) const {
    std::vector<double> prices(count + 1, INFINITY);
    std::vector<const Choice *> lasts(count + 1);
    prices[0] = 0;
    for (int end = 1; end <= count; ++end) {
      if (costs[end - 1].peakBytes <= peak)
        prices[end] = prices[end - 1];
      for (const Choice &one : endingAt[end])
        if (double price = prices[one.runs[0].first] + static_cast<double>(one.addedBytes) +
                           priceOfWork * one.addedWork;
            one.peakBytes <= peak && price < prices[end]) {
          prices[end] = price;
          lasts[end] = &one;
        }
    }
    if (std::isinf(prices[count]))
      return std::nullopt;
    Choice all;
    for (int end = count; end > 0; end = lasts[end] ? lasts[end]->runs[0].first : end - 1) {
      all.peakBytes =
          std::max(all.peakBytes, lasts[end] ? lasts[end]->peakBytes : costs[end - 1].peakBytes);
      if (const Choice *last = lasts[end]) {
        all.runs.insert(all.runs.begin(), last->runs[0]);
        all.addedBytes += last->addedBytes;
        all.addedWork += last->addedWork;
      }
    }
    return all;
  }

  const Strips &strips;
  const Subgraph &graph;
  int count;
  /// The bytes between each operator and the one before it.
  std::vector<int64_t> alive;
  std::vector<Costs> costs;
  double work = 1;
  /// The peak without strips, and one below which they gain nothing.
  int64_t top = 0, floor = 0;
  /// Choices of one run.
  std::vector<std::vector<Choice>> endingAt;
};

} // namespace

std::vector<Choice> findChoices(const Strips &strips) { return Search(strips).choices(); }

} // namespace lathe::tflite::writer::micro
