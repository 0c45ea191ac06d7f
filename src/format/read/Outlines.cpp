#include "format/read/Outlines.h"

#include "ir/dialect/Ops.h"
#include "support/Refusal.h"
#include "llvm/ADT/SetVector.h"

namespace lathe {
namespace {

using Role = Outline::Role;

Outline::Graph outlineGraph(const FlatGraph &graph) {
  auto typeOf = [&](int64_t tensor) {
    return tensor != kNoTensor && graph.declared(tensor).shape ? graph.declaredText(tensor) : "";
  };
  Outline::Graph found;
  for (auto [index, links] : llvm::enumerate(graph.nodes)) {
    Outline::Node &node = found.nodes.emplace_back();
    node.reads = join(links.operands, links.captured);
    node.writes = links.results;
    for (Ints *tensors : {&node.reads, &node.writes})
      llvm::erase(*tensors, kNoTensor);
    // It comes first, since it refuses a tensor that a damaged file does not have.
    node.type = node.writes.empty() ? "" : typeOf(node.writes[0]);
    node.kind = graph.kindOf(index);
    node.name = graph.nodeName(index);
  }
  for (const Terminal &port : graph.own.inputs)
    found.nodes.push_back({Role::Input, "", port.name, typeOf(port.tensor), {}, {port.tensor}});
  for (const Terminal &port : graph.own.outputs)
    found.nodes.push_back({Role::Output, "", port.name, typeOf(port.tensor), {port.tensor}});
  return found;
}

class FunctionOutliner {
public:
  FunctionOutliner(Function function, function_ref<bool(mlir::Operation *)> isWrapper)
      : graph{function.getName().str()}, isWrapper(isWrapper) {
    for (mlir::BlockArgument x : function.getArguments())
      graph.nodes.push_back(
          {Role::Input, "", sourceName(x.getLoc()), textOf(x.getType()), {}, numbersOf(x)});
    for (mlir::Value y : addBlock(function.front()))
      graph.nodes.push_back({Role::Output, "", "", textOf(y.getType()), numbersOf(y)});
  }

  Outline::Graph graph;

private:
  static std::string textOf(mlir::Type type) {
    return isDataType(type) ? typeText(Spec::of(type)) : "";
  }

  Ints numbersOf(mlir::ValueRange values) {
    return llvm::map_to_vector<6>(values, [&](mlir::Value value) {
      return numbers.try_emplace(value, numbers.size()).first->second;
    });
  }

  void alias(mlir::ValueRange values, mlir::ValueRange others) {
    for (auto [value, number] : llvm::zip(values, numbersOf(others)))
      numbers[value] = number;
  }

  /// Returns what it yields.
  mlir::ValueRange addBlock(mlir::Block &block) {
    if (block.empty())
      return {};
    for (mlir::Operation &op : llvm::drop_end(block))
      addOp(op);
    return block.back().getOperands();
  }

  void addOp(mlir::Operation &op) {
    SmallVector<mlir::Value> yielded;
    for (mlir::Region &region : op.getRegions())
      for (mlir::Block &block : region) {
        alias(block.getArguments(), op.getOperands());
        llvm::append_range(yielded, addBlock(block));
      }
    if (isWrapper && isWrapper(&op))
      return alias(op.getResults(), yielded);
    Outline::Node node = {.kind = llvm::isa_and_present<LatheDialect>(op.getDialect())
                                      ? kindOf(&op)
                                      : op.getName().getStringRef().str(),
                          .name = sourceName(op.getLoc()),
                          .reads = join(numbersOf(op.getOperands()), numbersOf(yielded)),
                          .writes = numbersOf(op.getResults())};
    mlir::Type type = op.getNumResults() ? op.getResult(0).getType() : nullptr;
    node.type = type ? textOf(type) : "";
    if (mlir::Attribute value = op.getAttr("value"); value && node.reads.empty()) {
      node.role = Role::Constant;
      if (Spec spec = node.type.empty() ? Spec() : Spec::of(type); spec && spec.isStatic())
        node.bytes = byteWidth(spec.dtype) *
                     (isa<mlir::SplatElementsAttr>(value) ? 1 : elementCount(spec.sizes()));
    }
    graph.nodes.push_back(std::move(node));
  }

  function_ref<bool(mlir::Operation *)> isWrapper;
  llvm::DenseMap<mlir::Value, int64_t> numbers;
};

} // namespace

Outline outlineOf(const FlatGraph &main,
                  function_ref<void(const FlatGraph &, Outline::Graph &)> amend) {
  Outline outline;
  llvm::SetVector<const FlatGraph *> graphs;
  graphs.insert(&main);
  std::vector<std::string> names = {"main"};
  for (size_t next = 0; next < graphs.size(); ++next) {
    const FlatGraph &graph = *graphs[next];
    Outline::Graph &found = outline.graphs.emplace_back(outlineGraph(graph));
    found.name = names[next];
    for (int64_t node : range(std::ssize(graph.nodes)))
      for (const FlatGraph *inner : graph.subgraphsOf(node))
        if (graphs.insert(inner))
          names.push_back(lathe::format("in {0} {1}", graph.kindOf(node), graph.nodeName(node)));
    amend(graph, found);
  }
  return outline;
}

Outline outlineOf(ArrayRef<Function> functions, function_ref<bool(mlir::Operation *)> isWrapper) {
  Outline outline;
  llvm::SetVector<mlir::Operation *> all(functions.begin(), functions.end());
  mlir::SymbolTableCollection symbols;
  for (size_t next = 0; next < all.size(); ++next) {
    auto function = dyn_cast<Function>(all[next]);
    if (!function || function.isExternal())
      continue;
    outline.graphs.push_back(FunctionOutliner(function, isWrapper).graph);
    function.walk([&](mlir::Operation *op) {
      op->getAttrDictionary().walk([&](mlir::FlatSymbolRefAttr name) {
        if (mlir::Operation *callee = symbols.lookupSymbolIn(function->getParentOp(), name))
          all.insert(callee);
      });
    });
  }
  return outline;
}

} // namespace lathe
