// A convolution over one axis is often written as one over two, between reshapes that add and
// drop an axis of size 1. Each rule looks through those.
#include "passes/simplify/FuseWindows.h"

#include "ir/dialect/Ops.h"

namespace lathe {
namespace {

/// Where `larger` has a spatial axis of size 1 that `smaller` lacks, if that is all that differs.
using UnitAxis = std::optional<int64_t>;

bool differsByUnitAxis(Val smaller, Val larger, int64_t axis) {
  Dims dims = smaller.dims();
  if (larger.rank() != smaller.rank() + 1)
    return false;
  dims.insert(dims.begin() + axis, 1);
  return dims == larger.dims();
}

UnitAxis unitAxisBetween(Val smaller, Val larger) {
  for (int64_t axis = 1; axis < smaller.rank(); ++axis)
    if (differsByUnitAxis(smaller, larger, axis))
      return axis;
  return std::nullopt;
}

Val expanded(Val x, UnitAxis axis) { return axis ? expandAxes(x, {*axis}) : x; }

/// The elements of a vector with one for each axis, with `filler` for the unit axis.
Dims perAxis(Val vector, UnitAxis axis, int64_t filler) {
  Dims values = vector.spec().elements();
  if (axis)
    values.insert(values.begin() + *axis, filler);
  return values;
}

/// An image, and the zeros around it on each axis. Only spatial axes have any.
struct Padded {
  Val image;
  Dims low, high;
};

std::optional<Padded> zeroPaddingOf(Val x) {
  UnitAxis axis;
  if (auto reshaped = x.getDefiningOp<ReshapeOp>()) {
    axis = unitAxisBetween(reshaped.getInput(), x);
    x = axis ? Val(reshaped.getInput()) : x;
  }
  auto op = x.getDefiningOp<PadOp>();
  if (!op || op.getMode() != PadMode::Constant || Val(op.getFill()).splat() != 0)
    return std::nullopt;
  Dims low = perAxis(op.getLow(), axis, 0), high = perAxis(op.getHigh(), axis, 0);
  if (!(low.front() == 0 && low.back() == 0 && high.front() == 0 && high.back() == 0))
    return std::nullopt;
  return Padded{expanded(op.getInput(), axis), low, high};
}

Val withWindow(ConvOp op, Val image, const Window &window) {
  return conv(image, op.getFilter(), window, op.getGroups(), op.getBias());
}

/// The one operand of a pointwise op that is not the same for all pixels, or null.
Val varyingOperand(mlir::Operation *op) {
  Vals varying;
  for (Val operand : op->getOperands()) {
    bool isPerChannel =
        operand.constant() &&
        (operand.rank() == 0 || elementCount(operand.shape()) == operand.shape().back());
    if (!isPerChannel)
      varying.push_back(operand);
  }
  return varying.size() == 1 && varying[0].dims() == Val(op->getResult(0)).dims() ? varying[0]
                                                                                  : Val();
}

/// A convolution with steps of 1, and the ops after it that treat all pixels alike. Nothing else
/// uses what they compute.
struct Tail {
  static std::optional<Tail> endingIn(Val y, mlir::Operation *user) {
    constexpr size_t kLongest = 8;
    Tail tail;
    while (tail.steps.size() <= kLongest) {
      mlir::Operation *op = y.getDefiningOp();
      // An op that asks only for the shape goes when its sizes are no longer needed.
      auto readsElements = [](mlir::Operation *each) { return !isa<ShapeOp>(each); };
      if (!op || op->getBlock() != user->getBlock() ||
          llvm::count_if(y.getUsers(), readsElements) != 1)
        break;
      if ((tail.conv = dyn_cast<ConvOp>(op))) {
        bool isPlain = !tail.conv.getSame() &&
                       llvm::all_of(tail.conv.getStrides(), [](int64_t step) { return step == 1; });
        return isPlain ? std::optional(tail) : std::nullopt;
      }
      if (isa<ReshapeOp>(op) && !tail.unitAxis &&
          (tail.unitAxis = unitAxisBetween(y, op->getOperand(0))))
        y = op->getOperand(0);
      else if (!op->hasTrait<Pointwise>() || !(y = varyingOperand(op)))
        break;
      tail.steps.push_back(op);
    }
    return std::nullopt;
  }

  /// The same ops over another image and window.
  Val emit(Val image, const Window &window) const {
    Val y = withWindow(conv, image, window);
    for (mlir::Operation *op : llvm::reverse(steps)) {
      if (isa<ReshapeOp>(op)) {
        y = squeeze(y, {*unitAxis});
        continue;
      }
      Vals operands(op->getOperands());
      llvm::replace(operands, varyingOperand(op), y);
      y = reemit(op, operands)[0];
    }
    return y;
  }

  ConvOp conv;
  /// The last first.
  SmallVector<mlir::Operation *> steps;
  UnitAxis unitAxis;
};

Val fusePadding(ConvOp op) {
  std::optional<Padded> padded = op.getSame() ? std::nullopt : zeroPaddingOf(op.getInput());
  if (!padded || !allStatic(padded->low) || !allStatic(padded->high))
    return {};
  Window window = Window::of(op);
  for (int64_t i : range(window.rank())) {
    window.low[i] += padded->low[i + 1].value();
    window.high[i] += padded->high[i + 1].value();
  }
  return withWindow(op, padded->image, window);
}

/// Each part of the batch holds the pixels that are a block apart, which a dilated window meets.
Val fuseBlocks(BatchToSpaceOp op) {
  std::optional<Tail> tail = Tail::endingIn(op.getInput(), op);
  if (!tail)
    return {};
  Val batched = tail->conv.getInput();
  Ints block(op.getBlock());
  if (UnitAxis axis = tail->unitAxis) {
    auto reshaped = batched.getDefiningOp<ReshapeOp>();
    if (!reshaped || !differsByUnitAxis(reshaped.getInput(), batched, *axis) ||
        *axis - 1 > block.size())
      return {};
    batched = reshaped.getInput();
    block.insert(block.begin() + *axis - 1, 1);
  }
  auto split = batched.getDefiningOp<SpaceToBatchOp>();
  Window window = Window::of(tail->conv);
  if (!split || split.getBlock() != op.getBlock() || block.size() > window.rank())
    return {};
  for (auto [step, dilation, low, high] :
       llvm::zip(block, window.dilations, window.low, window.high)) {
    dilation *= step;
    low *= step;
    high *= step;
  }
  return tail->emit(expanded(split.getInput(), tail->unitAxis), window);
}

/// Pads by just as much as the crop keeps. What was padded at the far end need not be known.
Val fuseCrop(SliceOp op) {
  std::optional<Tail> tail = Tail::endingIn(op.getInput(), op);
  if (!tail || llvm::any_of(op.getStrides(), [](int64_t step) { return step != 1; }))
    return {};
  Val whole = op.getInput(), kept = op.getResult(), image = tail->conv.getInput();
  if (!(kept.dim(0) == whole.dim(0) && kept.dim(-1) == whole.dim(-1)))
    return {};
  Dims starts = perAxis(op.getStarts(), tail->unitAxis, 0), sizes = kept.dims();
  if (tail->unitAxis)
    sizes.insert(sizes.begin() + *tail->unitAxis, 1);
  Padded padded = zeroPaddingOf(image).value_or(Padded{image, Dims(image.rank(), 0), {}});
  Window window = Window::of(tail->conv);
  for (int64_t i : range(window.rank())) {
    int64_t reach = window.reach(i, Val(tail->conv.getFilter()).shape()[i + 1]);
    Dim low = padded.low[i + 1] + window.low[i] - starts[i + 1];
    Dim high = sizes[i + 1] + (reach - 1) - padded.image.dim(i + 1) - low;
    if (!low.isStatic() || !high.isStatic() || low.value() < 0 || high.value() < 0)
      return {};
    window.low[i] = low.value();
    window.high[i] = high.value();
  }
  return tail->emit(padded.image, window);
}

} // namespace

Replacement fuseWindows(mlir::Operation *op) {
  return llvm::TypeSwitch<mlir::Operation *, Val>(op)
      .Case(fusePadding)
      .Case(fuseBlocks)
      .Case(fuseCrop)
      .Default([](mlir::Operation *) { return Val(); });
}

} // namespace lathe
