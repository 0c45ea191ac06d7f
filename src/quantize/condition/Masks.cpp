// A mask may be raised as long as what it masks stays far below every score that counts.
#include "quantize/condition/Condition.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "quantize/activations/Roles.h"
#include "quantize/weights/Channels.h"

namespace lathe::quant {
namespace {

/// A value at or below this is a mask.
constexpr float kMasked = -5000;
constexpr StringRef kMaskLevel = "lathe.mask_level";

bool isBias(mlir::OpOperand &use) { return use.getOperandNumber() == 2 && isLayer(use.getOwner()); }

/// The sign with which the operand reaches the result, if `use` adds, selects or moves it.
int signOf(mlir::OpOperand &use) {
  mlir::Operation *op = use.getOwner();
  if (computes(op, Binary::Sub))
    return use.getOperandNumber() == 0 ? 1 : -1;
  return computes(op, Binary::Add) || op->hasTrait<GivesView>() || isa<SelectOp, TileOp>(op);
}

class Masks {
public:
  Masks(const Calibration &calibration, DType dtype) : calibration(calibration), dtype(dtype) {}

  void shrink(mlir::OpOperand &use) const {
    Val mask = use.get();
    if (mask.dtype() != DType::F32 || !(mask.constant() || isa<mlir::BlockArgument>(use.get())))
      return;
    int sign = signOfMask(use);
    if (sign == 0)
      return;
    mlir::Value masked = use.getOwner()->getResult(0);
    bool isSubtracted = masked.hasOneUse() && signOf(*masked.use_begin()) < 0;
    sign = isSubtracted ? -sign : sign;
    double deepest = -greatest(mask, -sign);
    if (!(deepest <= kMasked))
      return;
    double added = mostAdded(use, isSubtracted ? -1 : 1);
    if (isSubtracted) {
      added += mostAdded(*masked.use_begin(), 1);
      masked = masked.user_begin()->getResult(0);
    }
    SmallVector<SoftmaxOp> readers;
    std::optional<double> floor = findFloor(masked, added, readers);
    // A masked score must lie below the range, which in 16 bits is symmetric and twice as wide.
    if (floor && dtype == DType::I16)
      *floor *= 3;
    if (!floor || !(*floor > deepest))
      return;
    Emitter before(use.getOwner());
    use.set(sign > 0 ? max(mask, *floor) : min(mask, -*floor));
    for (SoftmaxOp softmax : readers)
      if (std::optional<double> level = floorFor(softmax, 0); level && drowns(deepest, softmax))
        softmax->setAttr(kMaskLevel,
                         mlir::Builder(softmax).getF64FloatAttr(
                             *level + std::max(0.0F, calibration.of(softmax.getInput()).high)));
  }

private:
  /// As `signOf`, but a mask may also be a bias, or be multiplied by zeros and ones, or minus ones.
  int signOfMask(mlir::OpOperand &use) const {
    if (!computes(use.getOwner(), Binary::Mul))
      return isBias(use) ? 1 : signOf(use);
    const Statistics &factor =
        calibration.of(use.getOwner()->getOperand(1 - use.getOperandNumber()));
    if (factor.masses().size() != 1)
      return 0;
    return factor.high == 1 ? 1 : factor.low == -1 ? -1 : 0;
  }

  /// Whether float32 leaves nothing of a score beside `mask`.
  bool drowns(double mask, SoftmaxOp softmax) const {
    const Statistics &scores = calibration.of(softmax.getInput());
    return -mask * 0x1p-24 > std::max<double>(scores.high, -scores.lowestAbove(kMasked * 3 / 4));
  }

  /// The greatest of 0 and the elements of `sign` * `x`.
  double greatest(Val x, int sign) const {
    Tensor tensor = x.constant();
    if (!tensor)
      return std::max(0.0F, sign > 0 ? calibration.of(x).high : -calibration.of(x).low);
    float most = 0;
    for (float element : tensor.toVector<float>())
      most = std::max(most, static_cast<float>(sign) * element);
    return most;
  }

  /// A bound on what the op of `use` adds to it, in `sign` * its result.
  double mostAdded(mlir::OpOperand &use, int sign) const {
    mlir::Operation *op = use.getOwner();
    if (isBias(use)) {
      Tensor weights = weightsOf(op->getOperand(1));
      return std::max(greatest(op->getOperand(0), 1), greatest(op->getOperand(0), -1)) *
             peakOf(weights) * static_cast<double>(elementCount(weights.shape().drop_front()));
    }
    if (!computes(op, {Binary::Add, Binary::Sub}))
      return 0;
    mlir::OpOperand &other = op->getOpOperand(1 - use.getOperandNumber());
    return greatest(other.get(), sign * signOf(other));
  }

  /// What suffices to mask the input of `softmax`, if at most `added` is added to it on the way.
  /// There is no such value unless a gap parts the masked scores from the others.
  std::optional<double> floorFor(SoftmaxOp softmax, double added) const {
    const Statistics &scores = calibration.of(softmax.getInput());
    double lowest = std::min(scores.lowestAbove(kMasked * 3 / 4), 0.0);
    if (softmax.getLogarithm() || !(lowest > kMasked / 2))
      return std::nullopt;
    // e^-16 is nothing even in 16 bits, and `lowest` is known only to within its bin.
    return lowest - std::max<double>(scores.high, added) - std::max(16.0, -lowest / 16);
  }

  /// The same for all that reads `masked`, if that ends in softmaxes alone.
  std::optional<double> findFloor(mlir::Value masked, double added,
                                  SmallVector<SoftmaxOp> &readers) const {
    std::optional<double> floor;
    llvm::DenseMap<mlir::Value, double> reached{{masked, added}};
    for (SmallVector<mlir::Value> work{masked}; !work.empty();) {
      mlir::Value x = work.pop_back_val();
      for (mlir::OpOperand &use : x.getUses()) {
        mlir::Operation *op = use.getOwner();
        if (auto softmax = dyn_cast<SoftmaxOp>(op)) {
          std::optional<double> own = floorFor(softmax, reached.at(x));
          if (!own)
            return std::nullopt;
          readers.push_back(softmax);
          floor = std::min(*own, floor.value_or(0));
        } else if (signOf(use) > 0) {
          // Paths that meet again would each need their own bound.
          if (!reached.try_emplace(op->getResult(0), reached.at(x) + mostAdded(use, 1)).second)
            return std::nullopt;
          work.push_back(op->getResult(0));
        } else if (!isa<ShapeOp>(op)) {
          return std::nullopt;
        }
      }
    }
    return floor;
  }

  const Calibration &calibration;
  DType dtype;
};

} // namespace

std::optional<float> maskLevelOf(mlir::Operation *softmax) {
  auto level = softmax->getAttrOfType<mlir::FloatAttr>(kMaskLevel);
  return level ? std::optional<float>(level.getValueAsDouble()) : std::nullopt;
}

void levelMaskedScores(mlir::Operation *root) {
  root->walk([](SoftmaxOp softmax) {
    std::optional<float> level = maskLevelOf(softmax);
    softmax->removeAttr(kMaskLevel);
    // The low end of a range does this for integers.
    if (!level || softmax.getInput().getDefiningOp<DequantizeOp>())
      return;
    Emitter before(softmax);
    softmax->setOperand(0, looseMax(softmax.getInput(), *level));
  });
}

void shrinkMasks(mlir::Operation *root, const Calibration &calibration, DType dtype) {
  Masks masks(calibration, dtype);
  root->walk([&](mlir::Operation *op) {
    for (mlir::OpOperand &use : op->getOpOperands())
      masks.shrink(use);
  });
}

} // namespace lathe::quant
