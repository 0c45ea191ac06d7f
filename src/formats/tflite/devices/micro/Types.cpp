// Micro can only compare int64, and has no arithmetic on uint8.
#include "formats/tflite/devices/micro/Routes.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/legalize/types/NarrowIntegers.h"
#include "passes/loops/ReplaceEach.h"

namespace lathe::tflite::writer::micro {
namespace {

using enum DType;

/// The least and the greatest value that matter.
using Bounds = std::optional<std::pair<int64_t, int64_t>>;

/// An int64 between the bounds is the lower one, plus the number of the others that it reaches.
Val counted(Val x, int64_t low, int64_t high) {
  constexpr int64_t kFewestAtOnce = 256, kMostParts = 32;
  int64_t atOnce = std::max<int64_t>(kFewestAtOnce, llvm::divideCeil(high - low, kMostParts));
  Val column = reshape(x, {elementCount(x.shape()), 1});
  Val sum = broadcast(scalarOf(I32, low), {column.size(0)});
  for (int64_t start = low + 1; start <= high; start += atOnce) {
    Val steps = intsConstant(range(start, std::min(start + atOnce, high + 1)), I64);
    sum = sum + reduce(Combiner::Sum, cast(greaterEqual(column, steps), I32), 1);
  }
  return reshape(sum, x.sizes());
}

/// Nothing unless `x` is only moved and shifted on its way to lookups. An index that the source
/// would reject may be taken to be in range.
Bounds boundsThatMatter(Val x) {
  constexpr size_t kMostValues = 1024;
  int64_t low = INT32_MAX, high = INT32_MIN;
  llvm::SetVector<std::pair<mlir::Value, int64_t>> shifted;
  shifted.insert({x, 0});
  for (size_t next = 0; next < shifted.size(); ++next) {
    auto [value, shift] = shifted[next];
    for (mlir::OpOperand &use : value.getUses()) {
      mlir::Operation *op = use.getOwner();
      std::optional<double> step =
          computes(op, Binary::Add) ? Val(op->getOperand(1)).splat() : std::nullopt;
      if (isa<GatherOp, GatherNdOp>(op) && use.getOperandNumber() == 1) {
        IntsRef sizes = Val(op->getOperand(0)).shape();
        auto lookup = dyn_cast<GatherOp>(op);
        low = std::min(low, -shift);
        for (int64_t size : lookup ? sizes.slice(lookup.getAxis(), 1)
                                   : sizes.take_front(Val(value).shape().back()))
          high = std::max(high, size - 1 - shift);
      } else if ((step || isa<ReshapeOp, TransposeOp, ConcatOp, SelectOp>(op) ||
                  (op->hasTrait<MovesElements>() && use.getOperandNumber() == 0)) &&
                 next < kMostValues) {
        shifted.insert({op->getResult(0), shift + std::lround(step.value_or(0))});
      } else {
        return std::nullopt;
      }
    }
  }
  constexpr int64_t kMostSteps = 1 << 20;
  return low <= high && high - low <= kMostSteps ? Bounds({low, high}) : std::nullopt;
}

Replacement countIndices(CastOp op) {
  Val x = op.getInput();
  Bounds bounds = x.dtype() == I64 && op.getTo() == I32 && x.isStatic()
                      ? boundsThatMatter(op.getResult())
                      : std::nullopt;
  return bounds ? counted(x, bounds->first, bounds->second) : Val();
}

constexpr int64_t kSignBit = 128;

Val signedLevels(Val unsignedLevels) { return cast(cast(unsignedLevels, I32) - kSignBit, I8); }

} // namespace

void narrowInt64(mlir::ModuleOp program) {
  narrowIntegers(program, /*allFit=*/false);
  mergeEqualOps(program);
  replaceEach(program, countIndices);
}

void signBytes(mlir::Operation *program) {
  SmallVector<mlir::Operation *> ops;
  program->walk([&](mlir::Operation *op) {
    if (isa<QuantizeOp, DequantizeOp>(op) && Val(op->getOperand(2)).dtype() == U8 &&
        quantizationOf(op))
      ops.push_back(op);
  });
  // The int8 that stands for each uint8.
  llvm::DenseMap<mlir::Value, Val> twins;
  for (mlir::Operation *op : ops) {
    Emitter before(op);
    Val x = op->getOperand(0), scale = op->getOperand(1), zero = signedLevels(op->getOperand(2));
    if (auto store = dyn_cast<QuantizeOp>(op)) {
      Val twin = quantize(x, scale, zero, store.getMin() - kSignBit, store.getMax() - kSignBit);
      twins[store.getResult()] = twin;
      op->setOperand(0, dequantize(twin, scale, zero));
      continue;
    }
    Val twin = x.constant() ? signedLevels(x) : twins.lookup(x);
    if (!twin)
      twin = quantize(dequantize(x, scale, op->getOperand(2)), scale, zero, INT8_MIN, INT8_MAX);
    op->getResult(0).replaceAllUsesWith(dequantize(twin, scale, zero));
  }
  eraseDeadOps(program);
}

} // namespace lathe::tflite::writer::micro
