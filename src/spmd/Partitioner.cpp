#include "spmd/Partitioner.h"

#include "ir/dialect/MeshOps.h"
#include "ir/rewrite/Rewrite.h"
#include "mlir/Transforms/RegionUtils.h"
#include "spmd/Blocks.h"
#include "spmd/Combine.h"
#include "spmd/Cost.h"
#include "spmd/Measure.h"
#include "spmd/Resharding.h"
#include "support/Names.h"

namespace lathe::spmd {
namespace {

class Partitioner {
public:
  Partitioner(const Mesh &mesh, const Pins &pins, const Decisions &decisions, Plan &plan)
      : mesh(mesh), pins(pins), decisions(decisions), wanted(decisions.layouts), plan(plan) {}

  /// Emits the ops of `source` over blocks in their wanted layouts, and then calls `end`.
  Vals block(mlir::Block &source, ArrayRef<Val> arguments,
             function_ref<Vals(mlir::ValueRange)> end) {
    size_t outside = history.size();
    for (auto [argument, local] : llvm::zip(source.getArguments(), arguments))
      record(argument, {local, wanted[argument]});
    for (mlir::Operation &op : source.without_terminator()) {
      Emitter located(op.getLoc());
      visit(&op);
    }
    Vals results = end(source.getTerminator()->getOperands());
    // What was emitted in a region cannot be used after it.
    while (history.size() > outside)
      copies[history.pop_back_val()].pop_back();
    return results;
  }

  Val as(mlir::Value value, const Layout &layout) {
    if (nearest(value, layout).second.elements() > 0)
      share(value);
    return copyIn(value, layout);
  }

  const Layout &layoutOf(mlir::Value value) { return copies[value].front().layout; }

private:
  /// A value's block on this device.
  struct Copy {
    Val local;
    Layout layout;
  };

  Val copyIn(mlir::Value value, const Layout &layout) {
    auto [copy, way] = nearest(value, layout);
    if (copy.layout != layout)
      record(value, {way.emit(copy.local), layout});
    return copy.layout == layout ? copy.local : copies[value].back().local;
  }

  void share(mlir::Value value) {
    if (auto found = decisions.shared.find(value); found != decisions.shared.end())
      copyIn(value, found->second);
  }

  void record(mlir::Value value, Copy copy) {
    LATHE_REQUIRE(
        copy.local.shape() == IntsRef(mesh.localShape(Val(value).shape(), copy.layout)),
        "internal error: the block of {0} is {1}, which does not fit the layout {2} of {3}",
        quoted(sourceName(value.getLoc())), shapeText(copy.local.shape()),
        mesh.layoutText(copy.layout), shapeText(Val(value).shape()));
    copies[value].push_back(std::move(copy));
    history.push_back(value);
  }

  std::pair<Copy, Resharding> nearest(mlir::Value value, const Layout &layout) {
    auto way = [&](const Copy &copy) {
      return Resharding(mesh, Val(value).shape(), copy.layout, layout);
    };
    auto distance = [&](const Copy &copy) {
      return copy.layout == layout ? -1 : way(copy).cost(Val(value).dtype());
    };
    const Copy &best = *std::ranges::min_element(copies[value], {}, distance);
    return {best, way(best)};
  }

  Vals asLayoutsOf(mlir::ValueRange values, mlir::ValueRange models) {
    Vals locals;
    for (auto [value, model] : llvm::zip(values, models))
      locals.push_back(as(value, wanted[model]));
    return locals;
  }

  void visit(mlir::Operation *op) {
    if (auto computation = dyn_cast<Computation>(op))
      return compute(choose(computation));
    if (isa<ToBlocksOp>(op)) {
      Val block = as(op->getOperand(0), layoutOfBlocksOn(mesh, op));
      return record(op->getResult(0), {block, Layout(block.rank())});
    }
    if (isa<FromBlocksOp>(op)) {
      Val block = as(op->getOperand(0), Layout(Val(op->getOperand(0)).rank()));
      return record(op->getResult(0), {block, layoutOfBlocksOn(mesh, op)});
    }
    // What a region reads from outside is fetched once, and while all devices are in step.
    mlir::visitUsedValuesDefinedAbove(op->getRegions(), [&](mlir::OpOperand *use) {
      share(use->get());
      if (pins.manual.contains(op))
        copyIn(use->get(), Layout(Val(use->get()).rank()));
    });
    auto region = [&](unsigned index, ArrayRef<Val> arguments, mlir::ValueRange models) {
      return block(op->getRegion(index).front(), arguments, [&](mlir::ValueRange values) {
        return models.empty() && !values.empty() ? Vals(as(values[0], {}))
                                                 : asLayoutsOf(values, models);
      });
    };
    Vals results;
    mlir::ValueRange models = op->getResults();
    if (auto loop = dyn_cast<WhileOp>(op)) {
      models = loop.getBody().getArguments();
      auto condition = [&](ArrayRef<Val> now) {
        Vals arguments;
        for (auto [local, from, to] : llvm::zip(now, models, loop.getCondition().getArguments()))
          arguments.push_back(
              Resharding(mesh, Val(from).shape(), wanted[from], wanted[to]).emit(local));
        return region(0, arguments, {})[0];
      };
      results = whileLoop(asLayoutsOf(op->getOperands(), models), condition,
                          [&](ArrayRef<Val> now) { return region(1, now, models); });
    } else if (isa<IfOp>(op)) {
      results = ifElse(
          as(op->getOperand(0), {}), [&] { return region(0, {}, models); },
          [&] { return region(1, {}, models); });
    } else {
      Vals operands;
      for (Val operand : op->getOperands())
        operands.push_back(as(operand, Layout(operand.rank())));
      results = reemit(op, operands);
    }
    for (auto [result, local, model] : llvm::zip(op->getResults(), results, models))
      record(result, {local, op->getNumRegions() ? wanted[model] : Layout(local.rank())});
  }

  /// Where NaN could be lost, a flag for it travels beside each value.
  Val combineParts(Combiner combiner, Val x, IntsRef axes) const {
    if (!mayLoseNan(combiner, x.dtype()))
      return allReduce(combiner, x, mesh, axes);
    Val flag = cast(isNan(x), x.dtype()) * (combiner == Combiner::Max ? 1 : -1);
    Val both = allReduce(combiner, stack({x, flag}, 0), mesh, axes);
    return select(equal(pickAt(both, 0, 1), 0), pickAt(both, 0, 0),
                  std::numeric_limits<double>::quiet_NaN());
  }

  /// With that of bringing the operands from where they are, and the results to where they go.
  double costInPlace(const Division &division) {
    mlir::Operation *op = division.op;
    double cost = costOf(division);
    for (auto [operand, tensor] : llvm::zip(Vals(op->getOperands()), division.factors.operands))
      cost += nearest(operand, division.layoutOf(tensor)).second.cost(operand.dtype());
    for (auto [index, result] : llvm::enumerate(op->getResults()))
      cost += costOfResult(division, index, wanted[result]);
    return cost;
  }

  /// The cheapest of the divisions that follow the op's tensors, with each of them leading.
  Division choose(Computation op) {
    constexpr size_t kMaxLeaders = 6;
    if (auto found = decisions.divisions.find(op); found != decisions.divisions.end())
      return found->second;
    Division whole(op, mesh);
    if (pins.manual.contains(op))
      return whole;
    std::vector<std::pair<const Factors::Axes *, Layout>> tensors;
    for (auto [result, tensor] : llvm::zip(op->getResults(), whole.factors.results))
      tensors.emplace_back(&tensor, wanted[result]);
    for (auto [operand, tensor] : llvm::zip(op->getOperands(), whole.factors.operands))
      tensors.emplace_back(&tensor,
                           axesOf(layoutOf(operand)).empty() ? wanted[operand] : layoutOf(operand));
    llvm::erase_if(tensors, [](const auto &tensor) { return axesOf(tensor.second).empty(); });

    Division best = whole;
    double least = tensors.empty() ? 0 : costInPlace(best);
    auto consider = [&](const Division &division) {
      if (double cost = costInPlace(division); cost < least)
        std::tie(best, least) = std::tie(division, cost);
    };
    for (const auto &[leader, layout] : ArrayRef(tensors).take_front(kMaxLeaders)) {
      Division division = whole;
      division.adopt(*leader, layout);
      consider(division);
      for (const auto &[tensor, other] : tensors)
        division.adopt(*tensor, other);
      consider(division);
      for (const Ints &spare : layout)
        division.place(spare);
      consider(division);
    }
    return best;
  }

  void compute(const Division &division) {
    mlir::Operation *op = division.op;
    std::string name = sourceName(op->getLoc());
    Vals operands;
    bool gathers = false;
    for (auto [operand, tensor] : llvm::zip(op->getOperands(), division.factors.operands)) {
      gathers |= nearest(operand, division.layoutOf(tensor)).second.gathers();
      operands.push_back(as(operand, division.layoutOf(tensor)));
    }
    if (gathers && !isa<LayoutOp>(op))
      plan.gathering.push_back(format("{0} {1}", kindOf(op), quoted(name)));

    Ints partial = division.partialAxes();
    Vals locals = pins.manual.contains(op) ? reemit(op, operands) : emitBlock(division, operands);
    for (auto [index, result, local, tensor] :
         llvm::enumerate(Vals(op->getResults()), locals, division.factors.results)) {
      Layout layout = division.layoutOf(tensor), goal = wanted[result];
      if (std::optional<int64_t> axis = division.scatteredAxis(index, goal)) {
        local = reduceScatter(division.combiner(), padToMultiple(local, *axis, mesh.count(partial)),
                              *axis, mesh, goal[*axis]);
        layout[*axis] = goal[*axis];
      } else if (!partial.empty()) {
        local = combineParts(division.combiner(), local, partial);
      }
      // The model's own layouts are orders, and not just wishes.
      if (isa<LayoutOp>(op))
        local = Resharding(mesh, result.shape(), std::exchange(layout, goal), goal).emit(local);
      plan.tensors.push_back({name, result.dtype(), Ints(result.shape()), layout});
      record(result, {local, layout});
    }
  }

  const Mesh &mesh;
  const Pins &pins;
  const Decisions &decisions;
  const Layouts &wanted;
  Plan &plan;
  llvm::DenseMap<mlir::Value, SmallVector<Copy, 1>> copies;
  SmallVector<mlir::Value> history;
};

} // namespace

Plan partitionFunction(Function whole, const Mesh &mesh, const Pins &pins,
                       const Decisions &decisions, std::optional<int64_t> memory,
                       mlir::ModuleOp into) {
  const Layouts &wanted = decisions.layouts;
  Plan plan{mesh};
  std::vector<Port> inputs = inputsOf(whole), outputs = outputsOf(whole);
  for (auto [port, argument] : llvm::zip(inputs, whole.getArguments())) {
    plan.inputs.push_back({port.name, port.spec.dtype, port.spec.sizes(), wanted[argument]});
    port.spec = Spec::of(port.spec.dtype, mesh.localShape(port.spec.sizes(), wanted[argument]));
  }
  Function local = addFunction(into, whole.getName(), inputs);
  Emitter emitter(&local.front(), whole.getLoc());
  Partitioner partitioner(mesh, pins, decisions, plan);
  std::vector<std::string> names;
  auto placeOutputs = [&](mlir::ValueRange values) {
    Vals results;
    for (auto [index, port, value] : llvm::enumerate(outputs, values)) {
      Layout layout = pins.state.contains(index)     ? wanted[pins.state.at(index)]
                      : pins.outputs.contains(index) ? pins.outputs.at(index)
                                                     : partitioner.layoutOf(value);
      plan.outputs.push_back({port.name, port.spec.dtype, port.spec.sizes(), layout});
      names.push_back(port.name);
      results.push_back(partitioner.as(value, layout));
    }
    return results;
  };
  Vals results =
      partitioner.block(whole.front(), Vals(mlir::ValueRange(local.getArguments())), placeOutputs);
  setOutputs(local, names, results);
  eraseDeadOps(local);
  addBeforeReducing(local);
  mlir::OwningOpRef<Function> apart = memory ? local.clone() : nullptr;
  combineCollectives(local);
  if (memory && peakBytes(local.front()) > *memory)
    local.getBody().takeBody(apart->getBody());
  measure(local, plan);
  return plan;
}

} // namespace lathe::spmd
