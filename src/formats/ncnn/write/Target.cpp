#include "format/Format.h"
#include "format/Outputs.h"
#include "formats/ncnn/Format.h"
#include "formats/ncnn/write/File.h"
#include "formats/ncnn/write/Gather.h"
#include "formats/ncnn/write/Int8Layers.h"
#include "formats/ncnn/write/Precision.h"
#include "formats/ncnn/write/Prepare.h"
#include "formats/ncnn/write/Quantization.h"
#include "formats/ncnn/write/Recurrent.h"
#include "formats/ncnn/write/Releases.h"
#include "formats/ncnn/write/Routes.h"
#include "formats/ncnn/write/Rulers.h"
#include "formats/ncnn/write/Sort.h"
#include "formats/ncnn/write/SourceLevels.h"
#include "ir/analysis/Work.h"
#include "ir/dialect/CompositeOps.h"
#include "passes/legalize/PoolNan.h"
#include "passes/legalize/types/ComputeInFloat32.h"
#include "passes/legalize/types/SplitComplex.h"
#include "passes/loops/BoundedLoops.h"
#include "passes/loops/Loops.h"
#include "support/Names.h"

namespace lathe::ncnn {
namespace {

/// How an input or an output lies in its blob.
struct BlobPort {
  Port port;
  Blob blob;
  Ints layout, shape;
  bool isInteger = false;

  Params params() const {
    Ints sizes = port.spec.sizes();
    llvm::replace(sizes, kUnknown, int64_t{-1});
    return {{kPortShape, sizes.empty() ? Ints{0} : sizes},
            {kPortAxes, isInteger ? Ints() : layout}};
  }
  Ints perm() const { return permutationOf(port.spec.rank(), layout); }
};

void requirePort(const Port &port, bool isState) {
  LATHE_REQUIRE(whyNoBlob(port.spec).empty() && (!isState || port.spec.dtype == DType::F32),
                "ncnn has no blob for {0}, which is {1}", quoted(port.name), typeText(port.spec));
}

BlobPort addInputLayer(const Port &port, Val x, Writer &writer) {
  BlobPort input{port, 0, writer.layoutFor(x, {}), {}, static_cast<bool>(integerInput(x))};
  if (input.isInteger) {
    // Embed takes a vector.
    input.layout = solidAxes(x);
    input.shape = {x.isStatic() ? elementCount(x.shape()) : kUnknown};
  } else {
    input.shape = blobShape(x.shape(), input.layout);
  }
  Params params = input.params();
  params.merge(shapeParams(input.shape, 0));
  if (input.isInteger)
    params[kIsInteger] = 1;
  writer.start(port.name);
  Blob floats = input.blob = writer.add("Input", {}, params);
  if (input.isInteger) {
    LATHE_REQUIRE(llvm::count(x.shape(), kUnknown) <= 1, "{0}: {1}", quoted(port.name), kFixShapes);
    writer.integers[x] = input.blob;
    floats = writer.add("Dequantize", input.blob, {{0, 1}}, Weight{Tensor::scalar(DType::F32, 1)});
    floats = writer.reshaped(floats, input.shape, blobShape(x.shape(), input.layout));
  }
  writer.place(x, floats, input.layout);
  return input;
}

/// A Noop gives each output a blob of its own name, even if it is an input or another output.
BlobPort addOutputLayer(const Port &port, Val y, const Ints &layout, Writer &writer) {
  BlobPort output{port, 0, layout, blobShape(y.shape(), layout)};
  writer.start(port.name, {.elements = elementsIn(y.shape())});
  output.blob = writer.add("Noop", writer.blob(y, layout), output.params());
  return output;
}

/// Fills in the port's entry of the report, and gives its line of the summary.
std::string describe(const BlobPort &port, const Net &net, TensorInfo &entry, StringRef verb) {
  std::string dtype = port.isInteger ? "int32" : "float32";
  Ints perm = port.perm();
  entry.blob = {net.blobs[port.blob], dtype, IntsRef(port.shape).vec()};
  entry.perm = IntsRef(perm).vec();
  return format("{0} blob {1}: {2} {3}{4}", verb, quoted(net.blobs[port.blob]),
                shapeText(port.shape), dtype,
                isIdentity(perm) ? ""
                                 : format(", the axes in the order {0}",
                                          llvm::make_range(perm.begin(), perm.end())));
}

bool hasWeights(const Layer &layer) {
  return layer.type != "MemoryData" && llvm::any_of(layer.weights, std::mem_fn(&Weight::isTagged));
}

bool mayBeHalf(const Layer &layer) { return hasWeights(layer) && !isFullPrecision(layer); }

std::string flagsForOneSample(Function function) {
  std::string flags;
  for (const Port &input : inputsOf(function))
    if (Ints shape = input.spec.sizes(); !shape.empty() && std::exchange(shape[0], 1) == kUnknown)
      flags += format(" --input {0}={1}", printable(input.name), shapeText(shape));
  return flags;
}

void measureOutputs(Function function) {
  Ranges ranges;
  Emitter before(&function.front().back());
  for (mlir::OpOperand &output : function.front().back().getOpOperands())
    if (isSize(output.get()))
      output.set(measured(output.get(), ranges));
}

Unsupported judgeAll(mlir::ModuleOp program) {
  Ranges ranges;
  return legalize(program, [&](mlir::Operation *op) { return judge(op, ranges); });
}

class NcnnTarget : public Target {
public:
  using Target::Target;

  std::string name() const override { return "ncnn"; }
  /// Only a gather takes NaN out of a blob, which is slow and bounds its size.
  void adaptPorts(mlir::ModuleOp program) const override { stopHidingNan(program); }
  Float64Support float64() const override { return Float64Support::None; }

  bool keepsWhole(mlir::Operation *op) const override {
    return staysFloat() && mayBeRecurrentLayer(op);
  }

  void checkOptions() const override {
    forbidMesh();
    forbidCustomRandom();
    if (options.channelsLast)
      throw UsageError("--channels-last is not for ncnn, whose blobs have their channels first");
    forbidOnnxOptions();
    if (options.quantization.mode)
      checkQuantization(options.quantization);
  }

  std::optional<quant::Outcome> quantize(mlir::ModuleOp program,
                                         const quant::Options &wanted) const override {
    return wanted.mode == quant::Mode::Int8 ? std::optional(quantizeToInt8(program, wanted))
                                            : std::nullopt;
  }

  bool regrid(mlir::ModuleOp program) const override { return keepSourceLevels(program); }

  Unsupported legalize(mlir::ModuleOp program) override {
    Function function = withOneSample(program);
    bool hasRegions = llvm::any_of(function.front(), [](mlir::Operation &op) {
      return op.getNumRegions() || isa<RecurrentOp>(op);
    });
    unrollWithRecurrentLayers(function);
    flattenBranches(function);
    // An inner loop's trips may be constants by now.
    if (unrollBoundedLoops(function))
      unrollAllLoops(function);
    if (hasRegions)
      optimizeAgain(program);
    splitComplex(program, [](mlir::Operation *) { return false; });
    computeInFloat32(program);
    sortByFloats(function);
    assumeSlicesHoldElements(function);
    measureOutputs(function);
    if (options.allowNarrowing)
      program->setAttr(kAllowsNarrowing, mlir::UnitAttr::get(program.getContext()));
    guardOverflows(function);
    Unsupported unsupported = judgeAll(program);
    if (Ranges ranges; unsupported.empty())
      judgeIntegerOutputs(function, ranges, unsupported);
    else if (auto reason = program->getAttrOfType<mlir::StringAttr>(kWhyNoBatch))
      unsupported.notes.push_back(
          format("{0}; for one sample alone, pass{1}", reason.str(), flagsForOneSample(function)));
    return unsupported;
  }

  void write(mlir::ModuleOp program, StringRef path, OutputFiles &files, Report &report) override {
    Function function = *program.getOps<Function>().begin();
    SignatureInfo &signature = report.signatures.front();
    std::vector<TensorInfo> &state = signature.state;
    Writer writer(function);
    auto [inputs, outputs] = build(function, state.size(), writer);
    Net &net = writer.net;
    auto ports = llvm::map_to_vector(join(inputs, outputs), std::mem_fn(&BlobPort::blob));
    dropUnusedLayers(net, ports);
    fuseRequantization(net);
    std::string weights = weightsPath();
    LATHE_REQUIRE(weights != path, "the weights would overwrite {0}\nnote: name it NAME.param",
                  quoted(path));
    writeWeights(net, options.quantization.mode == quant::Mode::Float16, files.create(weights));
    choosePrecision(net);
    finish(net, ports);
    writeParam(net, files.create(path));

    report.contents = format("{0} layers", net.layers.size());
    std::vector<std::string> &lines = report.notes;
    lines.push_back("weights in " + printable(weights));
    if (size_t count = llvm::count_if(net.layers, hasLevels))
      lines.push_back(format("{0} of the {1} layers with weights are int8", count,
                             llvm::count_if(net.layers, hasWeights)));
    if (size_t count = llvm::count_if(net.layers, hasWeights))
      lines.push_back(format("{0} of the {1} layers with weights may run in half precision",
                             llvm::count_if(net.layers, mayBeHalf), count));
    int64_t oldest = oldestRelease(net);
    report.oldestRuntime = std::to_string(oldest);
    lines.push_back(format("needs ncnn {0} or later", oldest));
    if (auto reason = program->getAttrOfType<mlir::StringAttr>(kWhyNoBatch))
      lines.push_back(reason.str());
    if (program->hasAttr(kHadUnknownBatch))
      lines.emplace_back("the unknown batch is 1, since ncnn takes one sample at a time");
    for (auto [port, entry] : llvm::zip(inputs, llvm::concat<TensorInfo>(signature.inputs, state)))
      lines.push_back(describe(port, net, entry, "feed"));
    for (auto [port, entry] : llvm::zip(outputs, signature.outputs))
      lines.push_back(describe(port, net, entry, "extract"));
    for (auto [port, entry] : llvm::zip(ArrayRef(outputs).take_back(state.size()), state)) {
      entry.blob->next = net.blobs[port.blob];
      lines.push_back(format("extract blob {0} as the next state", quoted(net.blobs[port.blob])));
    }
  }

  std::string weightsPath() const override {
    return options.ncnnWeights.empty() ? fileBeside(options.output, ".bin") : options.ncnnWeights;
  }

  std::unique_ptr<Source> reopen(OutputFiles &files) const override {
    return openPair(files.staged(options.output), files.staged(weightsPath()));
  }

private:
  /// The last `state` outputs get the layouts of the last inputs, so that they can be fed back.
  static std::pair<SmallVector<BlobPort, 0>, SmallVector<BlobPort, 0>>
  build(Function function, size_t state, Writer &writer) {
    SmallVector<BlobPort, 0> inputs, outputs;
    for (auto [port, x] : llvm::zip(inputsOf(function), function.getArguments())) {
      requirePort(port, x.getArgNumber() + state >= function.getNumArguments());
      inputs.push_back(addInputLayer(port, x, writer));
    }
    for (mlir::Operation &op : function.front())
      translate(&op, writer);
    for (auto [port, y] : llvm::zip(outputsOf(function), function.front().back().getOperands())) {
      requirePort(port, false);
      size_t fromEnd = function.getNumResults() - outputs.size();
      const BlobPort *fed = fromEnd <= state ? &inputs[inputs.size() - fromEnd] : nullptr;
      LATHE_REQUIRE(!fed || fed->port.spec.sizes() == port.spec.sizes(),
                    "the state {0} changes its shape, which ncnn's blobs cannot",
                    quoted(port.name));
      outputs.push_back(addOutputLayer(port, y, fed ? fed->layout : writer.layoutOf(y), writer));
    }
    return {inputs, outputs};
  }
};

constexpr TargetKind kTarget = {"ncnn", {".param"}, create<NcnnTarget>};

} // namespace
} // namespace lathe::ncnn

namespace lathe {
extern const Format ncnnFormat = {.open = ncnn::open, .targets = ncnn::kTarget};
} // namespace lathe
