// Micro can only compare int64, and has no arithmetic on uint8.
#include "formats/tflite/devices/micro/Routes.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/legalize/Ranges.h"
#include "passes/legalize/types/ComputeInFloat32.h"
#include "quantize/activations/Boundaries.h"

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

class Narrower {
public:
  /// Gives `op` int32 in place of the int64 that it takes, if it gives none itself.
  void visit(mlir::Operation *op) {
    if (auto lookup = dyn_cast<GatherOp>(op))
      takeIndices(op->getOpOperand(1), Val(lookup.getInput()).shape()[lookup.getAxis()]);
    if (isa<GatherNdOp>(op) && Val(op->getOperand(0)).rank() > 0)
      takeIndices(op->getOpOperand(1), *llvm::max_element(Val(op->getOperand(0)).shape()));
    if (isa<ScatterOp>(op))
      takeIndices(op->getOpOperand(2), std::nullopt);
    if (!takesLongs(op) || llvm::any_of(op->getResults(), isLong))
      return;
    bool keepsLowBits = isa<CastOp>(op) && isInteger(Val(op->getResult(0)).dtype()) &&
                        byteWidth(Val(op->getResult(0)).dtype()) <= 4;
    if (Replacement results = reemitted(op, !keepsLowBits, std::nullopt, 0))
      replacements.emplace_back(op, *results);
  }

  /// The ranges hold on to the ops, so these go last.
  void replaceAll() {
    for (auto &[op, results] : replacements)
      op->replaceAllUsesWith(results.values());
  }

private:
  static bool isLong(Val x) { return x.dtype() == I64; }
  static bool takesLongs(mlir::Operation *op) {
    return isa<Computation>(op) && llvm::any_of(op->getOperands(), isLong);
  }

  bool fits(Val x) {
    Range range = ranges.of(x);
    return range.low >= INT32_MIN && range.high <= INT32_MAX;
  }

  /// An index that the source would reject may be taken to be in range.
  void takeIndices(mlir::OpOperand &use, std::optional<int64_t> size) {
    Val x = use.get();
    if (isLong(x) && (size || fits(x)))
      if (Val narrow = lowBits(x, size ? Bounds({0, *size - 1}) : std::nullopt, 0))
        use.set(narrow);
  }

  Replacement reemitted(mlir::Operation *op, bool needsAllBits, Bounds bounds, int depth) {
    Vals operands(op->getOperands());
    for (Val &x : operands)
      if (isLong(x) && ((needsAllBits && !fits(x)) || !(x = lowBits(x, bounds, depth + 1))))
        return {};
    Emitter before(op);
    return reemit(op, operands);
  }

  /// The low half of `x`, or null. It need be right only where `x` lies within any `bounds`.
  Val lowBits(Val x, Bounds bounds, int depth) {
    constexpr int kDeepest = 256;
    std::pair key(x.getAsOpaquePointer(), bounds);
    if (!known.contains(key))
      known[key] = depth < kDeepest ? derive(x, bounds, depth) : Val();
    return known[key];
  }

  Val derive(Val x, Bounds bounds, int depth) {
    mlir::Operation *op = x.getDefiningOp();
    Emitter after(quant::firstAfter(x));
    if (x.constant())
      return cast(x, I32);
    if (auto conversion = x.getDefiningOp<CastOp>())
      return !isFloat(dataTypeOf(op)) || bounds || fits(x) ? cast(conversion.getInput(), I32)
                                                           : Val();
    if (!op || !takesLongs(op))
      return bounds && x.isStatic() ? counted(x, bounds->first, bounds->second) : Val();
    bool moves = onlyMovesElements(op);
    bool wraps = moves || computes(op, {Binary::Add, Binary::Sub, Binary::Mul}) ||
                 computes(op, Unary::Neg) || combinerOf(op) == Combiner::Sum;
    std::optional<double> shift =
        computes(op, Binary::Add) ? Val(op->getOperand(1)).splat() : std::nullopt;
    if (bounds && shift && std::abs(*shift) < INT32_MAX)
      bounds = {bounds->first - std::lround(*shift), bounds->second - std::lround(*shift)};
    else if (!moves)
      bounds.reset();
    if (isa<BitcastOp>(op) || computes(op, {Binary::ShiftLeft, Binary::ShiftRight}) ||
        computes(op, {Unary::PopCount, Unary::LeadingZeros}))
      return {};
    Replacement results = reemitted(op, !wraps, bounds, depth);
    return results ? (*results)[llvm::cast<mlir::OpResult>(x).getResultNumber()] : Val();
  }

  Ranges ranges;
  std::map<std::pair<void *, Bounds>, Val> known;
  std::vector<std::pair<mlir::Operation *, Vals>> replacements;
};

constexpr int64_t kSignBit = 128;

Val signedLevels(Val unsignedLevels) { return cast(cast(unsignedLevels, I32) - kSignBit, I8); }

} // namespace

void narrowInt64(mlir::ModuleOp program) {
  SmallVector<mlir::Operation *> ops;
  program.walk([&](Computation op) { ops.push_back(op); });
  Narrower narrower;
  for (mlir::Operation *op : ops)
    narrower.visit(op);
  narrower.replaceAll();
  eraseDeadOps(program);
  inferShapes(program);
}

void signBytes(mlir::ModuleOp program) {
  SmallVector<mlir::Operation *> ops;
  program.walk([&](mlir::Operation *op) {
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
