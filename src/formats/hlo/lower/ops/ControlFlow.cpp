// Calls, loops, branches, tuples, and ops that only say where a value lies.
#include "formats/hlo/lower/Lowerer.h"
#include "formulas/Merge.h"
#include "support/Names.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::hlo {
namespace {

/// Enough for the rounds of JAX's hash, whose rotations then become constants.
constexpr int64_t kMostUnrolledTrips = 8;

Val conditionOf(const Node &node, ArrayRef<Val> state) {
  Vals results = node.lowerer.emitBlock(node.region(0), state);
  LATHE_REQUIRE(results.size() == 1, "its condition must give one result");
  return results[0];
}

/// A short loop on integers as straight code, in which constants fold.
Replacement unrolled(const Node &node) {
  if (node.lowerer.isUnrolling ||
      !llvm::all_of(node.inputs, [](Val x) { return isInteger(x.dtype()); }))
    return {};
  llvm::SaveAndRestore trial(node.lowerer.isUnrolling, true);
  Bookmark start;
  Vals state = node.inputs;
  for (int64_t trip = 0;; ++trip) {
    std::optional<double> goesOn = conditionOf(node, state).splat();
    if (goesOn == 0.0)
      return state;
    if (!goesOn || trip == kMostUnrolledTrips)
      break;
    state = node.lowerer.emitBlock(node.region(1), state);
  }
  start.cut();
  return {};
}

Vals loop(const Node &node) {
  if (Replacement straight = unrolled(node))
    return *straight;
  // JAX carries weights and sizes through its loops. They stay outside, and so stay known.
  mlir::Block &body = node.region(1);
  Ints carried;
  int64_t next = 0;
  for (auto [argument, result] : llvm::zip(body.getArguments(), body.back().getOperands()))
    for (size_t left = tensorsIn(argument.getType()).size(); left > 0; --left, ++next)
      if (result != argument)
        carried.push_back(next);
  LATHE_REQUIRE(next == node.inputs.size(), "its body does not fit its operands");
  auto whole = [&](ArrayRef<Val> changing) {
    Vals state = node.inputs;
    for (auto [place, value] : llvm::zip(carried, changing))
      state[place] = value;
    return state;
  };
  std::map<mlir::Operation *, ChangingSizes> own;
  llvm::SaveAndRestore outermost(node.lowerer.loops,
                                 node.lowerer.loops ? node.lowerer.loops : &own);
  return whole(whileLoop(
      pick(node.inputs, carried), [&](ArrayRef<Val> now) { return conditionOf(node, whole(now)); },
      [&](ArrayRef<Val> now) {
        Vals results = node.lowerer.emitBlock(body, whole(now));
        LATHE_REQUIRE(results.size() == next, "its body does not fit its operands");
        return Vals(pick(results, carried));
      },
      (*node.lowerer.loops)[node.op]));
}

Vals branch(const Node &node, int64_t index) {
  return node.lowerer.emitBlock(node.region(index), {});
}

Vals shapeAssertion(const Node &node) {
  std::optional<double> holds = node[0].splat();
  if (holds == 0.0) {
    constexpr size_t kLongest = 2000;
    std::string message =
        node.text("error_message", "").take_front(kLongest).split(" Please see").first.str();
    for (auto [index, value] : llvm::enumerate(llvm::drop_begin(node.inputs))) {
      std::string mark = "{" + std::to_string(index) + "}";
      std::optional<double> known = value.splat();
      for (size_t at = message.find(mark); at != std::string::npos; at = message.find(mark))
        message.replace(at, mark.size(), known ? std::to_string(std::lround(*known)) : "?");
    }
    refuse("{0}", printable(message));
  }
  if (!holds)
    assume(Emitter::current().builder.getInsertionBlock()->getParentOp(),
           "the inputs' sizes meet the constraints that the model was exported with");
  return {};
}

/// Has the tensor follow the first of its group.
Vals joinGroup(const Node &node) {
  node.lowerer.layOutAlike(node.op->getOperand(0), node.integer("group_id"));
  return node.results.empty() ? Vals() : node.inputs;
}

} // namespace

void addControlFlow(Lowerings &table) {
  auto row = [&](StringRef name, auto emit) { table[name] = {emit, OpKind::Passing}; };
  table["func.call"].callee = "callee";
  table["stablehlo.composite"].callee = "decomposition";
  row("stablehlo.while", loop);
  row("stablehlo.if", [](const Node &n) {
    return ifElse(n[0], [&] { return branch(n, 0); }, [&] { return branch(n, 1); });
  });
  row("stablehlo.case", [](const Node &n) {
    return switchCase(n[0], n.op->getNumRegions(), [&](int64_t index) { return branch(n, index); });
  });
  row("sdy.named_computation",
      [](const Node &n) { return n.lowerer.emitBlock(n.region(0), n.inputs); });
  row("@shape_assertion", shapeAssertion);
  for (StringRef name :
       {"stablehlo.tuple", "stablehlo.get_tuple_element", "stablehlo.optimization_barrier",
        "stablehlo.after_all", "stablehlo.create_token", "stablehlo.copy",
        "stablehlo.add_dependency", "sdy.sharding_constraint", "sdy.reshard",
        "sdy.propagation_barrier", "sdy.all_gather", "sdy.all_slice", "sdy.all_to_all",
        "sdy.collective_permute", "@Sharding", "@LayoutConstraint", "@annotate_device_placement",
        "@xla.sdy.FuncResultSharding"})
    row(name, [](const Node &n) { return n.inputs; });
  row("sdy.sharding_group", joinGroup);
  row("@xla.sdy.ShardingGroup",
      [](const Node &n) { return n.results.empty() ? Vals() : n.inputs; });
}

} // namespace lathe::hlo
