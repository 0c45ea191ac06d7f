// Buffers that share a home move as one block. Blocks are placed one by one, each as low as it can
// lie, and a local search looks for the order that ends lowest.
#include "formats/tflite/devices/micro/Plan.h"

#include "formats/tflite/devices/micro/Kernels.h"
#include "formats/tflite/devices/micro/Overlap.h"

namespace lathe::tflite::writer::micro {
namespace {

/// The offset of a block less that of `other` must not lie strictly between `low` and `high`.
struct Ban {
  int other;
  int64_t low, high;
};

struct Block {
  int64_t bytes = 0;
  Span span;
  std::vector<Ban> bans;
};

/// A buffer, or the scratch memory of a step, within its block.
struct Part {
  int block = -1;
  int64_t start = 0, bytes = 0;
  Span held;
};

struct Layout {
  std::vector<int> order;
  std::vector<int64_t> offsets;
  /// For each block, the one that kept it from lying lower, or -1.
  std::vector<int> supports;
  int64_t top = 0;
  /// Of the blocks that reach the top, and so stand in the way of a lower one.
  std::vector<int> highest;
};

class Planner {
public:
  Planner(const Graph &graph, const Lifetimes &lifetimes, bool overlaps) {
    addParts(lifetimes);
    for (const Step &step : lifetimes.steps) {
      const Subgraph &subgraph = graph.subgraphs[step.subgraph];
      const Operator &op = subgraph.operators[step.position];
      int64_t scratch = 0;
      for (int64_t bytes : footprintOf(op, subgraph).scratch)
        scratch += aligned(bytes);
      if (scratch > 0) {
        parts.push_back({static_cast<int>(blocks.size()), 0, scratch, step.span});
        blocks.push_back({scratch, step.span});
      }
      for (auto [position, id] : llvm::enumerate(op.inputs)) {
        int operand = lifetimes.indexOf(step.subgraph, id);
        if (overlaps && id != kAbsent && parts[operand].block >= 0 &&
            parts[operand].held.last == step.span.last)
          if (std::optional<Overlap> overlap = overlapOf(op, position, subgraph);
              overlap && llvm::count(op.inputs, id) <= (isElementwise(op.code) ? 2 : 1))
            allowed[{operand, lifetimes.indexOf(step.subgraph, op.outputs[0])}] = *overlap;
      }
    }
    addBans();
  }

  std::vector<int64_t> offsets(size_t count) const {
    Layout best = search();
    std::vector<int64_t> found;
    for (const Part &part : ArrayRef(parts).take_front(count))
      found.push_back(part.block < 0 ? -1 : best.offsets[part.block] + part.start);
    return found;
  }

private:
  void addParts(const Lifetimes &lifetimes) {
    const std::vector<Buffer> &buffers = lifetimes.buffers;
    llvm::DenseMap<int, int> blockOf;
    for (auto [index, buffer] : llvm::enumerate(buffers)) {
      Part &part = parts.emplace_back(-1, 0, buffer.bytes, buffer.held);
      if (buffer.bytes == 0)
        continue;
      auto root = static_cast<int>(index);
      for (; buffers[root].home >= 0; root = buffers[root].home)
        part.start += buffers[root].start;
      part.block = blockOf.try_emplace(root, blocks.size()).first->second;
      blocks.resize(blockOf.size());
      Block &block = blocks[part.block];
      block.bytes = std::max(block.bytes, part.start + aligned(part.bytes));
      block.span = {std::min(block.span.first, part.held.first),
                    std::max(block.span.last, part.held.last)};
    }
  }

  /// Bans the starts of `a` less those of `b` between `low` and `high`.
  void ban(const Part &a, const Part &b, int64_t low, int64_t high) {
    int64_t shift = b.start - a.start;
    if (high - low < 2)
      return;
    blocks[a.block].bans.push_back({b.block, low + shift, high + shift});
    blocks[b.block].bans.push_back({a.block, -high - shift, -low - shift});
    banCount += 2;
  }

  void addBans() {
    std::vector<int> byStart, alive;
    for (auto [index, part] : llvm::enumerate(parts))
      if (part.block >= 0 && !part.held.isEmpty())
        byStart.push_back(static_cast<int>(index));
    std::ranges::sort(byStart, {},
                      [&](int index) { return std::pair(parts[index].held.first, index); });
    for (int later : byStart) {
      const Part &y = parts[later];
      llvm::erase_if(alive, [&](int index) { return parts[index].held.last < y.held.first; });
      for (int earlier : alive) {
        const Part &x = parts[earlier];
        if (x.block == y.block)
          continue;
        Overlap overlap = allowed.lookup_or({earlier, later}, Overlap{y.bytes});
        ban(x, y, -x.bytes, std::min(overlap.lead, y.bytes));
        if (overlap.isExact)
          ban(x, y, overlap.lead, y.bytes);
      }
      alive.push_back(later);
    }
  }

  Layout place(std::vector<int> order) const {
    Layout layout = {std::move(order), std::vector<int64_t>(blocks.size(), -1),
                     std::vector<int>(blocks.size(), -1)};
    std::vector<Ban> taken;
    for (int index : layout.order) {
      taken.clear();
      for (const Ban &one : blocks[index].bans)
        if (int64_t other = layout.offsets[one.other]; other >= 0 && other + one.high > 0)
          taken.push_back({one.other, other + one.low, other + one.high});
      std::ranges::sort(taken, {}, [](const Ban &one) { return std::pair(one.low, one.other); });
      int64_t offset = 0;
      for (const Ban &one : taken)
        if (one.low < offset && offset < one.high) {
          offset = aligned(one.high);
          layout.supports[index] = one.other;
        }
      layout.offsets[index] = offset;
      if (int64_t top = offset + blocks[index].bytes; top >= layout.top) {
        if (top > std::exchange(layout.top, top))
          layout.highest.clear();
        layout.highest.push_back(index);
      }
    }
    return layout;
  }

  /// Results must start below their operands, so the orders that go back in time do well.
  std::vector<Layout> firstLayouts() const {
    std::vector<Layout> layouts;
    auto add = [&](auto key) {
      std::vector<int> order(blocks.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, std::greater(),
                        [&](int index) { return std::pair(key(blocks[index]), index); });
      layouts.push_back(place(std::move(order)));
    };
    add([](const Block &one) { return std::pair(one.bytes, one.span.last); });
    add([](const Block &one) { return one.span.first; });
    add([](const Block &one) { return one.span.last; });
    add([](const Block &one) { return one.bytes * (one.span.last - one.span.first + 1); });
    for (int64_t largest = layouts[0].top, share = 4; share <= 64; share *= 4) {
      add([&](const Block &one) { return std::pair(one.bytes * share > largest, one.span.first); });
      add([&](const Block &one) { return std::pair(one.bytes * share < largest, one.span.first); });
    }
    return layouts;
  }

  /// Takes a block of the tallest stack, and places it before one that it rests on, or that one
  /// after it.
  Layout search() const {
    constexpr double kTriesForBlock = 40, kMostSteps = 4e6;
    auto height = [](const Layout &one) { return std::pair(one.top, one.highest.size()); };
    Layout best = std::ranges::min(firstLayouts(), {}, height);
    std::minstd_rand random;
    auto size = static_cast<double>(blocks.size());
    auto tries =
        static_cast<int64_t>(std::min(kTriesForBlock * size, kMostSteps / (1 + size + banCount)));
    for (; tries > 0; --tries) {
      std::vector<int> stack = {best.highest[random() % best.highest.size()]}, order = best.order;
      while (best.supports[stack.back()] >= 0)
        stack.push_back(best.supports[stack.back()]);
      if (stack.size() == 1)
        break;
      size_t upper = random() % (stack.size() - 1);
      size_t lower = upper + 1 + random() % (stack.size() - upper - 1);
      auto late = llvm::find(order, stack[upper]), early = llvm::find(order, stack[lower]);
      std::rotate(early, random() % 2 == 0 ? late : early + 1, late + 1);
      if (Layout next = place(std::move(order)); height(next) <= height(best))
        best = std::move(next);
    }
    return best;
  }

  std::vector<Part> parts;
  std::vector<Block> blocks;
  /// By operand and result.
  llvm::DenseMap<std::pair<int, int>, Overlap> allowed;
  double banCount = 0;
};

} // namespace

Plan planArena(const Graph &graph, bool overlaps) {
  Plan plan = {Lifetimes(graph, overlaps)};
  plan.offsets = Planner(graph, plan.lifetimes, overlaps).offsets(plan.lifetimes.buffers.size());
  return plan;
}

void Plan::record(Graph &graph) const {
  for (const Step &step : lifetimes.steps) {
    Operator &op = graph.subgraphs[step.subgraph].operators[step.position];
    if (op.inputs.empty() || op.outputs.empty())
      continue;
    int x = lifetimes.indexOf(step.subgraph, op.inputs[0]);
    int y = lifetimes.indexOf(step.subgraph, op.outputs[0]);
    if (offsets[x] < offsets[y] + lifetimes.buffers[y].bytes &&
        offsets[y] < offsets[x] + lifetimes.buffers[x].bytes)
      keepInOrder(op, graph.subgraphs[step.subgraph]);
  }
  // The version, the first subgraph and the count.
  std::vector<int32_t> words = {1, 0, asField<int32_t>(offsets.size())};
  for (int64_t offset : offsets)
    words.push_back(asField<int32_t>(offset));
  graph.metadata.emplace_back(kPlanMetadata, Tensor::of<int32_t>(words));
}

} // namespace lathe::tflite::writer::micro
