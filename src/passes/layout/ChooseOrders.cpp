// A move spreads one order from a transpose over all the ops that can follow it, and a minimum cut
// says which of them should. That is exact where two orders compete, as channels first and last do.
// With more, moves are made until none helps.
#include "passes/layout/ChooseOrders.h"

#include "ir/dialect/Ops.h"
#include "passes/layout/MinCut.h"

namespace lathe {
namespace {

/// In bytes, what any op costs, and so a reshape. An unknown size counts as `kTypicalSize`.
constexpr double kOpCost = 64, kTypicalSize = 16;
/// The share by which the first tensor costs more to transpose than the last.
constexpr double kLateness = 0x1p-10;
/// In transposes. A runtime that works against the grain needs two at most.
constexpr double kDetour = 1.5;
/// Levels have a scale only where they are quantized and dequantized, so no transpose comes
/// between.
constexpr double kLevels = 64;
/// An order passes some ops one way only, so any number of moves may run into the same part of a
/// program. In one round, only so many go on through it, which keeps the work linear.
constexpr int kMostVisits = 8;

double bytesOf(Val x) {
  double bytes = static_cast<double>(byteWidth(x.dtype()));
  for (int64_t size : x.shape())
    bytes *= size == kUnknown ? kTypicalSize : static_cast<double>(size);
  return bytes;
}

/// An op's reading or writing of a tensor, seen through the transposes between them.
struct Access {
  /// Null for a use that takes the tensor as it is written.
  mlir::Operation *op;
  size_t index;
  /// For each axis as the op sees it, the tensor's own.
  Ints axes;
};

/// A tensor that is no transpose of another.
struct Root {
  Val value;
  double cost;
  SmallVector<Access, 2> accesses;
};

class Chooser {
public:
  Chooser(mlir::Block &block, const LayoutRules &rules) : portsAreFree(rules.portsAreFree) {
    for (mlir::Operation &op : block) {
      if (std::optional<Ints> perm = transposition(&op)) {
        auto [root, axes] = viewOf(op.getOperand(0), block);
        views[op.getResult(0)] = {root, Ints(pick(axes, *perm))};
      } else if (!isa<ShapeOp, ConstantOp>(op) && !(portsAreFree && &op == &block.back())) {
        addAccesses(&op, block);
        if (auto arrangement = rules.imposed ? rules.imposed(&op) : std::nullopt)
          chosen[&op] = std::move(*arrangement);
      }
    }
  }

  Arrangements solve() {
    constexpr int kMostRounds = 4;
    for (int round = 0; round < kMostRounds && improve(); ++round)
      tried.clear();
    return std::move(chosen);
  }

private:
  using Move = llvm::MapVector<mlir::Operation *, Arrangement>;

  std::pair<size_t, Ints> viewOf(Val x, mlir::Block &block) {
    auto [view, isNew] = views.try_emplace(x, roots.size(), range(x.rank()));
    if (isNew) {
      // Of equal transposes the later wins, which leaves activations beside their layers.
      double lateness = 1 + 1 / (static_cast<double>(roots.size()) + 1 / kLateness);
      bool isLevels =
          x.getDefiningOp<QuantizeOp>() || llvm::any_of(x.getUsers(), llvm::IsaPred<DequantizeOp>);
      roots.push_back({x, (bytesOf(x) + kOpCost) * lateness * (isLevels ? kLevels : 1)});
      if (x.getDefiningOp() ? x.getParentBlock() != &block : !portsAreFree)
        roots.back().accesses.push_back({nullptr, 0, range(x.rank())});
    }
    return view->second;
  }

  void addAccesses(mlir::Operation *op, mlir::Block &block) {
    auto add = [&](Val x, mlir::Operation *by, size_t index) {
      if (x.rank() > 1 && !x.constant()) {
        auto [root, axes] = viewOf(x, block);
        roots[root].accesses.push_back({by, index, axes});
      }
    };
    Vals tensors = arrangedTensors(op);
    for (auto [index, x] : llvm::enumerate(tensors))
      add(x, op, index);
    for (Val x : op->getOperands().drop_front(tensors.size() - op->getNumResults()))
      add(x, nullptr, 0);
    for (mlir::Region &region : op->getRegions())
      region.walk([&](mlir::Operation *inner) {
        for (Val x : inner->getOperands())
          if (x.getParentBlock() == &block)
            add(x, nullptr, 0);
      });
  }

  Arrangement current(mlir::Operation *op) const {
    auto found = chosen.find(op);
    return found == chosen.end() ? asWritten(op) : found->second;
  }

  /// In the root's own axes.
  Ints orderOf(const Access &access) const {
    auto found = chosen.find(access.op);
    return found == chosen.end() ? access.axes
                                 : Ints(pick(access.axes, found->second[access.index]));
  }

  bool improve() {
    bool improved = false;
    for (auto [index, root] : llvm::enumerate(roots))
      for (const Access &access : root.accesses)
        if (Ints order = orderOf(access); order != orderOf(root.accesses.front())) {
          improved |= tryOrder(index, order);
          improved |= tryOrder(index, orderOf(root.accesses.front()));
        }
    return improved;
  }

  bool tryOrder(size_t seed, const Ints &order) {
    Move move;
    llvm::MapVector<size_t, Ints> reached;
    if (tried.contains({seed, order}))
      return false;
    reached.insert({seed, order});
    for (size_t i = 0; i < reached.size(); ++i) {
      auto [root, wanted] = reached.begin()[i];
      if (++tried[{root, wanted}] > kMostVisits)
        continue;
      for (const Access &access : roots[root].accesses) {
        if (!access.op || move.contains(access.op))
          continue;
        std::optional<Arrangement> arrangement =
            arrangeBy(access.op, access.index, Ints(pick(inversePermutation(access.axes), wanted)));
        if (!arrangement)
          continue;
        for (auto [x, own] : llvm::zip(arrangedTensors(access.op), *arrangement))
          if (auto view = views.find(x); view != views.end())
            reached.insert({view->second.first, Ints(pick(view->second.second, own))});
        move.insert({access.op, std::move(*arrangement)});
      }
    }
    move.remove_if([&](const auto &entry) { return entry.second == current(entry.first); });
    return !move.empty() && take(move, reached);
  }

  /// An op on the sink's side of the cut takes its arrangement from `move`.
  bool take(const Move &move, const llvm::MapVector<size_t, Ints> &reached) {
    MinCut cut;
    llvm::DenseMap<mlir::Operation *, MinCut::Node> nodes;
    for (const auto &[op, arrangement] : move) {
      MinCut::Node node = nodes[op] = cut.addNode();
      double detour = kDetour * bytesOf(op->getOperand(0));
      // Later passes know attention by its reshapes, so those do not move for lateness alone.
      if (isa<ReshapeOp>(op))
        cut.addEdge(MinCut::kSource, node, detour * kLateness);
      if (worksAgainstTheGrain(op, arrangement))
        cut.addEdge(MinCut::kSource, node, detour);
      if (worksAgainstTheGrain(op, current(op)))
        cut.addEdge(node, MinCut::kSink, detour);
    }
    for (const auto &[index, unused] : reached)
      for (bool ignoresUnits : {true, false})
        addOrderCosts(roots[index], ignoresUnits, move, nodes, cut);
    std::vector<bool> switches = cut.solve();
    bool changed = false;
    for (const auto &[op, arrangement] : move)
      if (switches[nodes[op]]) {
        chosen[op] = arrangement;
        changed = true;
      }
    return changed;
  }

  /// Each order that some access ends up with is paid for once.
  void addOrderCosts(const Root &root, bool ignoresUnits, const Move &move,
                     llvm::DenseMap<mlir::Operation *, MinCut::Node> &nodes, MinCut &cut) const {
    struct Users {
      SmallVector<MinCut::Node, 2> leaving, coming;
      bool stays = false;
    };
    std::map<Ints, Users> orders;
    auto key = [&](const Ints &order) {
      return ignoresUnits ? solidAxes(root.value, order) : order;
    };
    for (const Access &access : root.accesses) {
      Ints now = key(orderOf(access));
      const auto *moved = move.find(access.op);
      Ints then =
          moved == move.end() ? now : key(Ints(pick(access.axes, moved->second[access.index])));
      if (now == then) {
        orders[now].stays = true;
      } else {
        orders[now].leaving.push_back(nodes[access.op]);
        orders[then].coming.push_back(nodes[access.op]);
      }
    }
    double cost = ignoresUnits ? root.cost : kOpCost;
    for (const auto &[order, users] : orders) {
      if (users.stays)
        continue;
      MinCut::Node anyStays = cut.addNode(), anyComes = cut.addNode();
      cut.addEdge(anyStays, MinCut::kSink, cost);
      cut.addEdge(MinCut::kSource, anyComes, cost);
      for (MinCut::Node node : users.leaving)
        cut.addEdge(node, anyStays, kInfinity);
      for (MinCut::Node node : users.coming)
        cut.addEdge(anyComes, node, kInfinity);
    }
  }

  bool portsAreFree;
  std::vector<Root> roots;
  /// For each tensor, its root, and the root's axis for each of its own.
  llvm::DenseMap<mlir::Value, std::pair<size_t, Ints>> views;
  Arrangements chosen;
  /// How many moves of this round have brought an order to a root.
  std::map<std::pair<size_t, Ints>, int> tried;
};

} // namespace

Arrangements chooseOrders(mlir::Block &block, const LayoutRules &rules) {
  return Chooser(block, rules).solve();
}

} // namespace lathe
