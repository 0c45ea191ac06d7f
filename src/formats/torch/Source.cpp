// An exported program as a program of the hub.
#include "formats/torch/Source.h"

#include "format/read/Scope.h"
#include "formats/torch/Graph.h"
#include "formats/torch/Guards.h"
#include "formats/torch/IntegerKernels.h"
#include "formats/torch/OutlineCalls.h"
#include "formats/torch/Package.h"
#include "formats/torch/ops/Rows.h"
#include "formulas/Spoiling.h"
#include "passes/simplify/ShareSizes.h"

namespace lathe::torch {
namespace {

/// PyTorch has recorded the type of each tensor. It is the last word on the element type, and a
/// check on the formula.
Val asDeclared(Val y, const Graph &graph, int64_t tensor) {
  if (!y || tensor == kNoTensor)
    return y;
  Declaration type = graph.declared(tensor);
  LATHE_REQUIRE(type.dtype, "a result that is {0} is not supported", type.typeName);
  y = cast(y, *type.dtype);
  LATHE_REQUIRE(y.spec().fits(Spec::of(*type.dtype, *type.shape)),
                "it would give {0}, and the file says {1}", typeText(y.spec()),
                graph.declaredText(tensor));
  return y;
}

class Reader {
public:
  Reader(const Package &package, const Selection &selection, mlir::ModuleOp program)
      : package(package), program(program), walk(selection) {}

  Vals run(const GraphPart &part, ArrayRef<Val> inputs) {
    const auto &graph = static_cast<const Graph &>(*part.graph);
    Scope<Val> scope(part, inputs);
    walk.run(part, [&](int64_t node) {
      Vals results = emit(graph, node, scope.operandsOf(node));
      results.resize(graph.nodes[node].results.size());
      for (auto [y, tensor] : llvm::zip(results, graph.nodes[node].results))
        y = asDeclared(y, graph, tensor);
      scope.define(node, results);
    });
    Vals outputs = scope.outputs();
    for (auto [y, output] : llvm::zip(outputs, part.outputs))
      LATHE_REQUIRE(y, "the output {0} is a result that is not supported", quoted(output.name));
    return outputs;
  }

private:
  Val load(StringRef name, bool isState) {
    Tensor stored = package.stored(name);
    if (!isState)
      return constant(stored);
    LATHE_REQUIRE(!package.isShared(name),
                  "{0} changes, and shares its storage with another tensor", quoted(name));
    addVariable(program, name, Spec::of(stored), stored);
    variables.insert(name);
    return readVariable(name, Spec::of(stored));
  }

  Vals emit(const Graph &graph, int64_t node, ArrayRef<Val> operands) {
    const Graph::Step &step = graph.steps[node];
    const Links &links = graph.nodes[node];
    if (step.kind == Graph::Step::Load)
      return load(step.stored, links.readsState);
    if (step.kind == Graph::Step::Store) {
      LATHE_REQUIRE(operands[0], "it needs a result that is not supported");
      // No call sees what an earlier one left in a buffer that is only overwritten.
      if (variables.contains(step.stored))
        assignVariable(step.stored, operands[0]);
      return {};
    }
    const Row &row = *rowFor(*step.call);
    const int64_t *first =
        llvm::find_if(links.results, [](int64_t tensor) { return tensor != kNoTensor; });
    DType dtype = first == links.results.end() ? DType::F32
                                               : graph.declared(*first).dtype.value_or(DType::F32);
    auto runBlock = [&](const Block &block, ArrayRef<Val> inputs) {
      return run(GraphPart(*graph.subgraphs.find(&block)->second), inputs);
    };
    auto nodeOf = [&](ArrayRef<Val> values) {
      return Node(*step.call, *step.block, defaultsOf(graph.kindOf(node)), values, dtype,
                  row.kind == Row::Computes, runBlock);
    };
    bool isLifted =
        !operands.empty() && operands[0] && operands[0].rank() == 0 && liftsScalars(*step.call);
    Node n = nodeOf(
        llvm::map_to_vector(operands, [&](Val x) { return x && isLifted ? raiseRank(x, 1) : x; }));
    if (step.kind == Graph::Step::WriteBack) {
      LATHE_REQUIRE(operands.back(), "it needs a result that is not supported");
      return writtenBack(n, operands.back(), [&](Val base) {
        Vals others(operands.begin(), operands.end());
        others[0] = base;
        return row.formula(nodeOf(others))[step.result];
      });
    }
    Vals results = row.formula(n);
    n.requireAllRead();
    if (isLifted)
      for (auto [y, tensor] : llvm::zip(results, links.results))
        if (y && tensor != kNoTensor &&
            !llvm::is_contained(*graph.declared(tensor).shape, kUnknown))
          y = reshape(y, *graph.declared(tensor).shape);
    LATHE_REQUIRE(row.kind < Row::Views || results.size() == links.results.size(),
                  "it would give {0} results, and the file says {1}", results.size(),
                  links.results.size());
    return results;
  }

  ArrayRef<Argument> defaultsOf(StringRef op) {
    auto [entry, isNew] = defaults.try_emplace(op);
    if (isNew)
      entry->second = parseArguments(defaultsText(op));
    return entry->second;
  }

  const Package &package;
  mlir::ModuleOp program;
  FlatWalk walk;
  llvm::StringMap<std::vector<Argument>> defaults;
  llvm::StringSet<> variables;
};

class TorchSource : public Source {
public:
  explicit TorchSource(FileRef file) : package(std::move(file)), graph(package.program) {}

  std::string kind() const override { return "PyTorch exported program"; }

  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    GraphPart part = GraphPart::chosen(graph, selection);
    Program program = createProgram(context);
    Function function = part.addFunctionTo(*program);
    part.tieSizes(function, [&](int64_t tensor, int64_t rank) {
      SmallVector<StringRef> names;
      if (const TensorInfo *info = graph.infoOf(tensor))
        llvm::append_range(names, info->formulas);
      names.resize(rank);
      return names;
    });
    Emitter emitter(&function.front(), function.getLoc());
    Vals inputs = mlir::ValueRange(function.getArguments());
    Val isUntraced = checkSizes(package.program, function);
    Vals outputs = Reader(package, selection, *program).run(part, inputs);
    for (auto [y, output] : llvm::zip(outputs, part.outputs))
      y = isUntraced ? spoiled(y, isUntraced, output.name) : y;
    setOutputs(function, namesOf(part.outputs), outputs);
    chooseIntegerKernels(function);
    shareSizes(function);
    return program;
  }

  Outline outline(const Selection &) override { return outlineOf(package.program); }

private:
  Package package;
  Graph graph;
};

} // namespace

std::unique_ptr<Source> open(StringRef path) {
  if (llvm::sys::fs::is_directory(path))
    return nullptr;
  FileRef file = MappedFile::open(path);
  return Package::recognizes(*file) ? std::make_unique<TorchSource>(file) : nullptr;
}

} // namespace lathe::torch
