// A model's main graph as a program.
#include "format/read/Bookmark.h"
#include "format/read/Outlines.h"
#include "formats/onnx/read/Frame.h"
#include "formats/onnx/read/Narrow.h"
#include "formats/onnx/read/Read.h"
#include "formats/onnx/read/ops/Rows.h"
#include "ir/analysis/Symbols.h"
#include "ir/dialect/Ops.h"
#include "passes/simplify/ShareSizes.h"

namespace lathe::onnx {
namespace {

/// For each axis of an input, the name of its size. Those that exporters put for any size are none.
SmallVector<StringRef> sizeNames(const Graph &graph, int64_t tensor, int64_t rank) {
  SmallVector<StringRef> names;
  if (const proto::Type *type = graph.typeOf(tensor))
    for (const auto &size : type->tensor_type().shape().dim())
      names.push_back(llvm::is_contained({"?", "None", "-1", "unk"}, StringRef(size.dim_param()))
                          ? StringRef()
                          : size.dim_param());
  names.resize(rank);
  return names;
}

/// The ONNX writer gives the sizes their names again.
Function addFunctionFor(const GraphPart &part, const Graph &graph, mlir::ModuleOp program) {
  Function function = part.addFunctionTo(program);
  auto namesAt = [&](int64_t tensor, int64_t rank) { return sizeNames(graph, tensor, rank); };
  part.tieSizes(function, namesAt);
  for (auto [input, x] : llvm::zip(part.inputs, function.getArguments()))
    if (!Val(x).isStatic())
      function.setArgAttr(
          x.getArgNumber(), kSizeNames,
          mlir::Builder(program).getStrArrayAttr(namesAt(input.tensor, Val(x).rank())));
  return function;
}

/// Whether `op` divides a size that only a later convolution has shown not to be negative.
bool knowsMoreNow(BinaryOp op) {
  Val x = op.getLhs(), y = op.getResult();
  return op.getFunction() == Binary::Div && isInteger(y.dtype()) && y.spec().values.empty() &&
         Val(op.getRhs()).splat() > 0 && llvm::any_of(x.spec().values, isNonNegative);
}

int64_t bytesOf(const proto::Tensor &tensor) {
  const Narrow *narrow = Narrow::of(tensor.data_type());
  std::optional<DType> dtype = dtypeFor(tensor.data_type());
  int64_t bits = narrow ? narrow->bits : dtype ? 8 * byteWidth(*dtype) : 0;
  return llvm::divideCeil(bits * elementCount(Ints(tensor.dims().begin(), tensor.dims().end())), 8);
}

void markConstants(const FlatGraph &graph, Outline::Graph &found) {
  for (auto [origin, node] : llvm::zip(static_cast<const Graph &>(graph).origins, found.nodes)) {
    if (const auto *message = std::get_if<const proto::Node *>(&origin)) {
      if (node.kind != "Constant")
        continue;
      for (const proto::Attribute &value : (*message)->attribute())
        node.bytes += value.has_t() ? bytesOf(value.t()) : 0;
    } else {
      const auto *sparse = std::get_if<const proto::SparseTensor *>(&origin);
      node.bytes = sparse ? bytesOf((*sparse)->values()) + bytesOf((*sparse)->indices())
                          : bytesOf(*std::get<const proto::Tensor *>(origin));
      node.kind.clear();
    }
    node.role = Outline::Role::Constant;
  }
}

class OnnxSource : public Source {
public:
  explicit OnnxSource(FileRef bytes, StringRef weights = {})
      : file(std::move(bytes), weights), graphs(file.model) {}

  std::string kind() const override { return "ONNX model"; }

  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    GraphPart part = GraphPart::chosen(*graphs.main, selection);
    for (const Terminal &input : part.inputs)
      inferType(input, selection, context);
    return readPart(part, selection, context);
  }

  Outline outline(const Selection &) override { return outlineOf(*graphs.main, markConstants); }

private:
  Program readPart(const GraphPart &part, const Selection &selection, mlir::MLIRContext *context) {
    Program program = createProgram(context);
    Function function = addFunctionFor(part, *graphs.main, *program);
    Emitter emitter(&function.front(), function.getLoc());
    auto read = [&] {
      Reader reader(file, graphs, selection);
      Items results = reader.run(part, asItems(mlir::ValueRange(function.getArguments())));
      reader.rounding.record(*program);
      return results;
    };
    Bookmark start;
    Items results = read();
    if (llvm::any_of(function.getOps<BinaryOp>(), knowsMoreNow)) {
      start.cut();
      results = read();
    }
    Vals outputs;
    for (auto [output, item] : llvm::zip(part.outputs, results)) {
      LATHE_REQUIRE(item.tensor && !item.narrow, "the output {0} is {1}, which no port can be",
                    quoted(output.name),
                    item.narrow     ? dataTypeName(item.narrow->dataType)
                    : item.sequence ? "a sequence"
                                    : "empty");
      outputs.push_back(item.tensor);
    }
    setOutputs(function, namesOf(part.outputs), outputs);
    shareSizes(function);
    return program;
  }

  /// Most models leave out the types of inner tensors. To cut at one, what comes before is read.
  void inferType(const Terminal &input, const Selection &selection, mlir::MLIRContext *context) {
    Graph &graph = *graphs.main;
    if (!graph.producers.contains(input.tensor) || graph.declared(input.tensor).dtype)
      return;
    Boundary before = {.inputs = graph.own.inputs, .outputs = {input}, .isCut = true};
    try {
      Program trial = readPart(GraphPart(graph, before), selection, context);
      Spec spec = outputsOf(*trial->getOps<Function>().begin()).front().spec;
      graph.inferred[input.tensor] = {spec.dtype, spec.sizes()};
    } catch (const Refusal &) {
      graph.inferred[input.tensor] = {DType::F32};
    }
  }

  ModelFile file;
  Graphs graphs;
};

} // namespace

std::unique_ptr<Source> open(StringRef path) {
  if (llvm::sys::fs::is_directory(path))
    return nullptr;
  FileRef file = MappedFile::open(path);
  return ModelFile::recognizes(*file) ? std::make_unique<OnnxSource>(file) : nullptr;
}

std::unique_ptr<Source> openWithWeights(StringRef path, StringRef weights) {
  return std::make_unique<OnnxSource>(MappedFile::open(path), weights);
}

std::vector<std::string> supportedOps() {
  std::vector<std::string> names(formulas().keys().begin(), formulas().keys().end());
  llvm::sort(names);
  return names;
}

} // namespace lathe::onnx
