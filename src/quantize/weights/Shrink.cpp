#include "quantize/weights/Shrink.h"

#include "ir/build/Emitter.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "quantize/activations/Roles.h"
#include "quantize/calibrate/Progress.h"
#include "quantize/condition/Balance.h"
#include "quantize/condition/Rotation.h"
#include "quantize/weights/Channels.h"
#include "quantize/weights/Fit.h"
#include "quantize/weights/FourBits.h"
#include "quantize/weights/Weights.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/xxhash.h"

namespace lathe::quant {
namespace {

/// Up to this many elements save little more than their scales and operators take.
constexpr int64_t kLeastWeights = 1024;
static_assert(kRotatedGroup * kRotatedGroup <= kLeastWeights);
/// The peaks of the tensors that float16 holds. The scales of blocks are float16 too.
constexpr float kLeastNormalHalf = 0x1p-14F, kLargestHalf = 65504;
/// With a peak below this, much of a tensor is subnormal there, so a layer is better scaled up.
constexpr float kTinyPeak = 0x1p-10F;

Replacement lift(mlir::Operation *op) {
  if (!op->hasTrait<HasWeights>())
    return {};
  Vals operands(op->getOperands());
  Tensor weights = operands[1].constant();
  // One channel rules out most layers.
  if (!weights || weights.dtype() != DType::F32 || weights.size() <= kLeastWeights ||
      peakOf(weights.slice(0, 0, 1)) >= kTinyPeak)
    return {};
  float peak = peakOf(weights);
  if (peak >= kTinyPeak || !std::isnormal(peak))
    return {};
  double gain = std::ldexp(1.0, -std::ilogb(peak));
  Val y = reemit(op, {operands[0], operands[1] * gain}).front() * (1 / gain);
  // The bias stays as it is, since it may be of any size.
  return operands.size() > 2 ? y + operands[2] : y;
}

bool isWorthShrinking(Val weights) {
  Tensor tensor = weights.dtype() == DType::F32 ? weightsOf(weights) : Tensor();
  return tensor && tensor.size() > kLeastWeights && !weights.getDefiningOp<DequantizeOp>();
}

bool fitsSmallerType(Val weights, Mode mode) {
  float peak = peakOf(weightsOf(weights));
  if (mode == Mode::Float16 || mode == Mode::Weights4)
    return peak == 0 || (peak >= kLeastNormalHalf && peak <= kLargestHalf);
  return std::isfinite(peak);
}

template <typename T> uint64_t hashOf(ArrayRef<T> values) {
  return llvm::xxh3_64bits(
      ArrayRef(reinterpret_cast<const uint8_t *>(values.data()), values.size() * sizeof(T)));
}

/// Tied weights often arrive as two constants, one of them transposed, so only their elements tell.
uint64_t digestOf(const Tensor &matrix) {
  std::vector<uint64_t> rows(matrix.dim(0));
  forEachChannel(matrix, [&](int64_t row, ArrayRef<float> real) { rows[row] = hashOf(real); });
  return hashOf<uint64_t>(rows);
}

void shrinkAlone(mlir::Operation *op, ArrayRef<double> means, Mode mode, bool hasOneScale = false,
                 Rounding *known = nullptr) {
  Emitter before(op);
  if (isa<ConstantOp>(op))
    halveConstant(op);
  else if (mode == Mode::Weights4 && takesBlocks(op))
    quantizeInBlocks(op);
  else if (isa<GatherOp>(op))
    quantizeTable(op);
  else
    quantizeLayer(op, means, std::nullopt, hasOneScale, known);
}

} // namespace

void liftTinyWeights(mlir::ModuleOp program) { rewrite(program, lift); }

bool mayShrink(mlir::Operation *op) {
  if (auto lookup = dyn_cast<GatherOp>(op))
    return lookup.getAxis() == 0 && Val(lookup.getInput()).rank() > 1 &&
           isWorthShrinking(lookup.getInput());
  return isLayer(op) && isWorthShrinking(op->getOperand(1));
}

bool hasShrinkableWeights(mlir::Operation *op, Mode mode) {
  if (mode == Mode::Float16)
    return isa<ConstantOp>(op) && isWorthShrinking(op->getResult(0)) &&
           fitsSmallerType(op->getResult(0), mode);
  return mayShrink(op) && fitsSmallerType(weightsOperand(op).get(), mode);
}

llvm::DenseSet<mlir::Operation *> findSharers(ArrayRef<mlir::Operation *> ops) {
  llvm::DenseSet<mlir::Operation *> sharers;
  std::map<uint64_t, mlir::Operation *> byFirstRow;
  for (mlir::Operation *op : llvm::make_filter_range(ops, mayShrink)) {
    uint64_t row = digestOf(weightsOf(weightsOperand(op).get()).slice(0, 0, 1));
    if (auto [first, isNew] = byFirstRow.emplace(row, op); !isNew)
      sharers.insert_range(std::array{first->second, op});
  }
  return sharers;
}

void shrinkWeights(ArrayRef<mlir::Operation *> chosen, const mlir::IRMapping &copies,
                   const Calibration &calibration, Mode mode) {
  llvm::DenseMap<mlir::Operation *, Moments> assumed;
  for (mlir::Operation *op : chosen)
    if (isa<DenseOp>(op) && calibration.of(op->getOperand(0)).moments.rows() == 0)
      if (std::optional<Moments> moments = assumeUnevenInput(op->getOperand(0)))
        assumed[op] = std::move(*moments);
  auto inputOf = [&](mlir::Operation *op) -> const Moments * {
    if (!isa<DenseOp>(op) || calibration.hasOneScale(op) ||
        (mode != Mode::Weights4 && trainedScales(op->getOperand(1))))
      return nullptr;
    const Moments &moments =
        assumed.contains(op) ? assumed.at(op) : calibration.of(op->getOperand(0)).moments;
    return moments.isKnown() ? &moments : nullptr;
  };
  auto modeOf = [&](mlir::Operation *op) {
    return calibration.eightBits.contains(op) ? Mode::Dynamic : mode;
  };
  bool fitsAny = llvm::any_of(chosen, inputOf);
  if (mode == Mode::Dynamic && !fitsAny)
    roundAhead(chosen, calibration);
  llvm::MapVector<uint64_t, std::vector<mlir::Operation *>> matrices;
  for (mlir::Operation *op : chosen) {
    mlir::Operation *copy = copies.lookup(op);
    if (inputOf(op) || (fitsAny && isa<GatherOp>(op) && Val(op->getOperand(0)).rank() == 2))
      matrices[digestOf(weightsOf(weightsOperand(op).get()))].push_back(op);
    else if (isa<ConstantOp>(op))
      shrinkAlone(copy, {}, mode);
    else
      shrinkAlone(copy, calibration.of(op->getOperand(0)).means(), modeOf(op),
                  calibration.hasOneScale(op), &calibration.roundingOf(op));
  }
  if (!fitsAny)
    return;
  // Later rounds belong to a search, which has a bar of its own.
  Progress progress("rounding weights", calibration.fitted.empty() ? std::ssize(matrices) : 0);
  for (auto &[digest, ops] : matrices) {
    SmallVector<MatrixReader> readers;
    for (mlir::Operation *op : ops)
      readers.push_back({copies.lookup(op), inputOf(op)});
    // A matrix is stored once, as wide as any of its readers has it.
    Mode own =
        llvm::all_of(ops, [&](auto *op) { return modeOf(op) == mode; }) ? mode : Mode::Dynamic;
    std::shared_ptr<const FittedMatrix> &matrix = calibration.fitted[{ops, own}];
    if (!matrix && llvm::any_of(ops, inputOf))
      matrix = fitMatrix(readers, own);
    for (const MatrixReader &reader : readers)
      matrix ? replaceReader(reader, *matrix) : shrinkAlone(reader.op, {}, own);
    progress.advance();
  }
}

} // namespace lathe::quant
