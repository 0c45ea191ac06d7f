// Reads a tf_executor.graph as a Graph, and emits that in its place.
#include "formats/tf/dialect/Executor.h"
#include "formats/tf/graph/Flow.h"
#include "mlir/Transforms/RegionUtils.h"
#include "passes/ProgramPass.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {
namespace {

bool isControl(mlir::Value value) { return isa<ControlType>(value.getType()); }

/// The only op of an island that gives just that op's results, or null.
mlir::Operation *wrappedOp(mlir::Operation *island) {
  mlir::Block &body = island->getRegion(0).front();
  bool wraps =
      llvm::hasNItems(body, 2) && llvm::equal(body.front().getResults(), body.back().getOperands());
  return wraps ? &body.front() : nullptr;
}

class Flattener {
public:
  explicit Flattener(GraphOp op) : op(op), block(op.getBody().front()) {
    for (mlir::Operation &inner : block.without_terminator())
      addNode(&inner);
    for (mlir::Operation &inner : block.without_terminator())
      connect(&inner);
  }

  void run() {
    Edges wanted = llvm::map_to_vector<2>(block.back().getOperands(),
                                          [&](mlir::Value value) { return edgeOf(value); });
    mlir::OpBuilder builder(op);
    op->replaceAllUsesWith(emitFlow(Flow(graph, {}, wanted), {}, builder,
                                    [&](int node, mlir::ValueRange operands, mlir::OpBuilder &at) {
                                      return emitNode(node, operands, at);
                                    }));
    for (mlir::Operation &inner : block)
      for (mlir::Operation *user : inner.getUsers())
        LATHE_REQUIRE(op->isAncestor(user), "{0} takes a control edge as a value",
                      quoted(sourceName(user->getLoc())));
    op->erase();
  }

private:
  struct Source {
    /// An op of the graph, or else a value from outside it.
    mlir::Operation *op = nullptr;
    mlir::Value outer;
    /// The values that the node's inputs stand for.
    Values inputs;
  };

  void addNode(mlir::Operation *inner) {
    GraphNode node{names.emplace_back(sourceName(inner->getLoc())),
                   inner->getName().stripDialect().split('.').first};
    if (auto frame = inner->getAttrOfType<mlir::StringAttr>("frame_name"))
      node.frame = frame;
    mlir::Operation *wrapped = isa<IslandOp>(inner) ? wrappedOp(inner) : nullptr;
    if (wrapped && wrapped->getName().getStringRef() == "tf.Identity")
      node.kind = "Identity";
    if (auto constant = llvm::dyn_cast_if_present<ConstOp>(wrapped)) {
      node.kind = "Const";
      auto value = dyn_cast<mlir::DenseIntElementsAttr>(constant.getValue());
      if (value && value.size() == 1 && value.getElementType().isInteger(1))
        node.flag = value.getSplatValue<bool>();
    }
    nodes[inner] = graph.size();
    graph.push_back(node);
    sources.push_back({inner});
  }

  Edge edgeOf(mlir::Value value) {
    int port = isControl(value) ? kControlPort : 0;
    if (value.getParentBlock() == &block) {
      auto result = llvm::cast<mlir::OpResult>(value);
      return {nodes[result.getOwner()], port ? port : static_cast<int>(result.getResultNumber())};
    }
    LATHE_REQUIRE(value.getDefiningOp() != op, "an executor graph uses its own result");
    auto [entry, isNew] = outerNodes.try_emplace(value, graph.size());
    if (isNew) {
      graph.push_back({"argument", "_Arg"});
      sources.push_back({nullptr, value});
    }
    return {entry->second, port};
  }

  void connect(mlir::Operation *inner) {
    SmallVector<mlir::Value> used = inner->getOperands();
    llvm::SetVector<mlir::Value> captured;
    mlir::getUsedValuesDefinedAbove(inner->getRegions(), captured);
    llvm::append_range(used, captured);
    int node = nodes[inner];
    // A NextIteration is split in two, so that the text has no cycle. A token joins the halves.
    if (!isa<IslandOp>(inner) && !used.empty() && isa<TokenType>(used[0].getType())) {
      node = edgeOf(used[0]).node;
      used.erase(used.begin());
    }
    for (mlir::Value value : used) {
      Edge edge = edgeOf(value);
      (isControl(value) ? graph[node].controls : graph[node].inputs).push_back(edge);
      if (!isControl(value))
        sources[node].inputs.push_back(value);
    }
  }

  Values emitNode(int node, mlir::ValueRange operands, mlir::OpBuilder &builder) {
    const Source &source = sources[node];
    if (!source.op)
      return {source.outer};
    mlir::Block &body = source.op->getRegion(0).front();
    mlir::IRMapping mapping;
    mapping.map(source.inputs, operands);
    for (mlir::Operation &inner : body.without_terminator())
      builder.clone(inner, mapping);
    Values results;
    for (mlir::Value value : body.back().getOperands())
      if (!isControl(value))
        results.push_back(mapping.lookupOrDefault(value));
    return results;
  }

  GraphOp op;
  mlir::Block &block;
  Graph graph;
  std::vector<Source> sources;
  std::deque<std::string> names;
  llvm::DenseMap<mlir::Operation *, int> nodes;
  llvm::DenseMap<mlir::Value, int> outerNodes;
};

} // namespace

void flattenIslands(mlir::Operation *root) {
  SmallVector<GraphOp> graphs;
  root->walk([&](GraphOp graph) { graphs.push_back(graph); });
  for (GraphOp graph : graphs) {
    auto function = dyn_cast<Function>(graph->getParentOp());
    Flattener(graph).run();
    if (function && function.getBody().hasOneBlock())
      function.setType(mlir::FunctionType::get(root->getContext(), function.getArgumentTypes(),
                                               function.front().back().getOperandTypes()));
  }
}

void registerFlattenIslands() {
  mlir::registerPass([] {
    return createProgramPass(
        "tf-flatten-islands",
        "Replace executor graphs with their ops, and TensorFlow 1 control flow with regions",
        flattenIslands);
  });
}

} // namespace lathe::tf
