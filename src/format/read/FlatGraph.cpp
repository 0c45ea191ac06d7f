#include "format/read/FlatGraph.h"

#include "ir/build/Build.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "llvm/ADT/ScopeExit.h"

namespace lathe {
namespace {

/// Past a limit each node refuses, and each attempt takes time.
constexpr int64_t kMostRefusals = 100;

/// Leaves the formula of a node whose subgraph has failed.
struct SubgraphFailed {
  const Failure *failure;
};

Ints present(IntsRef tensors) {
  return llvm::filter_to_vector<6>(tensors, [](int64_t tensor) { return tensor != kNoTensor; });
}

} // namespace

int64_t FlatGraph::addTensor(StringRef name) {
  numbers.try_emplace(name, tensors.size());
  tensors.push_back(name.str());
  return std::ssize(tensors) - 1;
}

int64_t FlatGraph::tensorNamed(StringRef name) {
  std::optional<int64_t> known = name.empty() ? kNoTensor : numberOf(name);
  return known ? *known : addTensor(name);
}

std::optional<int64_t> FlatGraph::numberOf(StringRef name) const {
  auto found = numbers.find(name);
  return found == numbers.end() ? std::nullopt : std::optional(found->second);
}

Ints FlatGraph::capturedBy(const FlatGraph &subgraph) {
  llvm::DenseSet<int64_t> defined(llvm::from_range, tensorsOf(subgraph.own.inputs));
  for (const Links &node : subgraph.nodes)
    defined.insert_range(node.results);
  Ints captured;
  for (auto [tensor, name] : llvm::enumerate(subgraph.tensors))
    if (!defined.contains(tensor))
      captured.push_back(tensorNamed(name));
  return captured;
}

std::string FlatGraph::nodeName(int64_t node) const {
  Ints results = present(nodes[node].results);
  return results.empty() ? kindOf(node) : nameOf(results.front());
}

std::string FlatGraph::declaredText(int64_t tensor) const {
  Declaration type = declared(tensor);
  std::string element = type.dtype ? lathe::nameOf(*type.dtype).str() : type.typeName;
  element = element.empty() ? "unknown" : element;
  return type.shape ? shapeText(*type.shape) + " " + element : element;
}

Port FlatGraph::portOf(const Terminal &input) const {
  Declaration type = declared(input.tensor);
  if (type.mayLackRank && type.shape == Ints() && input.choice && input.choice->shape)
    type.shape.reset();
  return inputPort(input, type.dtype, type.shape, declaredText(input.tensor));
}

Vals FlatGraph::emitCustom(int64_t node, ArrayRef<Val> operands, mlir::Attribute options) const {
  Specs specs;
  for (int64_t tensor : nodes[node].results) {
    Declaration type = tensor == kNoTensor ? Declaration() : declared(tensor);
    LATHE_REQUIRE(type.dtype && type.shape,
                  "a custom op must give numbers, and the model must declare their rank");
    specs.push_back(Spec::of(*type.dtype, *type.shape));
  }
  return custom(kindOf(node), operands, specs, options);
}

GraphPart GraphPart::chosen(FlatGraph &graph, const Selection &selection) {
  chooseSignatures(selection, graph.own.signature);
  Boundary boundary = graph.own;
  applySelection(boundary, {&graph}, selection);
  return {graph, boundary};
}

Function GraphPart::addFunctionTo(mlir::ModuleOp program) const {
  auto portOf = [&](const Terminal &input) { return graph->portOf(input); };
  return addFunction(program, signature, llvm::map_to_vector(inputs, portOf));
}

void GraphPart::tieSizes(Function function,
                         function_ref<SmallVector<StringRef>(int64_t, int64_t)> namesAt) const {
  auto all = llvm::zip(inputs, function.getArguments());
  llvm::StringMap<Dim> known;
  for (auto [input, x] : all)
    for (auto [name, size] : llvm::zip(namesAt(input.tensor, Val(x).rank()), Val(x).dims()))
      if (Dim &first = known[name]; first.isUnknown() || size.isStatic())
        first = size;
  for (auto [input, x] : all) {
    Spec spec = Val(x).spec();
    for (auto [name, size] : llvm::zip(namesAt(input.tensor, spec.rank()), spec.shape))
      size = name.empty() || size.isStatic() ? size : known[name];
    x.setType(spec.toType(function.getContext()));
  }
}

std::string FlatWalk::whyUnsupported(const FlatGraph &graph, int64_t node) const {
  std::string reason = graph.whyUnsupported(node);
  return reason.empty() && !allowCustomOps && graph.isCustom(node) ? "it is a custom op" : reason;
}

const Failure *FlatWalk::fail(const FlatGraph &graph, int64_t node, std::string reason,
                              const Failure *cause, bool canCut) {
  auto list = [&](IntsRef tensors) {
    auto text = [&](int64_t tensor) { return graph.declaredText(tensor); };
    return llvm::join(llvm::map_to_vector(tensors, text), ", ");
  };
  Ints operands = present(graph.nodes[node].operands), results = present(graph.nodes[node].results);
  Failure failure{.origin = &graph.nodes[node],
                  .entry = {graph.kindOf(node), graph.nodeName(node),
                            format("({0}) -> ({1})", list(operands), list(results)),
                            std::move(reason)},
                  .isCustom = !allowCustomOps && graph.isCustom(node)};
  auto canCutAt = [&](IntsRef tensors) {
    return canCut && !tensors.empty() && graph.declared(tensors[0]).typeName.empty();
  };
  if (canCutAt(results))
    failure.after = inputArgument(graph.nameOf(results[0]), graph.declared(results[0]).shape);
  if (canCutAt(operands) && !llvm::is_contained(tensorsOf(graph.own.inputs), operands[0]))
    failure.before = graph.nameOf(operands[0]);
  if (cause)
    failure.causes.push_back(cause);
  return failures.add(std::move(failure));
}

void FlatWalk::addUnsearched(std::vector<GraphPart> &parts, const FlatGraph &graph, int64_t node) {
  for (const FlatGraph *inner : graph.subgraphsOf(node))
    if (searched.insert(inner).second)
      parts.emplace_back(*inner);
}

const Failure *FlatWalk::failuresWithin(std::vector<GraphPart> parts) {
  SmallVector<const Failure *> found;
  for (size_t next = 0; next < parts.size(); ++next) {
    const GraphPart part = std::move(parts[next]);
    for (int64_t node : part.nodes) {
      if (std::string reason = whyUnsupported(*part.graph, node); !reason.empty())
        found.push_back(fail(*part.graph, node, reason, nullptr, false));
      addUnsearched(parts, *part.graph, node);
    }
  }
  return failures.merge(found);
}

const Failure *FlatWalk::attempt(const FlatGraph &graph, int64_t node, const Failure *cause,
                                 function_ref<void(int64_t)> emit) {
  bool canCut =
      running.size() == 1 &&
      (signatures.empty() || std::ranges::count(signatures, &graph, &GraphPart::graph) > 0);
  if (std::string reason = whyUnsupported(graph, node); !reason.empty())
    return fail(graph, node, reason, cause, canCut);
  if (cause)
    return cause;
  Emitter named(nameLocation(Emitter::current().context(), graph.nodeName(node)));
  try {
    emit(node);
    return nullptr;
  } catch (const SubgraphFailed &inner) {
    return inner.failure;
  } catch (const Refusal &refusal) {
    ++refusals;
    return fail(graph, node, refusal.what(), nullptr, canCut);
  }
}

void FlatWalk::run(const GraphPart &part, function_ref<void(int64_t)> emit) {
  const FlatGraph &graph = *part.graph;
  LATHE_REQUIRE(!llvm::is_contained(running, &graph),
                "a subgraph calls itself, and recursion is not supported");
  LATHE_REQUIRE(running.size() < limits::kNesting, "subgraphs call each other more than {0} deep",
                limits::kNesting);
  visited += 1 + std::ssize(graph.nodes);
  LATHE_REQUIRE(visited <= limits::kOperations, "the model has more than {0} operations",
                limits::kOperations);
  running.push_back(&graph);
  llvm::scope_exit leave([&] { running.pop_back(); });

  llvm::DenseMap<int64_t, const Failure *> failed;
  for (int64_t tensor : tensorsOf(part.inputs))
    failed[tensor] = nullptr;
  SmallVector<const Failure *> all;
  for (int64_t node : part.nodes) {
    const Links &links = graph.nodes[node];
    SmallVector<const Failure *> causes;
    for (int64_t tensor : llvm::concat<const int64_t>(links.operands, links.captured))
      causes.push_back(failed.lookup(tensor));
    const Failure *failure = attempt(graph, node, failures.merge(causes), emit);
    if (!failure)
      continue;
    std::vector<GraphPart> inner;
    addUnsearched(inner, graph, node);
    all.push_back(failures.merge({failure, failuresWithin(std::move(inner))}));
    for (int64_t tensor : present(links.results))
      failed.try_emplace(tensor, all.back());
    if (refusals >= kMostRefusals)
      break;
  }
  if (all.empty())
    return;
  if (running.size() > 1)
    throw SubgraphFailed{failures.merge(all)};
  all.push_back(failuresWithin(signatures));
  refuseIfAny(failures.merge(all));
}

} // namespace lathe
