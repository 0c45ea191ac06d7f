#include "spmd/Combine.h"

#include "ir/dialect/MeshOps.h"
#include "ir/rewrite/Rewrite.h"
#include "spmd/Blocks.h"

namespace lathe::spmd {
namespace {

/// Past these, a collective's latency no longer matters beside the memory that waiting takes.
constexpr int64_t kMostBytes = 4 << 20;
constexpr size_t kMostMembers = 256;

std::optional<int64_t> axisOf(mlir::Operation *op, StringRef name) {
  auto axis = op->getAttrOfType<mlir::IntegerAttr>(name);
  return axis ? std::optional(axis.getInt()) : std::nullopt;
}

/// Collectives that can go together agree in all but their shapes and their tensors' axes.
using Kind = std::tuple<mlir::OperationName, mlir::Attribute, mlir::Type>;

Kind kindOfCollective(mlir::Operation *op) {
  mlir::NamedAttrList attributes(op->getAttrDictionary());
  attributes.erase("split");
  attributes.erase("joined");
  return {op->getName(), attributes.getDictionary(op->getContext()),
          llvm::cast<mlir::ShapedType>(op->getResultTypes()[0]).getElementType()};
}

/// Each input becomes a matrix, with a row for each device if it is split, and those lie side by
/// side.
void merge(ArrayRef<mlir::Operation *> members) {
  mlir::Operation *first = members.front();
  Mesh mesh = meshOf(first);
  IntsRef axes = meshAxesOf(first);
  int64_t count = mesh.count(axes);
  Vals parts;
  for (mlir::Operation *op : members) {
    Val x = op->getOperand(0);
    Ints shape(x.shape());
    if (std::optional<int64_t> split = axisOf(op, "split")) {
      shape[*split] /= count;
      Ints cut = shape;
      cut.insert(cut.begin() + *split, count);
      x = moveAxis(reshape(x, cut), *split, 0);
    }
    parts.push_back(reshape(x, {axisOf(op, "split") ? count : 1, elementCount(shape)}));
  }
  Val joined = concat(parts, 1);
  Val all =
      llvm::TypeSwitch<mlir::Operation *, Val>(first)
          .Case([&](AllReduceOp op) { return allReduce(op.getCombiner(), joined, mesh, axes); })
          .Case([&](ReduceScatterOp op) {
            return reduceScatter(op.getCombiner(), joined, 0, mesh, axes);
          })
          .Case([&](AllGatherOp) { return allGather(joined, 0, mesh, axes); })
          .Case([&](AllToAllOp) { return allToAll(joined, 0, 0, mesh, axes); })
          .Case([&](PermuteOp op) { return permute(joined, op.getSources(), mesh, axes); });
  int64_t start = 0;
  for (auto [op, part] : llvm::zip(members, parts)) {
    Emitter located(op->getLoc());
    Val result = op->getResult(0), y = sliceAxis(all, 1, start, part.size(1));
    start += part.shape()[1];
    if (std::optional<int64_t> axis = axisOf(op, "joined")) {
      Sizes shape = result.sizes().with(*axis, result.size(*axis) / count);
      y = moveAxis(reshape(y, join(Sizes{count}, shape)), 0, *axis);
    }
    result.replaceAllUsesWith(reshape(y, result.sizes()));
  }
}

/// Goes through a block, and holds collectives back until something cannot wait for them.
class Batcher {
public:
  void run(mlir::Block &block) {
    for (mlir::Operation *op : llvm::map_to_vector(block, [](auto &each) { return &each; })) {
      Waits needs;
      for (mlir::Value operand : op->getOperands())
        if (auto found = waiting.find(operand.getDefiningOp()); found != waiting.end())
          llvm::copy_if(found->second, std::inserter(needs, needs.end()),
                        [&](size_t batch) { return !batches[batch].members.empty(); });
      if (op->getNumRegions() > 0 || op == &block.back())
        llvm::copy(llvm::make_second_range(open), std::inserter(needs, needs.end()));
      if (isa<Computation>(op) && !isa<RandomOp>(op) && !needs.empty()) {
        waiting[op] = needs;
        held.push_back(op);
        continue;
      }
      for (size_t batch : needs)
        send(batch, op);
      if (isCollective(op))
        add(op);
    }
  }

private:
  using Waits = std::set<size_t>;
  struct Batch {
    SmallVector<mlir::Operation *> members;
    int64_t bytes = 0;
  };

  void add(mlir::Operation *op) {
    int64_t bytes = std::max(bytesOf(op->getOperand(0)), bytesOf(op->getResult(0)));
    if (bytes > kMostBytes / 2 || bytes == 0)
      return;
    Kind kind = kindOfCollective(op);
    if (auto found = open.find(kind);
        found != open.end() && (batches[found->second].bytes + bytes > kMostBytes ||
                                batches[found->second].members.size() == kMostMembers))
      send(found->second, op);
    auto [entry, isNew] = open.try_emplace(kind, batches.size());
    Batch &batch = isNew ? batches.emplace_back() : batches[entry->second];
    batch.members.push_back(op);
    batch.bytes += bytes;
    waiting[op] = {entry->second};
  }

  void send(size_t batch, mlir::Operation *before) {
    SmallVector<mlir::Operation *> members = std::exchange(batches[batch].members, {});
    open.erase(kindOfCollective(members.front()));
    if (members.size() > 1) {
      Emitter place(before);
      Emitter located(members.front()->getLoc());
      merge(members);
    }
    // An op that waits for a merged one moves, and with it those that come after it here.
    bool moves = false;
    llvm::erase_if(held, [&](mlir::Operation *op) {
      Waits &needs = waiting[op];
      if (needs.erase(batch) && members.size() > 1)
        moves = true;
      if (moves)
        op->moveBefore(before);
      return needs.empty();
    });
  }

  std::vector<Batch> batches;
  llvm::MapVector<Kind, size_t> open;
  /// The batches that an op needs, and the ops that need any, in order.
  llvm::DenseMap<mlir::Operation *, Waits> waiting;
  std::vector<mlir::Operation *> held;
};

} // namespace

void addBeforeReducing(Function function) {
  auto sumIn = [](Val x) -> mlir::Operation * {
    mlir::Operation *op = x.getDefiningOp();
    auto combiner = op ? op->getAttrOfType<CombinerAttr>("combiner") : nullptr;
    return combiner && isCollective(op) && op->hasOneUse() && isFloat(x.dtype()) &&
                   combiner.getValue() == Combiner::Sum
               ? op
               : nullptr;
  };
  function.walk([&](BinaryOp sum) {
    mlir::Operation *a = sumIn(sum.getLhs()), *b = sumIn(sum.getRhs());
    if (sum.getFunction() != Binary::Add || !a || !b || a->getName() != b->getName() ||
        a->getBlock() != sum->getBlock() || b->getBlock() != sum->getBlock() ||
        a->getAttrDictionary() != b->getAttrDictionary() ||
        Val(sum.getLhs()).shape() != Val(sum.getRhs()).shape())
      return;
    Emitter before(sum);
    sum.replaceAllUsesWith(reemit(a, Val(a->getOperand(0)) + b->getOperand(0))[0]);
    for (mlir::Operation *op : {sum.getOperation(), a, b})
      op->erase();
  });
}

void combineCollectives(Function function) {
  function.walk([](mlir::Block *block) { Batcher().run(*block); });
  eraseDeadOps(function);
}

} // namespace lathe::spmd
