#include "formats/tflite/graph/Schedule.h"

#include "formats/tflite/graph/InPlace.h"

#include <numeric>
#include <queue>

namespace lathe::tflite::writer {
namespace {

using enum schema::BuiltinOperator;

/// Positions among a subgraph's operators.
using Order = std::vector<int>;

constexpr int64_t kAlignment = 64;

bool keepsItsTurn(const Operator &op) {
  return op.hasEffect ||
         llvm::is_contained(
             {VAR_HANDLE, READ_VARIABLE, RANDOM_UNIFORM, RANDOM_STANDARD_NORMAL, CUSTOM}, op.code);
}

class Scheduler {
public:
  /// The inputs of a region lie in the subgraph around it.
  Scheduler(const Subgraph &graph, bool isRegion)
      : graph(graph), count(static_cast<int>(graph.operators.size())), buffers(graph.slots.size()),
        bytes(graph.slots.size()), isKept(graph.slots.size()), reads(count), before(count) {
    std::iota(buffers.begin(), buffers.end(), 0);
    for (Id id : graph.inputs)
      given += isRegion ? 0 : bytesOf(id);
    findBuffers();
    for (Id id : graph.outputs)
      isKept[buffers[id]] = true;
    findDependencies();
  }

  Order asWritten() const {
    Order order(count);
    std::iota(order.begin(), order.end(), 0);
    return order;
  }

  int64_t peakOf(const Order &order, function_ref<void(int, int64_t)> seeAlive = nullptr) const {
    std::vector<int> left = countReads();
    int64_t alive = given, peak = alive;
    for (int op : order) {
      peak = std::max(peak, alive += madeBy(op));
      if (seeAlive)
        seeAlive(op, alive);
      for (Id buffer : reads[op])
        alive -= --left[buffer] == 0 && !isKept[buffer] ? bytes[buffer] : 0;
    }
    return peak;
  }

  /// The order as written, unless another is better.
  Order best() const {
    std::array orders{asWritten(), freeingEarly(asWritten()), freeingEarly(depthFirst())};
    return *std::ranges::min_element(orders, {}, [&](const Order &one) { return peakOf(one); });
  }

private:
  int64_t bytesOf(Id id) const {
    Ints sizes = graph[id].shape;
    llvm::erase(sizes, kUnknown);
    return llvm::alignTo(elementCount(sizes) * byteWidth(graph[id].dtype), kAlignment);
  }

  int64_t madeBy(int op) const {
    int64_t made = 0;
    for (Id id : graph.operators[op].outputs)
      made += bytes[id];
    return made;
  }

  void findBuffers() {
    std::vector<int> readers = graph.countReaders();
    llvm::DenseSet<Id> outputs(graph.outputs.begin(), graph.outputs.end());
    for (const Operator &op : graph.operators) {
      // Unpacked weights are no activations, and a loop makes no copy of what it only reads.
      bool isWeight = (op.code == DEQUANTIZE || op.code == RESHAPE) && graph[op.inputs[0]].data;
      for (Id id : op.outputs)
        bytes[id] = isWeight || (op.code == WHILE && readers[id] == 0) ? 0 : bytesOf(id);
      for (Id id : lendingOperands(op)) {
        Id result = op.outputs[0], buffer = buffers[id];
        if (!outputs.contains(result) && bytes[buffer] == bytes[result] &&
            (isView(op) || (readers[id] == 1 && readers[buffer] == 1))) {
          buffers[result] = buffer;
          bytes[result] = 0;
          break;
        }
      }
    }
  }

  void findDependencies() {
    std::vector<int> writers = graph.findWriters();
    int lastInTurn = 0;
    for (auto [position, op] : llvm::enumerate(graph.operators)) {
      llvm::SmallSetVector<Id, 4> own;
      for (Id id : op.inputs)
        if (id != kAbsent && writers[id] >= 0) {
          own.insert(buffers[id]);
          before[position].push_back(writers[id]);
        }
      reads[position] = own.takeVector();
      if (position > 0 && keepsItsTurn(op))
        before[position].push_back(std::exchange(lastInTurn, static_cast<int>(position)));
    }
  }

  std::vector<int> countReads() const {
    std::vector<int> counts(bytes.size());
    for (const Ids &own : reads)
      for (Id buffer : own)
        ++counts[buffer];
    return counts;
  }

  /// Finishes each operand before it starts on the next, and begins with the one that needs most
  /// beyond its own size. For a tree no such order is better (Sethi and Ullman).
  Order depthFirst() const {
    std::vector<int64_t> sizes(count), needs(count);
    std::vector<Ids> operands = before;
    for (int op = 0; op < count; ++op) {
      std::ranges::sort(operands[op], {}, [&](int a) { return std::pair(sizes[a] - needs[a], a); });
      int64_t held = 0;
      for (int operand : operands[op]) {
        needs[op] = std::max(needs[op], held + needs[operand]);
        held += sizes[operand];
      }
      for (Id id : graph.operators[op].outputs)
        sizes[op] += bytes[buffers[id]];
      needs[op] = std::max(needs[op], held + madeBy(op));
    }
    Order order;
    std::vector<bool> isSeen(count), isOperand(count);
    for (const Ids &own : before)
      for (int op : own)
        isOperand[op] = true;
    for (int root = 0; root < count; ++root) {
      if (root > 0 && isOperand[root])
        continue;
      isSeen[root] = true;
      for (std::vector<std::pair<int, size_t>> path{{root, 0}}; !path.empty();) {
        auto [op, next] = path.back();
        ++path.back().second;
        if (next == operands[op].size()) {
          order.push_back(op);
          path.pop_back();
        } else if (int operand = operands[op][next]; !isSeen[operand]) {
          isSeen[operand] = true;
          path.emplace_back(operand, 0);
        }
      }
    }
    return order;
  }

  /// `order`, but an operator runs as soon as it can if it frees at least what it takes.
  Order freeingEarly(const Order &order) const {
    std::vector<Ids> after(count), readers(bytes.size());
    std::vector<size_t> waiting(count);
    for (int op = 0; op < count; ++op) {
      waiting[op] = before[op].size();
      for (int earlier : before[op])
        after[earlier].push_back(op);
      for (Id buffer : reads[op])
        readers[buffer].push_back(op);
    }
    std::vector<int> left = countReads();
    std::vector<int64_t> freed(count), made(count);
    std::vector<bool> isDone(count);
    std::queue<int> urgent;
    auto consider = [&](int op) {
      if (waiting[op] == 0 && freed[op] > 0 && freed[op] >= made[op])
        urgent.push(op);
    };
    auto creditLastReader = [&](Id buffer) {
      if (left[buffer] != 1 || isKept[buffer])
        return;
      int last = *llvm::find_if(readers[buffer], [&](int op) { return !isDone[op]; });
      freed[last] += bytes[buffer];
      consider(last);
    };
    for (int op = 0; op < count; ++op)
      made[op] = madeBy(op);
    for (Id buffer = 0; buffer < std::ssize(bytes); ++buffer)
      creditLastReader(buffer);

    Order result;
    for (int next : order)
      for (urgent.push(next); !urgent.empty(); urgent.pop()) {
        int op = urgent.front();
        if (isDone[op])
          continue;
        isDone[op] = true;
        result.push_back(op);
        for (Id buffer : reads[op]) {
          --left[buffer];
          creditLastReader(buffer);
        }
        for (int later : after[op]) {
          --waiting[later];
          consider(later);
        }
      }
    return result;
  }

  const Subgraph &graph;
  int count;
  int64_t given = 0;
  /// For each slot, the slot whose bytes it uses, and the bytes that it has of its own.
  std::vector<Id> buffers;
  std::vector<int64_t> bytes;
  std::vector<bool> isKept;
  /// For each operator, the buffers that it reads, and the operators that must run before it.
  std::vector<Ids> reads, before;
};

} // namespace

void orderOperators(Graph &graph) {
  for (Subgraph &subgraph : graph.subgraphs) {
    auto order = Scheduler(subgraph, false).best();
    if (llvm::is_sorted(order))
      continue;
    std::vector<Operator> ordered;
    ordered.reserve(order.size());
    for (int op : order)
      ordered.push_back(std::move(subgraph.operators[op]));
    subgraph.operators = std::move(ordered);
  }
}

std::optional<int64_t> activationBytes(const Graph &graph) {
  int64_t total = 0;
  for (auto [index, subgraph] : llvm::enumerate(graph.subgraphs)) {
    if (llvm::any_of(subgraph.slots,
                     [](const Slot &slot) { return llvm::is_contained(slot.shape, kUnknown); }))
      return std::nullopt;
    Scheduler scheduler(subgraph, index >= graph.signatures.size());
    total += scheduler.peakOf(scheduler.asWritten());
  }
  return total;
}

std::vector<MemoryChart> chartActivations(const Graph &graph) {
  if (!activationBytes(graph))
    return {};
  std::vector<MemoryChart> charts;
  for (const Subgraph &subgraph : llvm::make_range(
           graph.subgraphs.begin(), graph.subgraphs.begin() + graph.signatures.size())) {
    MemoryChart &chart = charts.emplace_back(
        "The bytes of the tensors that are alive at each operator, as LiteRT's own kernels share "
        "them. A delegate plans its own memory, and the bodies of loops come on top.");
    Scheduler scheduler(subgraph, false);
    scheduler.peakOf(scheduler.asWritten(), [&](int op, int64_t alive) {
      chart.steps.push_back(stepOf(subgraph, subgraph.operators[op], alive));
    });
  }
  return charts;
}

MemoryChart::Step stepOf(const Subgraph &graph, const Operator &op, int64_t bytes) {
  return {schema::EnumNameBuiltinOperator(op.code),
          op.outputs.empty() ? graph.name : graph[op.outputs[0]].name, bytes};
}

} // namespace lathe::tflite::writer
