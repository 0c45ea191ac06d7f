// Writes a flow's nodes in order, and its constructs as ops with regions.
#include "formats/tf/dialect/Dialect.h"
#include "formats/tf/graph/Nesting.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {
namespace {

/// What both the condition and the body of a loop need is emitted in each, so nesting could double
/// the copies with each level.
constexpr size_t kMostCopies = 64;

SmallVector<mlir::Type> unrankedTypes(mlir::ValueRange values) {
  return llvm::map_to_vector(values, [](mlir::Value value) -> mlir::Type {
    return mlir::UnrankedTensorType::get(plainElementType(value.getType()));
  });
}

class FlowEmitter {
public:
  FlowEmitter(const Flow &flow, mlir::ValueRange feeds, mlir::OpBuilder &builder, EmitNode emitNode)
      : flow(flow), nesting(flow), builder(builder), emitNode(emitNode), values(flow.steps.size()) {
    for (auto [index, value] : llvm::enumerate(feeds))
      values[flow.feedNode(index)] = {value};
    for (int node : flow.order)
      noteUses(flow.steps[node].inputs);
    noteUses(flow.wanted);
  }

  /// Emits what `edges` need in one region of `construct`, and gives their values.
  Values emitPlace(int construct, ArrayRef<Edge> edges) {
    std::vector<int> roots;
    for (Edge edge : edges)
      if (nesting.places[edge.node].construct == construct)
        roots.push_back(edge.node);
    visitInOrder(
        roots, [&](int unit) { return llvm::to_vector(nesting.needs[unit]); },
        [&](int unit) { emitUnit(unit); },
        [&](int unit) {
          refuse("the loop or conditional at {0} needs its own result, as gradients do\n"
                 "note: if it serves only training, leave it out with --output",
                 quoted(nameOf(unit)));
        });
    return valuesOf(edges);
  }

private:
  void noteUses(ArrayRef<Edge> edges) {
    for (Edge edge : edges)
      if (edge.port == 1 && flow.steps[edge.node].role == Role::Merge)
        givesPosition.insert(edge.node);
  }

  StringRef nameOf(int unit) const {
    int construct = unit - nesting.unitOf(0);
    return flow.nameOf(construct < 0 ? unit : nesting.constructs[construct].merges.front());
  }
  mlir::Location locationOf(int unit) { return nameLocation(builder.getContext(), nameOf(unit)); }

  Values valuesOf(ArrayRef<Edge> edges) const {
    Values found;
    for (Edge edge : edges) {
      if (edge.port == kControlPort)
        continue;
      LATHE_REQUIRE(edge.port < values[edge.node].size(), "{0} has no result number {1}",
                    quoted(flow.nameOf(edge.node)), edge.port);
      found.push_back(values[edge.node][edge.port]);
    }
    return found;
  }

  /// A Merge's results, where its `input` is the live one.
  Values mergeResults(int merge, int input) {
    const Step &step = flow.steps[merge];
    Values results = valuesOf(step.inputs[input]);
    if (givesPosition.contains(merge))
      results.push_back(ConstOp::create(builder, locationOf(merge),
                                        builder.getI32IntegerAttr(step.positions[input])));
    return results;
  }

  void emitUnit(int unit) {
    LATHE_REQUIRE(++emitted <= kMostCopies * flow.order.size(),
                  "the loops around {0} would make the graph more than {1} times as large",
                  quoted(nameOf(unit)), kMostCopies);
    if (int construct = unit - nesting.unitOf(0); construct >= 0)
      return nesting.constructs[construct].isLoop ? emitLoop(construct)
                                                  : emitConditional(construct);
    const Step &step = flow.steps[unit];
    switch (step.role) {
    case Role::Op:
      values[unit] = emitNode(unit, valuesOf(step.inputs), builder);
      return;
    case Role::Forward:
    case Role::Enter:
    case Role::Switch:
    case Role::LoopSwitch:
      values[unit].assign(flow.graph[unit].kind.ends_with("Switch") ? 2 : 1,
                          valuesOf(step.inputs[0])[0]);
      return;
    case Role::Merge:
      if (step.inputs.size() == 1)
        values[unit] = mergeResults(unit, 0);
      return;
    default:
      return;
    }
  }

  /// Fills a new region of `state` with what `body` emits and yields, and gives the latter.
  Values addRegion(mlir::OperationState &state, mlir::TypeRange arguments,
                   function_ref<Values(mlir::ValueRange)> body) {
    mlir::Block &block = state.addRegion()->emplaceBlock();
    for (mlir::Type type : arguments)
      block.addArgument(type, state.location);
    mlir::OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(&block);
    Values yielded = body(block.getArguments());
    YieldOp::create(builder, state.location, yielded);
    return yielded;
  }

  void emitConditional(int index) {
    const Construct &conditional = nesting.constructs[index];
    mlir::OperationState state(locationOf(nesting.unitOf(index)), IfRegionOp::getOperationName());
    state.addOperands(valuesOf(conditional.predicate));
    for (bool side : {true, false})
      state.types = unrankedTypes(addRegion(state, {}, [&](mlir::ValueRange) {
        auto inputOf = [&](int merge) { return nesting.trueInputs.at(merge) ^ (side ? 0 : 1); };
        emitPlace(index, llvm::map_to_vector(conditional.merges, [&](int merge) {
                    return flow.steps[merge].inputs[inputOf(merge)];
                  }));
        Values yielded;
        for (int merge : conditional.merges)
          yielded.append(mergeResults(merge, inputOf(merge)));
        return yielded;
      }));
    mlir::ValueRange results = builder.create(state)->getResults();
    for (int merge : conditional.merges) {
      values[merge] = results.take_front(givesPosition.contains(merge) ? 2 : 1);
      results = results.drop_front(values[merge].size());
    }
  }

  void emitLoop(int index) {
    const Construct &loop = nesting.constructs[index];
    mlir::OperationState state(locationOf(nesting.unitOf(index)),
                               WhileRegionOp::getOperationName());
    Edges next;
    for (int merge : loop.merges) {
      const Step &step = flow.steps[merge];
      state.addOperands(valuesOf(flow.steps[step.inputs[0].node].inputs));
      next.push_back(step.link);
    }
    state.types = unrankedTypes(state.operands);
    auto bind = [&](mlir::ValueRange carried) {
      for (auto [merge, value] : llvm::zip(loop.merges, carried))
        values[merge] = {value};
    };
    for (ArrayRef<Edge> yielded : {ArrayRef(loop.predicate), ArrayRef<Edge>(next)})
      addRegion(state, state.types, [&](mlir::ValueRange carried) {
        bind(carried);
        return emitPlace(index, yielded);
      });
    bind(builder.create(state)->getResults());
    for (int exit : loop.exits)
      values[exit] = valuesOf(flow.steps[flow.steps[exit].inputs[0].node].inputs);
  }

  const Flow &flow;
  Nesting nesting;
  mlir::OpBuilder &builder;
  EmitNode emitNode;
  std::vector<Values> values;
  /// The Merge nodes whose second result is used.
  llvm::DenseSet<int> givesPosition;
  size_t emitted = 0;
};

} // namespace

Values emitFlow(const Flow &flow, mlir::ValueRange feeds, mlir::OpBuilder &builder,
                EmitNode emitNode) {
  return FlowEmitter(flow, feeds, builder, emitNode).emitPlace(-1, flow.wanted);
}

} // namespace lathe::tf
