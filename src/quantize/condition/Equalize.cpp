// A channel may be scaled by any positive gain between the layers that write it and those that read
// it, if the ops between them commute with that. Channels that must share a gain form a class.
#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "quantize/activations/Roles.h"
#include "quantize/condition/Condition.h"
#include "run/Cores.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"

namespace lathe::quant {
namespace {

/// The class of each position along a tensor's last axis.
using Classes = std::vector<unsigned>;
/// The class whose gain is 1.
constexpr unsigned kPinned = 0;

/// Weights that other ops read too would have to be stored again.
bool isPlainLayer(mlir::Operation *op) {
  return isLayer(op) && Val(op->getOperand(1)).constant() && op->getOperand(1).hasOneUse();
}

/// Multiplies a constant operand by `factors`, which broadcast to it.
void scaleOperand(mlir::Operation *op, unsigned position, const Tensor &factors) {
  Emitter before(op);
  op->setOperand(position, constant(weightsOf(op->getOperand(position))) * constant(factors));
}

void scaleOutputs(mlir::Operation *layer, const Tensor &factors) {
  Ints column(Val(layer->getOperand(1)).rank(), 1);
  column[0] = factors.size();
  scaleOperand(layer, 1, factors.reshape(column));
  if (layer->getNumOperands() > 2)
    scaleOperand(layer, 2, factors);
}

void scaleInputs(mlir::Operation *layer, const Tensor &factors) {
  IntsRef shape = Val(layer->getOperand(1)).shape();
  int64_t inputs = shape.back(), groups = factors.size() / inputs;
  Ints spread(shape.size(), 1);
  spread.front() = groups == 1 ? 1 : shape.front();
  spread.back() = inputs;
  Tensor byGroup = factors.reshape({groups, 1, inputs});
  scaleOperand(layer, 1,
               byGroup.broadcast({groups, spread.front() / groups, inputs}).reshape(spread));
}

/// Finds the classes in one sweep.
class Channels {
public:
  Channels(mlir::Operation *root, bool mayClip) : mayClip(mayClip) {
    root->walk([&](mlir::Operation *op) { visit(op); });
    sets.compress();
    for (auto &[value, own] : classes)
      for (unsigned &id : own)
        id = sets[id];
  }

  unsigned count() const { return sets.getNumClasses(); }

  /// A tensor that is not here is pinned.
  llvm::MapVector<mlir::Value, Classes> classes;
  std::vector<mlir::Operation *> layers;

private:
  const Classes &of(mlir::Value x) const {
    static const Classes kNone;
    auto found = classes.find(x);
    return found == classes.end() ? kNone : found->second;
  }

  Classes fresh(int64_t count) {
    Classes made(count);
    std::iota(made.begin(), made.end(), used);
    sets.grow(used += count);
    return made;
  }

  /// Makes elements at the same flat position share their class. An empty `x` is pinned.
  void tie(ArrayRef<unsigned> x, ArrayRef<unsigned> y) {
    if (x.empty())
      x = kPinned;
    size_t period = std::gcd(x.size(), y.size());
    for (ArrayRef<unsigned> each : {x, y})
      for (auto [position, id] : llvm::enumerate(each))
        sets.join(id, x[position % period]);
  }

  /// The operands of `op` whose gains reach its result, channel by channel.
  MutableArrayRef<mlir::OpOperand> carriersOf(mlir::Operation *op) const {
    MutableArrayRef<mlir::OpOperand> all = op->getOpOperands(), first = all.take_front(1);
    if (op->getNumOperands() == 0 || Val(op->getResult(0)).dtype() != DType::F32 ||
        combinerOf(op) == Combiner::Prod)
      return {};
    int64_t last = Val(op->getOperand(0)).rank() - 1;
    auto keepsChannels = [&](Val x) {
      Val y = op->getResult(0);
      return x.rank() > 0 && x.shape().back() == y.shape().back();
    };
    bool holds =
        llvm::TypeSwitch<mlir::Operation *, bool>(op)
            .Case([&](ClampOp op) {
              return op.getMin() == 0 && (op.getMax() == kInfinity || mayClip);
            })
            .Case([&](ReduceOp op) { return !llvm::is_contained(op.getAxes(), last); })
            .Case([&](TransposeOp op) { return op.getPerm().back() == last; })
            .Case([&](PadOp op) {
              return (op.getMode() != PadMode::Constant || Val(op.getFill()).splat() == 0.0) &&
                     keepsChannels(op->getOperand(0));
            })
            .Case([&](SliceOp op) { return keepsChannels(op.getInput()); })
            .Case<ReshapeOp, PoolOp, ResizeOp, SpaceToBatchOp, BatchToSpaceOp>(
                [](mlir::Operation *) { return true; })
            .Default(computes(op, Binary::Prelu) && keepsChannels(op->getOperand(0)));
    if (holds)
      return first;
    if (computes(op, Binary::Mul))
      return all.slice(of(op->getOperand(0)).empty() || !keepsChannels(op->getOperand(0)), 1);
    bool joins = isa<ConcatOp>(op) || computes(op, {Binary::Add, Binary::Sub});
    return joins ? all : MutableArrayRef<mlir::OpOperand>();
  }

  void visit(mlir::Operation *op) {
    if (isa<ShapeOp>(op))
      return;
    Val y = op->getNumResults() == 1 ? op->getResult(0) : Val();
    auto hasChannels = [](Val x) { return x && x.rank() > 0 && x.shape().back() > 0; };
    if (isPlainLayer(op) && hasChannels(y) && hasChannels(op->getOperand(0))) {
      layers.push_back(op);
      classes[y] = fresh(y.shape().back());
      return;
    }
    MutableArrayRef<mlir::OpOperand> carriers;
    if (hasChannels(y))
      carriers = carriersOf(op);
    auto isKnown = [&](mlir::OpOperand &use) { return hasChannels(use.get()); };
    auto isFree = [&](mlir::OpOperand &use) { return !of(use.get()).empty(); };
    if (!llvm::all_of(carriers, isKnown) || llvm::none_of(carriers, isFree))
      carriers = {};
    for (mlir::OpOperand &use : op->getOpOperands())
      if (isFree(use) && (&use < carriers.begin() || &use >= carriers.end()))
        tie({}, of(use.get()));
    if (carriers.empty())
      return;

    Classes result = fresh(y.shape().back());
    auto concat = dyn_cast<ConcatOp>(op);
    bool isSideBySide = concat && concat.getAxis() == y.rank() - 1;
    ArrayRef<unsigned> rest = result;
    for (mlir::OpOperand &use : carriers) {
      int64_t width = Val(use.get()).shape().back();
      tie(of(use.get()), isSideBySide ? rest.take_front(width) : rest);
      rest = rest.drop_front(isSideBySide ? width : 0);
    }
    classes[y] = std::move(result);
  }

  bool mayClip;
  llvm::IntEqClasses sets{1};
  unsigned used = 1;
};

/// How far each channel of `x` may reach, below and above zero, on inputs like the samples.
std::vector<std::pair<double, double>> reachOf(Val x, const Calibration &calibration) {
  // Before a ReLU, the spread of a channel shows even if the samples hardly woke it.
  auto clamp = x.getDefiningOp<ClampOp>();
  const Statistics &seen = calibration.of(clamp ? clamp.getInput() : x);
  double margin = 0.1 + 4 / std::sqrt(seen.runs);
  double least = clamp || seen.low >= 0 ? 0 : -kInfinity, most = clamp ? clamp.getMax() : kInfinity;
  std::vector<std::pair<double, double>> all;
  for (const Statistics::Channel &channel : seen.channels()) {
    double more = margin * (channel.high - channel.low) / (least == 0 && !clamp ? 1 : 2);
    all.emplace_back(-std::clamp(channel.low - more, least, 0.0),
                     std::clamp(channel.high + more, 0.0, most));
  }
  return all;
}

/// For each class, the greatest gain that widens no tensor's range.
std::vector<double> findRoom(const Channels &channels, const Calibration &calibration) {
  constexpr double kMostGain = 32;
  std::vector<double> room(channels.count(), kMostGain);
  room[kPinned] = 1;
  for (const auto &[x, ids] : channels.classes) {
    if (x.hasOneUse() && isa<ClampOp>(*x.user_begin()))
      continue;
    std::vector<std::pair<double, double>> reach = reachOf(x, calibration);
    reach.resize(ids.size());
    double below = 0, above = 0;
    for (auto [low, high] : reach)
      below = std::max(below, low), above = std::max(above, high);
    // A few values say little about a channel.
    double trust = std::max(std::sqrt(calibration.of(x).runs) / 2, 1.0);
    for (auto [id, own] : llvm::zip(ids, reach)) {
      double share =
          std::max(below > 0 ? own.first / below : 0, above > 0 ? own.second / above : 0);
      room[id] = std::min({room[id], trust, share > 0 ? 1 / share : 1});
    }
  }
  return room;
}

/// What the gains of its inputs do to the error of a layer's result. A gain g divides the error
/// from rounding a channel by g, and multiplies that from rounding its weights by g.
class Reader {
public:
  Reader() = default;
  Reader(Tensor weights, const Classes &ids, const Statistics &seen)
      : ids(ids), channels(seen.channels()), energies(ids.size()) {
    constexpr int64_t kRows = 32;
    inputs = weights.dim(-1);
    int64_t outputs = weights.dim(0), groups = std::ssize(ids) / inputs;
    int64_t stride = groups > 1 ? 1 : llvm::divideCeil(outputs, kRows);
    taps = weights.size() / outputs / inputs;
    weights = weights.resident();
    for (int64_t output = 0; output < outputs; output += stride) {
      Row &row =
          rows.emplace_back(output / (outputs / groups) * inputs, std::vector<float>(inputs));
      Tensor own = weights.slice(0, output, 1).dense();
      for (ArrayRef<float> left = own.values<float>(); !left.empty();
           left = left.drop_front(inputs))
        for (auto [i, w] : llvm::enumerate(left.take_front(inputs))) {
          row.peaks[i] = std::max(row.peaks[i], std::abs(w));
          energies[row.first + i] += static_cast<double>(w) * w;
        }
    }
    weights.evict();
    step = seen.fullGrid(DType::I8).scale;
    for (auto [channel, energy] : llvm::zip(channels, energies))
      signal += channel.variance * energy;
  }

  /// Adds the factors of 1 / g^2 and of g^2 in the relative squared error, for each class.
  void addErrors(ArrayRef<double> gains, MutableArrayRef<double> ofValues,
                 MutableArrayRef<double> ofWeights) const {
    if (!(signal > 0))
      return;
    for (auto [id, energy] : llvm::zip(ids, energies))
      ofValues[id] += step * step * energy / signal;
    // A depthwise layer has a scale for each channel, so it takes any gain for free.
    if (inputs == 1)
      return;
    std::vector<double> steps, squares(ids.size());
    for (unsigned id : ids)
      steps.push_back(1 / gains[id] / INT8_MAX);
    for (const Row &row : rows) {
      double rowStep = 0;
      for (auto [i, peak] : llvm::enumerate(row.peaks))
        rowStep = std::max(rowStep, peak * steps[row.first + i]);
      for (double &square : MutableArrayRef(squares).slice(row.first, inputs))
        square += rowStep * rowStep;
    }
    for (auto [id, square, channel] : llvm::zip(ids, squares, channels))
      ofWeights[id] += square * static_cast<double>(taps) * channel.variance / signal;
  }

private:
  /// An output's greatest weight for each of its inputs, which begin at `first`.
  struct Row {
    int64_t first;
    std::vector<float> peaks;
  };

  ArrayRef<unsigned> ids;
  std::vector<Statistics::Channel> channels;
  std::vector<double> energies;
  std::vector<Row> rows;
  int64_t inputs = 0, taps = 0;
  double step = 0, signal = 0;
};

/// a / g^2 + b * g^2 is least at the fourth root of a / b. The steps of the weights, and so b,
/// change with the gains, so this is repeated.
std::vector<double> chooseGains(const Channels &channels, const Calibration &calibration) {
  constexpr int kRounds = 3;
  std::vector<double> room = findRoom(channels, calibration), gains(room.size(), 1);
  std::vector<std::pair<mlir::Value, Tensor>> layers;
  for (mlir::Operation *layer : channels.layers)
    if (auto found = channels.classes.find(layer->getOperand(0));
        found != channels.classes.end() &&
        llvm::any_of(found->second, [&](unsigned id) { return room[id] > 1; }))
      layers.emplace_back(found->first, weightsOf(layer->getOperand(1)));
  std::vector<Reader> readers(layers.size());
  onAllCores(layers.size(), [&](size_t i) {
    auto [x, weights] = layers[i];
    readers[i] = Reader(weights, channels.classes.find(x)->second, calibration.of(x));
  });
  for (int round = 0; round < kRounds; ++round) {
    std::vector<double> ofValues(room.size()), ofWeights(room.size());
    for (const Reader &reader : readers)
      reader.addErrors(gains, ofValues, ofWeights);
    for (auto [gain, most, a, b] : llvm::zip(gains, room, ofValues, ofWeights))
      gain = a > 0 && std::isfinite(a + b) ? std::clamp(std::sqrt(std::sqrt(a / b)), 1.0, most) : 1;
  }
  return gains;
}

} // namespace

void equalize(mlir::Operation *root, const Calibration &calibration, bool mayClip) {
  Channels channels(root, mayClip);
  std::vector<double> gains = chooseGains(channels, calibration);
  auto factorsOf = [&](mlir::Value x, bool areInverse) {
    std::vector<float> factors;
    for (unsigned id : channels.classes.lookup(x))
      factors.push_back(static_cast<float>(areInverse ? 1 / gains[id] : gains[id]));
    return llvm::all_of(factors, [](float f) { return f == 1; }) ? Tensor()
                                                                 : Tensor::of<float>(factors);
  };
  for (mlir::Operation *layer : channels.layers) {
    if (Tensor factors = factorsOf(layer->getOperand(0), true))
      scaleInputs(layer, factors);
    if (Tensor factors = factorsOf(layer->getResult(0), false))
      scaleOutputs(layer, factors);
  }
}

} // namespace lathe::quant
