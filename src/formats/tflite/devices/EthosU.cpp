// The rules are Vela's for the Ethos-U55 and U65. The U85 takes all that they do.
#include "formats/tflite/devices/micro/Micro.h"
#include "formats/tflite/graph/Sliding.h"
#include "ir/analysis/Contains.h"
#include "passes/Passes.h"
#include "passes/ProgramPass.h"
#include "passes/loops/Loops.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

constexpr int64_t kMostStride = 3, kMostSide = 1 << 16;
constexpr StringRef kToIntegers = "pass --quantize int8 --io int8, with samples for --calibration";

/// It has no float kernels, but which ops stay in float shows only once they are fused. Vela
/// crashes on a convolution of a slice of five axes.
const Profile kEthosU = {.name = "Ethos-U",
                         .only = {ABS,
                                  ADD,
                                  ARG_MAX,
                                  AVERAGE_POOL_2D,
                                  BATCH_MATMUL,
                                  CONCATENATION,
                                  CONV_2D,
                                  DEPTHWISE_CONV_2D,
                                  DEQUANTIZE,
                                  ELU,
                                  EXP,
                                  FULLY_CONNECTED,
                                  GELU,
                                  HARD_SWISH,
                                  LEAKY_RELU,
                                  LOG,
                                  LOGISTIC,
                                  MAXIMUM,
                                  MAX_POOL_2D,
                                  MEAN,
                                  MINIMUM,
                                  MIRROR_PAD,
                                  MUL,
                                  PAD,
                                  PADV2,
                                  PRELU,
                                  QUANTIZE,
                                  REDUCE_MAX,
                                  REDUCE_MIN,
                                  RELU,
                                  RELU6,
                                  RELU_N1_TO_1,
                                  RESHAPE,
                                  RESIZE_BILINEAR,
                                  RESIZE_NEAREST_NEIGHBOR,
                                  RSQRT,
                                  SLICE,
                                  SOFTMAX,
                                  SQUARE,
                                  SQUARED_DIFFERENCE,
                                  STRIDED_SLICE,
                                  SUB,
                                  SUM,
                                  TANH,
                                  TILE,
                                  TRANSPOSE,
                                  TRANSPOSE_CONV},
                         .forEach = {{BATCH_MATMUL, {.integers = {I8}}},
                                     {MEAN, {.maxRank = 4}},
                                     {SLICE, {.maxRank = 4}},
                                     {STRIDED_SLICE, {.maxRank = 4}}}};

bool hasLongStride(IntsRef strides) { return *llvm::max_element(strides) > kMostStride; }

/// Vela would take a PAD into the convolution behind it, and then fail on a long stride.
Val bordered(Val x, IntsRef extent, const Window &window) {
  auto padding = padFor(x, extent, window).getDefiningOp<PadOp>();
  if (!padding || padding.getResult() == x)
    return x;
  Ints low = *Val(padding.getLow()).ints(), high = *Val(padding.getHigh()).ints();
  x = padding.getInput();
  for (int64_t axis : range(x.rank())) {
    Vals parts = {zeros(F32, x.sizes().with(axis, low[axis])), x,
                  zeros(F32, x.sizes().with(axis, high[axis]))};
    llvm::erase_if(parts, [&](Val part) { return part.dim(axis) == 0; });
    x = concat(parts, axis);
  }
  return x;
}

/// The slices of `x` at these places along `axis`, joined.
Val picked(Val x, int64_t axis, IntsRef places) {
  constexpr size_t kMostSlices = 1024;
  auto sliceAt = [&](int64_t place) { return sliceAxis(x, axis, place, 1); };
  return places.size() <= kMostSlices ? concat(llvm::map_to_vector(places, sliceAt), axis) : Val();
}

/// Reversals come here too, as gathers.
Route routeGather(GatherOp op) {
  Tensor places = Val(op.getIndices()).constant();
  Val y = places && op.getBatchAxes() == 0
              ? picked(op.getInput(), op.getAxis(), places.toVector<int64_t>())
              : Val();
  return y ? Verdict::replace(reshape(y, Val(op.getResult()).sizes()))
           : Verdict::refuse("an Ethos-U looks nothing up");
}

/// A long stride needs its padding spelled out, and a depthwise one a slice behind it.
Route routeConv(ConvOp op) {
  Window window = Window::of(op);
  Val x = op.getInput(), filter = op.getFilter();
  if (window.rank() != 2 || !hasLongStride(window.strides))
    return std::nullopt;
  Window plain = {window.strides, window.dilations, Ints(2), Ints(2)};
  bool skipsLater = kernelFor(op) == DEPTHWISE_CONV_2D || window.dilations != Ints(2, 1);
  if (!skipsLater && paddingOf(op) == schema::Padding::VALID)
    return std::nullopt;
  if (skipsLater)
    plain.strides = {1, 1};
  IntsRef extent = filter.shape().slice(1, 2);
  Val y = conv(skipsLater ? padFor(x, extent, window) : bordered(x, extent, window), filter, plain,
               op.getGroups(), op.getBias());
  return Verdict::replace(skipsLater ? slice(y, {0, 0, 0, 0}, Val(op.getResult()).sizes(),
                                             {1, window.strides[0], window.strides[1], 1})
                                     : y);
}

/// A mean of neighbouring axes is one over the columns of a single image.
Route routeMean(ReduceOp op) {
  Val x = op.getInput();
  IntsRef axes = op.getAxes();
  bool isOfImage = x.rank() == 4 && x.dim(0) == 1 && axes.front() > 0 && axes.back() < 3;
  if (isOfImage)
    return std::nullopt;
  Ints kept = otherAxes(axes, x.rank());
  if (axes.back() - axes.front() + 1 != std::ssize(axes))
    return Verdict::replace(reshape(
        reduce(Combiner::Mean, transpose(x, join(kept, axes)), range(std::ssize(kept), x.rank())),
        Val(op.getResult()).sizes()));
  Sizes sizes = x.sizes();
  Val image = reshape(x, {1, sizes.sub(0, axes.front()).product(), x.count(axes),
                          sizes.sub(axes.back() + 1).product()});
  return Verdict::replace(
      reshape(reduce(Combiner::Mean, image, 2, true), Val(op.getResult()).sizes()));
}

bool spreadsAsVelaDoes(IntsRef x, IntsRef y, IntsRef extent, IntsRef strides, bool isSame) {
  return strides[0] == strides[1] && strides[0] <= 2 && llvm::all_of(range(2), [&](int64_t axis) {
           return y[axis + 1] ==
                  x[axis + 1] * strides[axis] + (isSame ? 0 : extent[axis] - strides[axis]);
         });
}

Route routeConvTranspose(ConvTransposeOp op) {
  std::optional<schema::Padding> padding =
      op.getStrides().size() == 2 ? paddingOf(op) : std::nullopt;
  if (!padding || spreadsAsVelaDoes(Val(op.getInput()).shape(), Val(op.getResult()).shape(),
                                    Val(op.getFilter()).shape().drop_front(), op.getStrides(),
                                    padding == schema::Padding::SAME))
    return std::nullopt;
  return Verdict::decompose();
}

/// The factor by which Vela sees both axes of an image grow, or 0.
int64_t growthOf(IntsRef x, IntsRef y, bool alignsCorners) {
  for (int64_t factor : {2, 4, 8})
    if (llvm::all_of(range(1, 3), [&](int64_t axis) {
          return y[axis] - alignsCorners == (x[axis] - alignsCorners) * factor;
        }))
      return factor;
  return 0;
}

/// Nearest neighbours by whole factors are repeats of each pixel.
Route routeResize(ResizeOp op) {
  Val x = op.getInput(), y = op.getResult();
  IntsRef from = x.shape(), to = y.shape();
  if (op.getInterpolation() != Interpolation::Nearest || x.rank() != 4 || to[1] % from[1] != 0 ||
      to[2] % from[2] != 0 || op.getCoordinates() == Coordinates::AlignCorners ||
      (from[0] == 1 && growthOf(from, to, false) > 0))
    return std::nullopt;
  Val wide = tile(reshape(x, {from[0] * from[1], from[2], from[3]}), {1, 1, to[2] / from[2]});
  Val tall = tile(reshape(wide, {from[0] * from[1], to[2] * from[3]}), {1, to[1] / from[1]});
  return Verdict::replace(reshape(tall, to));
}

StringRef whyNotWindows(const Operator &op, const Subgraph &graph,
                        const std::array<Sliding, 2> &windows) {
  constexpr int64_t kMostPaddedMean = 8, kMostPoolRows = 256;
  auto [down, across] = windows;
  if (op.code == TRANSPOSE_CONV)
    return spreadsAsVelaDoes(graph[op.inputs[2]].shape, graph[op.outputs[0]].shape,
                             {down.extent, across.extent}, {down.stride, across.stride},
                             down.isSame)
               ? ""
               : "its strides must both be 1 or 2";
  if (hasLongStride({down.stride, across.stride}) &&
      (op.code == DEPTHWISE_CONV_2D || down.isSame || down.dilation * across.dilation > 1))
    return "a stride over 3 takes no padding";
  if (op.code == AVERAGE_POOL_2D && down.isSame &&
      std::max(down.extent, across.extent) > kMostPaddedMean)
    return "with padding, its window is at most 8 by 8";
  bool isPool = op.code == AVERAGE_POOL_2D || op.code == MAX_POOL_2D;
  return isPool && (down.extent > kMostPoolRows || down.extent * across.extent > kMostSide)
             ? "its window is too large"
             : "";
}

bool isTransposable(IntsRef shape, IntsRef perm) {
  Ints sizes(shape);
  llvm::sort(sizes);
  bool isOfImage = shape.size() <= 3 ||
                   (elementCount(shape.drop_back(3)) == 1 && llvm::is_sorted(perm.drop_back(3)) &&
                    perm[perm.size() - 4] == perm.size() - 4);
  return isOfImage ? sizes.back() <= kMostSide
                   : elementCount(IntsRef(sizes).drop_front(2)) <= kMostSide;
}

/// Empty if Vela gives `op` to the accelerator.
StringRef whyOnCpu(const Operator &op, const Subgraph &graph) {
  constexpr int64_t kMostArgDepth = 127, kMostMeanSide = 4096;
  if (!kEthosU.limitsOf(op.code))
    return "it has no such operator";
  for (auto [position, id] : llvm::enumerate(llvm::concat<const Id>(op.inputs, op.outputs))) {
    if (id == kAbsent)
      continue;
    const Slot &slot = graph[id];
    bool isIndex =
        slot.data ? position > 0 || op.code == TRANSPOSE_CONV : op.code == ARG_MAX && position > 0;
    if (isFloat(slot.dtype))
      return "it works on floats";
    if (!slot.quantization && !isIndex)
      return "it works on integers that are not quantized";
    if (!slot.data && slot.shape.empty())
      return "it works on a tensor without axes";
  }
  IntsRef x = graph[op.inputs[0]].shape, y = graph[op.outputs[0]].shape;
  auto ints = [&](size_t position) { return graph[op.inputs[position]].data.toVector<int64_t>(); };
  if (std::optional<std::array<Sliding, 2>> windows = slidingOf(op, graph))
    return whyNotWindows(op, graph, *windows);
  if ((op.code == RESIZE_BILINEAR || op.code == RESIZE_NEAREST_NEIGHBOR) && x[0] > 1)
    return "it takes one image at a time";
  switch (op.code) {
  case ARG_MAX:
    return ints(1)[0] == std::ssize(x) - 1 && x.back() <= kMostArgDepth
               ? ""
               : "it searches only a last axis of up to 127";
  case MEAN:
    return *llvm::max_element(pick(x, ints(1))) <= kMostMeanSide
               ? ""
               : "its axes have at most 4096 elements";
  case RESIZE_BILINEAR: {
    OptionsOf<schema::ResizeBilinearOptions> options(op);
    int64_t factor = growthOf(x, y, options->align_corners());
    return x[1] * x[2] == 1 || factor == 2 || (factor > 0 && !options->half_pixel_centers())
               ? ""
               : "it enlarges by 2, or without half-pixel centres by 4 or 8";
  }
  case RESIZE_NEAREST_NEIGHBOR:
    return x[1] * x[2] == 1 ||
                   growthOf(x, y,
                            OptionsOf<schema::ResizeNearestNeighborOptions>(op)->align_corners()) >
                       0
               ? ""
               : "it enlarges by whole factors";
  case SOFTMAX:
    return elementCount(x.drop_back()) < kMostSide ? "" : "it has too many rows";
  case STRIDED_SLICE: {
    Ints strides = ints(3);
    return strides.back() == 1 &&
                   elementCount(IntsRef(strides).drop_back(std::min<size_t>(3, strides.size()))) ==
                       1
               ? ""
               : "it steps over rows and columns only";
  }
  case TRANSPOSE:
    return isTransposable(x, ints(1)) ? "" : "its tensor is too large";
  default:
    return "";
  }
}

class EthosU : public micro::Microcontroller {
public:
  using Microcontroller::Microcontroller;

  const Profile &profile() const override { return kEthosU; }
  bool keepsState() const override { return false; }

  void checkOptions() const override {
    Microcontroller::checkOptions();
    if (options.memory)
      throw UsageError(
          "Vela plans an Ethos-U's memory\nnote: pass the limit to it, as --arena-cache-size");
  }

  std::optional<bool> keepsWhole(mlir::Operation *) const override { return false; }

  bool replacesOptimizer(mlir::OpPassManager &passes) const override {
    buildOptimizerForSequences(passes, /*keepsFileSmall=*/true);
    passes.addPass(createProgramPass("unroll-all-loops", "Unrolls every loop of known trip count",
                                     unrollAllLoops));
    buildOptimizer(passes);
    return true;
  }

  void prepare(mlir::ModuleOp program) const override {
    LATHE_REQUIRE(contains<DequantizeOp>(program), "an Ethos-U has no floats\nnote: {0}",
                  kToIntegers);
    Microcontroller::prepare(program);
  }

  Route route(mlir::Operation *op) const override {
    if (isa<WhileOp, IfOp>(op))
      return Verdict::refuse("an Ethos-U has no branches, and no loops of unknown length");
    if (!isa<Computation>(op) || op->getNumOperands() == 0 || dataTypeOf(op) != F32)
      return std::nullopt;
    return llvm::TypeSwitch<mlir::Operation *, Route>(op)
        .Case([](ConvOp op) { return routeConv(op); })
        .Case([](ConvTransposeOp op) { return routeConvTranspose(op); })
        .Case([](GatherOp op) { return routeGather(op); })
        .Case([](ResizeOp op) { return routeResize(op); })
        .Case([](ReduceOp op) {
          return op.getCombiner() == Combiner::Mean ? routeMean(op) : std::nullopt;
        })
        .Case([](UnaryOp op) {
          return computes(op, {Unary::Exp, Unary::Log, Unary::Rsqrt}) ? Route(Verdict::legal())
                                                                      : std::nullopt;
        })
        .Default(std::nullopt);
  }

  void rewrite(Graph &graph) const override {
    Microcontroller::rewrite(graph);
    Unsupported found;
    const Subgraph &main = graph.subgraphs[0];
    for (const Operator &op : main.operators)
      if (StringRef reason = whyOnCpu(op, main); !reason.empty())
        found.add({.kind = schema::EnumNameBuiltinOperator(op.code),
                   .name = op.outputs.empty() ? main.name : main[op.outputs[0]].name,
                   .reason = reason.str()});
    // Conversions are in the way by themselves only at the ports.
    auto converts = [](const UnsupportedOp &op) {
      return StringRef(op.kind).ends_with("QUANTIZE");
    };
    if (!llvm::all_of(found.entries, converts))
      llvm::erase_if(found.entries, converts);
    if (!options.quantization.forbidsFloat())
      found.notes.push_back(kToIntegers.str());
    found.refuseIfAny("Ethos-U form");
  }
};

} // namespace

std::unique_ptr<Device> createEthosU(const ConvertOptions &options) {
  return std::make_unique<EthosU>(options);
}

} // namespace lathe::tflite::writer
