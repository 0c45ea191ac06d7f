#include "spmd/search/Problem.h"

#include "ir/analysis/Work.h"
#include "ir/dialect/MeshOps.h"
#include "spmd/Cost.h"

namespace lathe::spmd {

/// Of inputs that cost the same, the smaller block wins.
static constexpr double kTieBreak = 1e-4;

Problem::Problem(Function function, const Mesh &mesh, const Pins &pins, const Layouts &given)
    : function(function), mesh(mesh), pins(pins), given(given) {
  int64_t next = 0;
  function->walk([&](mlir::Operation *op, const mlir::WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      spans[op].first = ++next;
    spans[op].second = next;
  });
  for (Val argument : function.getArguments()) {
    auto pin = pins.values.find(argument);
    Side home = addLayouts(argument, pin == pins.values.end() ? nullptr : &pin->second);
    for (auto [cost, layout] : llvm::zip(costs.nodes[home.node], home.layouts))
      cost = kTieBreak * home.family->bytes[layout];
    holdings.push_back({0, next, home});
    lay(argument, home, 1);
  }
  visit(function.front(), 1);
  now = next;
  for (auto [index, value] : llvm::enumerate(function.front().getTerminator()->getOperands()))
    if (pins.state.contains(index))
      read(value, homes.at(pins.state.at(index)), 1);
    else if (pins.outputs.contains(index))
      read(value, fixed(value, pins.outputs.at(index)), 1);
}

Family &Problem::familyOf(Val value) {
  std::unique_ptr<Family> &family =
      families[Spec::of(value.dtype(), value.shape()).toPlainType(value.getContext())];
  if (!family)
    family = std::make_unique<Family>(mesh, value);
  return *family;
}

Problem::Side Problem::addLayouts(Val value, const Pin *pin) {
  Family &family = familyOf(value);
  Side side = {static_cast<int32_t>(costs.nodes.size()), &family};
  for (int32_t layout : llvm::seq(family.usual))
    if (!pin || pin->admits(family.layouts[layout]))
      side.layouts.push_back(layout);
  if (int32_t own = family.numberOf(pin ? pin->layout : given[value]);
      !llvm::is_contained(side.layouts, own))
    side.layouts.push_back(own);
  costs.nodes.emplace_back(side.layouts.size());
  return side;
}

Problem::Side Problem::fixed(Val value, const Layout &layout) {
  Pin pin = {layout};
  return addLayouts(value, &pin);
}

void Problem::connect(const Side &from, const Side &to,
                      function_ref<double(size_t, size_t)> costOf) {
  Costs &table = costs.edges.emplace_back(from.node, to.node).costs;
  table.reserve(from.layouts.size() * to.layouts.size());
  for (size_t row = 0; row < from.layouts.size(); ++row)
    for (size_t column = 0; column < to.layouts.size(); ++column)
      table.push_back(costOf(row, column));
}

void Problem::move(mlir::Value value, const Side &from, const Side &to, double runs) {
  connect(from, to, [&](size_t row, size_t column) {
    return runs * from.family->costOfChange(from.layouts[row], to.layouts[column]);
  });
  // A copy serves later readers too, so it may live as long as the value.
  holdings.push_back({now, endOf(value), to, std::pair(costs.edges.size() - 1, from)});
}

void Problem::read(mlir::Value value, const Side &reader, double runs) {
  move(value, shared.at(value), reader, runs);
}

void Problem::lay(mlir::Value value, const Side &home, double runs) {
  homes.insert({value, home});
  bool isManual = pins.manual.contains(value.getParentBlock()->getParentOp()) ||
                  pins.manual.contains(value.getDefiningOp());
  shared.insert({value, isManual ? home : addLayouts(value, nullptr)});
  if (!isManual)
    move(value, home, shared.at(value), runs);
}

void Problem::hold(mlir::Value value, const Side &side) {
  holdings.push_back({now, endOf(value), side});
}

int64_t Problem::endOf(mlir::Value value) const { return spans.lookup(lastUser(value)).second; }

void Problem::visit(mlir::Block &block, double runs) {
  for (mlir::Operation &op : block.without_terminator()) {
    now = spans.lookup(&op).first;
    if (auto computation = dyn_cast<Computation>(op); computation && !pins.manual.contains(&op)) {
      visitComputation(computation, runs);
      continue;
    }
    if (op.getNumRegions() > 0) {
      visitControlFlow(&op, runs);
      continue;
    }
    for (Val x : op.getOperands())
      read(x, fixed(x, isa<ToBlocksOp>(op) ? layoutOfBlocksOn(mesh, &op) : Layout(x.rank())), runs);
    for (Val y : op.getResults()) {
      Side home = fixed(y, isa<FromBlocksOp>(op) ? given[y] : Layout(y.rank()));
      hold(y, home);
      lay(y, home, runs);
    }
  }
}

void Problem::visitComputation(Computation op, double runs) {
  const auto &[node, options] =
      divisions.emplace_back(costs.nodes.size(), divisionsOf(op, mesh, given));
  Costs &own = costs.nodes.emplace_back();
  for (const Division &division : options)
    own.push_back(runs * costOf(division));
  auto sideOf = [&](Val value, const Factors::Axes &tensor) {
    Side side = {node, &familyOf(value)};
    for (const Division &division : options)
      side.layouts.push_back(side.family->numberOf(division.layoutOf(tensor)));
    return side;
  };
  const Factors &factors = options.front().factors;
  for (auto [operand, tensor] : llvm::zip(op->getOperands(), factors.operands))
    read(operand, sideOf(operand, tensor), runs);
  for (auto [index, result, tensor] : llvm::enumerate(op->getResults(), factors.results)) {
    auto pin = pins.values.find(result);
    bool isPinned = pin != pins.values.end();
    Side made = sideOf(result, tensor),
         goal = addLayouts(result, isPinned ? &pin->second : nullptr);
    auto isPartial =
        llvm::map_to_vector(options, [](auto &one) { return !one.partialAxes().empty(); });
    connect(made, goal, [&](size_t row, size_t column) {
      int32_t layout = goal.layouts[column];
      return runs * (isPartial[row]
                         ? costOfResult(options[row], index, goal.family->layouts[layout])
                         : made.family->costOfChange(made.layouts[row], layout));
    });
    // A constant lies whole on each device. Any other result is made, and then moved.
    if (isa<ConstantOp>(*op)) {
      auto [first, last] = spans.lookup(op->getParentOp());
      holdings.push_back({first, last, made});
      holdings.push_back({now, endOf(result), goal, std::pair(costs.edges.size() - 1, made)});
    } else {
      holdings.push_back({now, now, made});
      holdings.push_back({now + 1, endOf(result), goal});
    }
    if (isPinned)
      lay(result, goal, runs);
    else
      shared.insert({result, goal});
  }
}

void Problem::visitControlFlow(mlir::Operation *op, double runs) {
  double inner = runs * tripsOf(op);
  bool isLoop = isa<WhileOp>(op);
  auto whole = [&](Val x) { return fixed(x, Layout(x.rank())); };
  std::vector<Side> slots;
  for (auto [index, result] : llvm::enumerate(op->getResults())) {
    auto pin = pins.values.find(result);
    slots.push_back(addLayouts(result, pin == pins.values.end() ? nullptr : &pin->second));
    if (isLoop)
      read(op->getOperand(index), slots.back(), runs);
    hold(result, slots.back());
    lay(result, slots.back(), runs);
  }
  if (!isLoop)
    read(op->getOperand(0), whole(op->getOperand(0)), runs);
  for (mlir::Region &region : op->getRegions()) {
    now = spans.lookup(&region.front().front()).first;
    int64_t end = spans.lookup(&region.front().back()).first;
    for (auto [argument, slot] : llvm::zip(region.getArguments(), slots)) {
      holdings.push_back({now, end, slot});
      lay(argument, slot, inner);
    }
    visit(region.front(), inner);
    now = end;
    for (auto [index, value] : llvm::enumerate(region.front().getTerminator()->getOperands())) {
      // A value that is handed on as it came needs no edge, and would give one from a node to
      // itself.
      Side goal = isLoop && region.getRegionNumber() == 0 ? whole(value) : slots[index];
      if (shared.at(value).node != goal.node)
        read(value, goal, inner);
    }
  }
}

void Problem::decide(const Picks &picks, Decisions &decisions) const {
  auto layoutOf = [&](const Side &side) {
    return side.family->layouts[side.layouts[picks[side.node]]];
  };
  for (const auto &[value, side] : shared) {
    auto home = homes.find(value);
    decisions.layouts.set(value, layoutOf(home == homes.end() ? side : home->second));
    decisions.shared[value] = layoutOf(side);
  }
  for (const auto &[node, options] : divisions)
    decisions.divisions.insert_or_assign(options[0].op, options[picks[node]]);
}

Costs Problem::bytesOverTime(const Picks &picks) const {
  Costs changes(spans.size() + 2);
  auto layoutOf = [&](const Side &side) { return side.layouts[picks[side.node]]; };
  for (const auto &[first, last, side, edge] : holdings)
    if (first <= last && (!edge || layoutOf(edge->second) != layoutOf(side))) {
      changes[first] += side.family->bytes[layoutOf(side)];
      changes[last + 1] -= side.family->bytes[layoutOf(side)];
    }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

Choices Problem::meanBytes(const Costs &weights) const {
  Costs before(weights.size() + 1);
  std::partial_sum(weights.begin(), weights.end(), before.begin() + 1);
  Choices bytes = costs;
  for (Costs &own : bytes.nodes)
    std::ranges::fill(own, 0);
  for (Choices::Edge &edge : bytes.edges)
    std::ranges::fill(edge.costs, 0);
  for (const auto &[first, last, side, edge] : holdings) {
    double share = (before[last + 1] - before[first]) / before.back();
    if (!(share > 0))
      continue;
    double *cell = (edge ? bytes.edges[edge->first].costs : bytes.nodes[side.node]).data();
    for (int32_t from : edge ? edge->second.layouts : std::vector{-1})
      for (int32_t layout : side.layouts)
        *cell++ += layout == from ? 0 : share * side.family->bytes[layout];
  }
  return bytes;
}

} // namespace lathe::spmd
