#include "quantize/calibrate/Calibrate.h"

#include "ir/analysis/Match.h"
#include "ir/dialect/Ops.h"
#include "quantize/calibrate/Progress.h"
#include "quantize/calibrate/Runner.h"
#include "quantize/condition/Condition.h"
#include "quantize/condition/Rotation.h"
#include "quantize/weights/Channels.h"
#include "run/PackedLayer.h"
#include "tensor/kernels/Loops.h"
#include "llvm/ADT/SetVector.h"

namespace lathe::quant {
namespace {

/// e^-11 is half a step of a 16-bit probability.
constexpr float kLogOfNothing = 11;

/// Clips `values` to where the only reader of `x` still gives different results.
void saturate(Val x, MutableArrayRef<float> values, int64_t channels) {
  mlir::Operation *reader = *x.user_begin();
  if (auto unary = dyn_cast<UnaryOp>(reader)) {
    float reach = unary.getFunction() == Unary::Tanh ? kLogOfNothing / 2 : kLogOfNothing;
    for (float &value : values)
      value = std::clamp(value, -reach, reach);
    return;
  }
  float level = maskLevelOf(reader).value_or(-INFINITY);
  for (; !values.empty(); values = values.drop_front(channels)) {
    MutableArrayRef<float> row = values.take_front(channels);
    for (float floor = std::max(*llvm::max_element(row) - kLogOfNothing, level); float &value : row)
      value = std::max(value, floor);
  }
}

bool feedsSaturation(Val x) {
  // The last value of a loop's argument is its result, which has other readers.
  if (!x.hasOneUse() || (!x.getDefiningOp() && isa<WhileOp>(x.getParentBlock()->getParentOp())))
    return false;
  auto softmax = dyn_cast<SoftmaxOp>(*x.user_begin());
  return softmax ? !softmax.getLogarithm() && softmax.getAxis() == x.rank() - 1
                 : computes(*x.user_begin(), {Unary::Tanh, Unary::Sigmoid});
}

/// For the result of a layer or of arithmetic that only a clamp reads, that clamp's, which is all
/// that matters of it.
mlir::Value clampedFrom(mlir::Value x) {
  bool isHidden =
      x.hasOneUse() && isa<ClampOp>(*x.user_begin()) &&
      llvm::isa_and_present<ConvOp, ConvTransposeOp, DenseOp, BinaryOp>(x.getDefiningOp()) &&
      x.getParentBlock() == x.user_begin()->getBlock();
  return isHidden ? x.user_begin()->getResult(0) : mlir::Value();
}

/// `value` and the arguments of loops that it becomes, which the interpreter does not report.
llvm::SmallSetVector<mlir::Value, 4> withLoopArguments(mlir::Value value) {
  llvm::SmallSetVector<mlir::Value, 4> all;
  all.insert(value);
  for (size_t next = 0; next < all.size(); ++next)
    for (mlir::OpOperand &use : all[next].getUses()) {
      mlir::Operation *user = use.getOwner();
      auto loop = dyn_cast<WhileOp>(isa<YieldOp>(user) ? user->getParentOp() : user);
      if (loop && user->getParentRegion() != &loop.getCondition())
        for (mlir::Region &region : loop->getRegions())
          all.insert(region.getArgument(use.getOperandNumber()));
    }
  return all;
}

bool feedsLayer(Val x) {
  return llvm::any_of(x.getUsers(), llvm::IsaPred<ConvOp, ConvTransposeOp, DenseOp>);
}

bool feedsDense(Val x) { return llvm::any_of(x.getUsers(), llvm::IsaPred<DenseOp>); }

/// The scores of a softmax, or the zeros and ones that a constant mask is multiplied by.
bool mayShowMask(Val x) {
  return llvm::any_of(x.getUsers(), [](mlir::Operation *reader) {
    auto isGiven = [](Val y) { return !y.getDefiningOp() || y.getDefiningOp<ConstantOp>(); };
    return isa<SoftmaxOp>(reader) ||
           (computes(reader, Binary::Mul) && llvm::any_of(reader->getOperands(), isGiven));
  });
}

/// Each place of such a result is made with all of the weights.
bool provesWeightsFinite(mlir::Operation *op, const Tensor &result) {
  return llvm::isa_and_present<ConvOp, DenseOp>(op) && result.size() > 0 &&
         std::isfinite(peakOf(result.dense().values<float>().take_front(result.dim(-1))));
}

void record(mlir::Value value, const Tensor &tensor, Detail detail, Calibration &calibration) {
  if (tensor.dtype() != DType::F32)
    return;
  if (provesWeightsFinite(value.getDefiningOp(), tensor))
    calibration.finite.insert(value.getDefiningOp());
  int64_t channels = tensor.rank() == 0 ? 1 : tensor.dim(-1);
  for (Val x : withLoopArguments(value)) {
    bool isInput = detail == Detail::Inputs && !x.getDefiningOp();
    if (x.getDefiningOp<ConstantOp>() || (detail >= Detail::Inputs && !isInput && !feedsLayer(x)))
      continue;
    if (detail == Detail::Saturated && clampedFrom(x))
      continue;
    Tensor dense = tensor.dense();
    if (detail == Detail::Saturated && feedsSaturation(x)) {
      dense = Tensor::of<float>(dense.values<float>());
      saturate(x, dense.values<float>(), channels);
    }
    Statistics &seen = calibration.seen[x];
    ArrayRef<float> values = dense.values<float>();
    if (detail != Detail::Saturated || feedsDense(x))
      seen.addChannels(values, channels);
    else if (feedsLayer(x))
      seen.addSomeChannels(values, channels);
    if (detail == Detail::Saturated)
      seen.addRoughly(values);
    else if (detail == Detail::Values && mayShowMask(x))
      seen.count(values);
    if (detail == Detail::Products && feedsDense(x))
      seen.moments.add(values, channels);
    else if (detail != Detail::Values && feedsDense(x) && mayRotate(channels))
      seen.keepExamples(values, channels);
  }
}

/// Each value takes its parts in order, so the sums do not depend on how samples made up waves.
void merge(Calibration &whole, MutableArrayRef<Calibration> parts) {
  constexpr int64_t kCostOfMerging = 4096;
  llvm::SetVector<mlir::Value> values;
  for (const Calibration &part : parts)
    values.insert_range(llvm::make_first_range(part.seen));
  for (mlir::Value value : values)
    whole.seen.try_emplace(value);
  parallelRanges(std::ssize(values), kCostOfMerging, [&](int64_t begin, int64_t end) {
    for (mlir::Value value : values.getArrayRef().slice(begin, end - begin))
      for (const Calibration &part : parts)
        if (auto found = part.seen.find(value); found != part.seen.end())
          whole.seen.find(value)->second.merge(found->second);
  });
  for (Calibration &part : parts) {
    part.seen.clear();
    whole.finite.insert_range(std::exchange(part.finite, {}));
  }
}

} // namespace

bool Calibration::hasOneScale(mlir::Operation *layer) const {
  return isa<DenseOp>(layer) ? perTensor != PerTensor::None : perTensor == PerTensor::All;
}

Rounding &Calibration::roundingOf(mlir::Operation *layer) const {
  constexpr int64_t kMostInMemory = 16 << 20, kMostInFiles = 1 << 30, kLeastFile = 256 << 10;
  auto [entry, isNew] = roundings.try_emplace(layer);
  if (isNew && layer->hasTrait<HasWeights>()) {
    Val weights = layer->getOperand(1);
    int64_t bytes = elementCount(weights.shape());
    if (bytes >= kLeastFile && weights.hasOneUse() && keptInFiles + bytes <= kMostInFiles) {
      entry->second.keeps = Keeps::File;
      keptInFiles += bytes;
    } else if (keptInMemory + bytes <= kMostInMemory) {
      entry->second.keeps = Keeps::Memory;
      keptInMemory += bytes;
    }
  }
  return entry->second;
}

const Statistics &Calibration::of(mlir::Value value) const {
  auto found = seen.find(value);
  if (found != seen.end())
    return found->second;
  mlir::Value clamped = clampedFrom(value);
  return clamped ? of(clamped) : fallback;
}

Grid Calibration::gridFor(mlir::Value value, DType dtype, const Demands &demands) const {
  for (const auto &[asked, grid] : grids[value])
    if (asked == demands && grid.dtype == dtype)
      return grid;
  return grids[value].emplace_back(demands, leastErrorGrid(of(value), dtype, demands)).second;
}

Calibration calibrate(mlir::ModuleOp program, Samples &samples, IntsRef indices, Detail detail,
                      Expected &expected, IntsRef withMeans, bool isRough) {
  Calibration whole;
  for (int64_t index : hasState(program) ? IntsRef() : withMeans)
    whole.means.try_emplace(index);
  // Products are too large to have a copy for each sample, and use all cores themselves.
  bool isSerial = detail == Detail::Products;
  std::vector<Calibration> parts(coreCount());
  Progress progress("calibrating", std::ssize(indices));
  Runner{samples,
         [&](int64_t index) { return samples.at(index); },
         [&](int64_t index, const Tensors &outputs) {
           if (expected.contains(index))
             expected[index] = outputs;
           progress.advance();
         },
         [&](Run run, mlir::Value value, const Tensor &tensor) {
           record(value, tensor, detail, isSerial ? whole : parts[run.place]);
           if (auto means = whole.means.find(run.index); means != whole.means.end())
             means->second.observe(value, tensor);
         },
         isSerial,
         [&] { merge(whole, parts); },
         isRough}
      .run(program, indices);
  // A zero that has come out just below zero has no root.
  auto hasRange = [](const auto &entry) { return entry.second.hasRange(); };
  auto findRough = [](mlir::Operation *op) {
    return hasRoughKernel(op) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  if (isRough && !llvm::all_of(whole.seen, hasRange) && program.walk(findRough).wasInterrupted())
    return calibrate(program, samples, indices, detail, expected, withMeans);
  return whole;
}

} // namespace lathe::quant
