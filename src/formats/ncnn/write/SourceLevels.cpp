// ncnn's levels run from -127 to 127, and have no zero point. So a layer is fed its input less a
// whole number of steps, which the layer before it subtracts with its bias, and which its own bias
// makes up for. Of 256 levels, the one furthest from zero joins its neighbour.
#include "formats/ncnn/write/SourceLevels.h"

#include "formats/ncnn/Rounding.h"
#include "formats/ncnn/write/Int8Layers.h"
#include "formats/ncnn/write/Prepare.h"
#include "formats/ncnn/write/Routes.h"
#include "ir/analysis/Match.h"
#include "ir/analysis/Work.h"
#include "ir/rewrite/Fold.h"
#include "ir/rewrite/Rewrite.h"
#include "quantize/Quantize.h"
#include "quantize/activations/Grid.h"
#include "llvm/ADT/MapVector.h"

namespace lathe::ncnn {
namespace {

constexpr StringRef kHasSourceLevels = "lathe.has_source_levels";
constexpr double kLeastWork = 0x1p16;
constexpr int64_t kMostColours = 4;
constexpr double kMostLostWeight = 0.1, kMostLostSteps = 4;

/// The multiples of `step` from `low` to `high` steps.
struct Grid {
  /// The steps by which the levels move to fit ncnn's.
  int64_t shift() const {
    if (high - low <= 2 * INT8_MAX)
      return std::clamp<int64_t>(0, high - INT8_MAX, low + INT8_MAX);
    return high > -low ? low + INT8_MAX : high - INT8_MAX;
  }
  bool operator==(const Grid &) const = default;

  double step;
  int64_t low, high;
};

/// The op that gives `op` its levels on the same grid, or null.
QuantizeOp roundingOf(DequantizeOp op) {
  auto store = op.getInput().getDefiningOp<QuantizeOp>();
  auto agree = [](Val a, Val b) { return a.splat() && a.splat() == b.splat(); };
  bool fits = store && agree(store.getScale(), op.getScale()) &&
              agree(store.getZeroPoint(), op.getZeroPoint()) &&
              Val(store.getInput()).spec().fits(Val(op.getResult()).spec());
  return fits ? store : nullptr;
}

/// For an activation of up to 256 levels, zero among them, with one scale.
std::optional<Grid> gridOf(DequantizeOp op) {
  Val levels = op ? Val(op.getInput()) : Val();
  if (!levels || levels.constant() || byteWidth(levels.dtype()) != 1)
    return std::nullopt;
  std::optional<double> step = Val(op.getScale()).splat(), zero = Val(op.getZeroPoint()).splat();
  if (!zero || !(step > kLeastStep) || !std::isfinite(*step))
    return std::nullopt;
  QuantizeOp store = roundingOf(op);
  auto origin = static_cast<int64_t>(*zero);
  Grid grid{
      *step,
      (store ? store.getMin() : Tensor::lowest(levels.dtype()).toVector<int64_t>()[0]) - origin,
      (store ? store.getMax() : Tensor::highest(levels.dtype()).toVector<int64_t>()[0]) - origin};
  return grid.low <= 0 && grid.high >= 0 ? std::optional(grid) : std::nullopt;
}

/// Whether `op` only picks elements or adds zeros, so that it may come before or after a rounding.
bool keepsGrid(mlir::Operation *op) {
  if (auto padding = llvm::dyn_cast_if_present<PadOp>(op))
    return padding.getMode() != PadMode::Constant || Val(padding.getFill()).splat() == 0;
  return llvm::isa_and_present<ReshapeOp, TransposeOp, SliceOp>(op) ||
         (llvm::isa_and_present<PoolOp>(op) && combinerOf(op) == Combiner::Max);
}

/// The op that has put `x` on a grid, or null.
DequantizeOp loadBehind(Val x) {
  while (keepsGrid(x.getDefiningOp()))
    x = x.getDefiningOp()->getOperand(0);
  return x.getDefiningOp<DequantizeOp>();
}

/// Drops the rounding of what is on its grid already.
Replacement withoutSecondRounding(mlir::Operation *op) {
  auto load = dyn_cast<DequantizeOp>(op);
  QuantizeOp store = load ? roundingOf(load) : nullptr;
  std::optional<Grid> grid = store ? gridOf(load) : std::nullopt;
  return grid && grid == gridOf(loadBehind(store.getInput())) ? Val(store.getInput()) : Val();
}

/// The step of each element of `weights`, which are views of dequantized constants. Else null.
Tensor stepsOf(Val weights) {
  mlir::Operation *op = weights.getDefiningOp();
  if (auto load = llvm::dyn_cast_if_present<DequantizeOp>(op)) {
    Tensor steps = Val(load.getScale()).constant();
    return steps && byteWidth(Val(load.getInput()).dtype()) == 1 ? steps.broadcast(weights.shape())
                                                                 : Tensor();
  }
  Tensor steps = llvm::isa_and_present<ReshapeOp, TransposeOp>(op) && weights.isStatic()
                     ? stepsOf(op->getOperand(0))
                     : Tensor();
  auto view = steps ? dyn_cast<TransposeOp>(op) : nullptr;
  return view ? steps.transpose(view.getPerm()) : steps ? steps.reshape(weights.shape()) : steps;
}

/// What the `step` of `weights` must grow by, since levels around a zero point may be up to 255
/// steps from it.
double wideningFor(ArrayRef<float> weights, double step) {
  auto [low, high] = std::ranges::minmax(weights);
  double peak = std::max(-low, high) / step;
  return peak > INT8_MAX + 0.5 ? peak / INT8_MAX : 1;
}

/// Whether a wider step would wipe out small weights, for the sake of a few large ones.
bool losesWeights(ArrayRef<float> weights, double step) {
  double wide = step * wideningFor(weights, step), lost = 0, total = 0;
  if (wide == step)
    return false;
  for (float weight : weights) {
    lost += std::abs(std::remainder(weight, wide));
    total += std::abs(weight);
  }
  return lost > kMostLostWeight * total;
}

/// Whether inputs at the level that ncnn lacks would put the results of `layer` several steps off.
/// It takes a bias that cancels them, since the result is otherwise beyond its own grid.
bool missesLastLevel(mlir::Operation *layer, const Grid &grid, const Tensor &weights) {
  auto reader = [](mlir::Operation *op) { return op->hasOneUse() ? *op->user_begin() : op; };
  mlir::Operation *next = reader(layer);
  std::optional<quant::Grid> result = quant::Grid::of(isa<ClampOp>(next) ? reader(next) : next);
  if (!result || grid.high - grid.low <= 2 * INT8_MAX || layer->getNumOperands() < 3)
    return false;
  auto last = static_cast<double>(grid.high > -grid.low ? grid.high : grid.low);
  int64_t length = weights.size() / weights.dim(0), missed = 0;
  for (auto [row, bias] : llvm::enumerate(constantValue(layer->getOperand(2)).toVector<double>())) {
    double error =
        grid.step * llvm::sum_of(weights.values<float>().slice(row * length, length), 0.0);
    double y = last * error + bias, reach = std::abs(error);
    missed += reach > kMostLostSteps * result->scale && y > result->low() - reach &&
              y < result->high() + reach;
  }
  // Among many channels, a few cancel by chance, for inputs that the layer never meets.
  return 4 * missed >= weights.dim(0);
}

/// A layer of the source that can be int8.
struct SourceLayer {
  static std::optional<SourceLayer> match(mlir::Operation *op);
  /// `factor` * result + `offset`, from `input`, which holds `sign` * (x - shift).
  Val emit(Val input, int64_t sign) const;

  mlir::Operation *op;
  Grid grid;
  /// One for each output channel, and the channels that must share theirs.
  std::vector<float> steps;
  int64_t run;
  double factor = 1, offset = 0;
};

std::optional<SourceLayer> SourceLayer::match(mlir::Operation *op) {
  if (!isa<ConvOp, DenseOp>(op) || Val(op->getResult(0)).dtype() != DType::F32)
    return std::nullopt;
  Val x = op->getOperand(0), weights = op->getOperand(1);
  auto conv = dyn_cast<ConvOp>(op);
  std::optional<Grid> grid = gridOf(loadBehind(x));
  bool fits = conv ? x.rank() <= 4 && fitsInt8Kernel(conv) : llvm::count(x.shape(), kUnknown) <= 1;
  if (!grid || !fits || !weights.isStatic() || isShared(weights) ||
      llvm::is_contained(join(x.shape(), weights.shape()), 0) ||
      !llvm::all_of(op->getOperands().drop_front(), [](Val y) { return bool(constantValue(y)); }))
    return std::nullopt;
  // Pixels use all 256 levels, and white is common. A layer on so few channels costs little.
  if (grid->high - grid->low > 2 * INT8_MAX && conv && x.shape().back() <= kMostColours)
    return std::nullopt;
  Tensor all = stepsOf(weights);
  if (!all)
    return std::nullopt;
  int64_t rows = all.dim(0), length = all.size() / rows;
  SourceLayer layer{op, *grid, {}, conv && conv.getGroups() > 1 ? rows / conv.getGroups() : 1};
  all = all.dense();
  Tensor values = constantValue(weights).dense();
  for (int64_t first = 0; first < rows; first += layer.run) {
    ArrayRef<float> part = all.values<float>().slice(first * length, layer.run * length);
    if (!llvm::all_equal(part) || !(part.front() > 0) || !std::isfinite(part.front()) ||
        losesWeights(values.values<float>().slice(first * length, part.size()), part.front()))
      return std::nullopt;
    layer.steps.insert(layer.steps.end(), layer.run, part.front());
  }
  return missesLastLevel(op, *grid, values) ? std::nullopt : std::optional(layer);
}

Val SourceLayer::emit(Val input, int64_t sign) const {
  Tensor weights = constantValue(op->getOperand(1)).dense();
  Tensor levels = Tensor::empty(DType::I8, weights.shape());
  int64_t rows = weights.dim(0), length = weights.size() / rows * run;
  std::vector<float> newSteps;
  for (int64_t group : range(rows / run)) {
    ArrayRef<float> values = weights.values<float>().slice(group * length, length);
    double step = std::copysign(steps[group * run], factor * static_cast<double>(sign));
    if (double widening = wideningFor(values, std::abs(step)); widening > 1) {
      step *= widening;
      assume(op, "weights more than 127 steps from zero are rounded again, for ncnn's int8");
    }
    llvm::transform(values, &levels.values<int8_t>()[group * length],
                    [&](float value) { return static_cast<int8_t>(std::lround(value / step)); });
    // A channel of zeros may come with any step.
    newSteps.insert(newSteps.end(), run,
                    std::max(std::abs(step * factor), kLeastStep * kLeastStep));
  }
  Val bias = op->getNumOperands() > 2 ? constant(constantValue(op->getOperand(2)))
                                      : zeros(DType::F32, {rows});
  bias = constant(constantValue(bias * factor + offset));
  auto filter = [&](IntsRef shape) {
    Ints column = join(Ints{rows}, Ints(shape.size() - 1, 1));
    return fromLevels(constant(levels.reshape(shape)),
                      constant(Tensor::of<float>(newSteps, column)));
  };
  auto loaded = [&](Val x) {
    Val step = scalarOf(DType::F32, grid.step);
    return dequantize(toLevels(x, step), step, scalarOf(DType::I8, -sign * grid.shift()));
  };
  Ints shape(weights.shape());
  auto convolution = dyn_cast<ConvOp>(op);
  if (convolution && input.rank() == 4)
    return conv(loaded(input), filter(shape), Window::of(convolution), convolution.getGroups(),
                bias);
  if (convolution) {
    shape.insert(shape.begin() + 1, 1);
    return squeeze(conv(loaded(expandAxes(input, 1)), filter(shape),
                        onOneRow(Window::of(convolution)), convolution.getGroups(), bias),
                   1);
  }
  if (!roundsByRow(op))
    return dense(loaded(input), filter(shape), bias);
  // Gemm would choose steps of its own.
  Sizes sizes = input.sizes();
  Val image = reshape(input, {1, 1, sizes.sub(0, input.rank() - 1).product(), sizes.back()});
  return reshape(conv(loaded(image), filter({rows, 1, 1, shape[1]}), Window::plain(2), 1, bias),
                 sizes.with(input.rank() - 1, rows));
}

class Converter {
public:
  explicit Converter(Function function) : function(function) {
    for (mlir::Operation &op : function.front())
      if (std::optional<SourceLayer> layer = SourceLayer::match(&op))
        layers.insert({&op, *layer});
  }

  double work() const {
    double total = 0;
    for (mlir::Operation *op : layers.keys())
      total += multiplicationsOf(op);
    return total;
  }

  /// The layers come last, once they know what their readers want of them.
  void run() {
    SmallVector<DequantizeOp> loads(function.getOps<DequantizeOp>());
    for (mlir::Operation *op : layers.keys())
      if (!signs.contains(op))
        shiftInput(op->getOperand(0));
    for (DequantizeOp load : loads)
      if (!shifted.contains(load) && roundingOf(load) && gridOf(load))
        roundInFloats(load);
    for (auto &[op, layer] : layers) {
      Emitter before(op);
      op->getResult(0).replaceAllUsesWith(layer.emit(op->getOperand(0), signs.lookup(op)));
    }
    eraseDeadOps(function);
  }

private:
  bool isLayerInput(mlir::OpOperand &use) const {
    return use.getOperandNumber() == 0 && layers.contains(use.getOwner());
  }

  /// `factor` * y + `offset`. If nothing else reads y, a layer that computes it takes both in.
  Val affine(Val y, bool isAlone, double factor, double offset) {
    auto *maker = isAlone ? layers.find(y.getDefiningOp()) : layers.end();
    if (maker == layers.end())
      return factor == -1 ? offset - y : y * factor + offset;
    maker->second.factor = factor;
    maker->second.offset = offset;
    return y;
  }

  /// `factor` * y + `offset`, for the y that `store` rounds, which is held within the grid. Bounds
  /// from `reach` on are left to whatever reads the result, if an int8 layer gives y. Any other y
  /// may pass 2^31 steps, where x86 gives the lowest level.
  Val beforeRounding(QuantizeOp store, const Grid &grid, double factor, double offset,
                     double reach) {
    Val y = store.getInput();
    bool isAlone = store->hasOneUse();
    double low = static_cast<double>(grid.low) * grid.step;
    double high = static_cast<double>(grid.high) * grid.step;
    if (auto inner = y.getDefiningOp<ClampOp>()) {
      std::tie(low, high) =
          std::pair(std::clamp(inner.getMin(), low, high), std::clamp(inner.getMax(), low, high));
      isAlone &= y.hasOneUse();
      y = inner.getInput();
    }
    bool isBounded = layers.contains(y.getDefiningOp());
    y = affine(y, isAlone && y.hasOneUse(), factor, offset);
    std::tie(low, high) = std::minmax({low * factor + offset, high * factor + offset});
    return isBounded && low <= -reach && high >= reach ? y : clamp(y, low, high);
  }

  /// Feeds all layers that read `x`. If nothing else does, their own rounding is the only one.
  void shiftInput(Val x) {
    SmallVector<mlir::Operation *> readers, between;
    for (mlir::OpOperand &use : x.getUses())
      if (isLayerInput(use))
        readers.push_back(use.getOwner());
    Grid grid = layers.find(readers.front())->second.grid;
    // On x86, a negative level of padding fills only one lane in eight. So the input is negated.
    auto pads = [](mlir::Operation *op) {
      return isa<ConvOp>(op) && Window::of(llvm::cast<ConvOp>(op)).isPadded();
    };
    int64_t sign = grid.shift() > 0 && llvm::any_of(readers, pads) ? -1 : 1;
    double factor = static_cast<double>(sign);
    double offset = static_cast<double>(-sign * grid.shift()) * grid.step;
    bool isAlone = x.getNumUses() == readers.size();
    Val from = x;
    for (; isAlone && keepsGrid(from.getDefiningOp()); isAlone = from.hasOneUse()) {
      between.push_back(from.getDefiningOp());
      from = between.back()->getOperand(0);
    }
    auto load = isAlone ? from.getDefiningOp<DequantizeOp>() : nullptr;
    QuantizeOp store = load ? roundingOf(load) : nullptr;
    Emitter after(x.getDefiningOp()->getNextNode());
    Val input;
    if (!store) {
      input = affine(x, false, factor, offset);
    } else if (between.empty()) {
      input = beforeRounding(store, grid, factor, offset, (INT8_MAX - 0.4) * grid.step);
    } else {
      input = beforeRounding(store, grid, 1, 0, kInfinity);
      for (mlir::Operation *op : llvm::reverse(between)) {
        Vals operands(op->getOperands());
        operands.front() = input;
        input = reemit(op, operands).front();
      }
      input = affine(input, false, factor, offset);
    }
    if (store)
      shifted.insert(load);
    for (mlir::Operation *op : readers) {
      op->setOperand(0, input);
      signs[op] = sign;
    }
  }

  /// Halves go to the even level, which takes one layer and not six.
  void roundInFloats(DequantizeOp load) {
    Emitter before(load);
    Grid grid = *gridOf(load);
    Val levels = round(beforeRounding(roundingOf(load), grid, 1 / grid.step, 0, kInfinity));
    load.getResult().replaceAllUsesWith(levels * grid.step);
  }

  Function function;
  llvm::MapVector<mlir::Operation *, SourceLayer> layers;
  /// For each layer, whether its input is negated.
  llvm::DenseMap<mlir::Operation *, int64_t> signs;
  /// The roundings that layers have taken over.
  llvm::DenseSet<mlir::Operation *> shifted;
};

} // namespace

bool hasSourceLevels(mlir::Operation *op) {
  return op->getParentOfType<mlir::ModuleOp>()->hasAttr(kHasSourceLevels);
}

bool keepSourceLevels(mlir::ModuleOp program) {
  auto findsGrid = [](DequantizeOp op) {
    return gridOf(op) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  if (!program.walk(findsGrid).wasInterrupted())
    return false;
  Function function = withOneSample(program);
  if (Converter(function).work() < kLeastWork)
    return false;
  quant::simplifyFakeQuantization(program);
  // A convolution can then take in the padding before it.
  if (rewrite(function, withoutSecondRounding))
    optimizeAgain(program);
  Converter(function).run();
  program->setAttr(kHasSourceLevels, mlir::UnitAttr::get(program.getContext()));
  assume(function, "a quantized tensor may be a step off, as ncnn's int8 has only 255 levels");
  return true;
}

} // namespace lathe::ncnn
