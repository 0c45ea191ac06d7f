#include "quantize/Calibrate.h"

#include "ir/Ops.h"
#include "run/Interpreter.h"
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
  for (; !values.empty(); values = values.drop_front(channels)) {
    MutableArrayRef<float> row = values.take_front(channels);
    for (float floor = *llvm::max_element(row) - kLogOfNothing; float &value : row)
      value = std::max(value, floor);
  }
}

bool feedsSaturation(Val x) {
  if (!x.hasOneUse())
    return false;
  if (auto unary = dyn_cast<UnaryOp>(*x.user_begin()))
    return unary.getFunction() == Unary::Tanh || unary.getFunction() == Unary::Sigmoid;
  auto softmax = dyn_cast<SoftmaxOp>(*x.user_begin());
  return softmax && !softmax.getLogarithm() && softmax.getAxis() == x.rank() - 1;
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

} // namespace

const Statistics &Calibration::of(mlir::Value value) const {
  auto found = seen.find(value);
  return found == seen.end() ? fallback : found->second;
}

Calibration calibrate(Function function, Samples &samples, Detail detail) {
  Calibration calibration;
  Interpreter interpreter(function->getParentOfType<mlir::ModuleOp>());
  interpreter.observer = [&](mlir::Value value, const Tensor &tensor) {
    if (tensor.dtype() != DType::F32)
      return;
    int64_t channels = tensor.rank() == 0 ? 1 : tensor.dim(-1);
    for (Val x : withLoopArguments(value)) {
      if (x.getDefiningOp<ConstantOp>())
        continue;
      Tensor dense = tensor.dense();
      if (detail == Detail::Saturated && feedsSaturation(x)) {
        dense = Tensor::of<float>(dense.values<float>());
        saturate(x, dense.values<float>(), channels);
      }
      calibration.seen[x].add(dense.values<float>(), channels);
      if (detail == Detail::Products && llvm::any_of(x.getUsers(), llvm::IsaPred<DenseOp>))
        calibration.seen[x].addProducts(dense.values<float>(), channels);
    }
  };
  for (int64_t index : range(samples.size())) {
    Tensors inputs = samples.at(index);
    for (auto [argument, input] : llvm::zip(function.getArguments(), inputs))
      interpreter.observer(argument, input);
    interpreter.call(function, inputs);
    showProgress("calibrating", index + 1, samples.size());
  }
  return calibration;
}

void showProgress(StringRef task, int64_t done, int64_t total) {
  constexpr int64_t kWidth = 30;
  if (!llvm::errs().is_displayed())
    return;
  llvm::errs() << "\r\033[K";
  if (done < total)
    llvm::errs() << format("{0} [{1,-30}] {2}/{3}", task, std::string(kWidth * done / total, '#'),
                           done, total);
}

} // namespace lathe::quant
