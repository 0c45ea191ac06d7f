// A tensor that would overflow float16 is computed divided by a power of two, which changes no
// digit in float32. The factor is carried through the ops that commute with it, until a norm or a
// quotient cancels it or the values are small again.
#include "formats/tflite/devices/gpu/Routes.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/legalize/Decisions.h"
#include "quantize/calibrate/Runner.h"
#include "support/Names.h"

namespace lathe::tflite::writer::gpu {
namespace {

using Peaks = llvm::DenseMap<mlir::Value, double>;

/// Other inputs may give four times as much as the samples.
constexpr double kRoom = 1 << 14;

/// A score this low is masked, and may as well be -inf.
double peakOf(Val x, const Tensor &values) {
  bool mayBeMask = reaches(x, llvm::IsaPred<SoftmaxOp>);
  double peak = 0;
  for (float value : values.toVector<float>())
    if (std::isfinite(value) && !(mayBeMask && value < -1e6))
      peak = std::max<double>(peak, std::abs(value));
  return peak;
}

Peaks measure(mlir::ModuleOp program, const quant::Options &options) {
  Peaks peaks;
  quant::Samples samples(program, options);
  auto inputsOf = [&](int64_t index) { return samples.at(index); };
  auto finish = [](int64_t, const Tensors &) {};
  auto observe = [&](quant::Run, Val x, const Tensor &values) {
    if (x.dtype() == DType::F32 && !x.constant())
      peaks[x] = std::max(peaks.lookup(x), peakOf(x, values));
  };
  quant::Runner{samples, inputsOf, finish, observe, /*isSerial=*/true}.run(program,
                                                                           range(samples.size()));
  return peaks;
}

/// In steps that float16 can hold.
Val timesPowerOfTwo(Val x, int exponent) {
  for (int step = 0; exponent != 0; exponent -= step) {
    step = std::clamp(exponent, -14, 14);
    x = x * std::ldexp(1.0, step);
  }
  return x;
}

/// Whether it gives the same for an infinity as for a large number.
bool saturates(mlir::Operation *op) {
  auto bounds = dyn_cast<ClampOp>(op);
  return computes(op, {Unary::Tanh, Unary::Sigmoid, Unary::Erf, Unary::Sign}) ||
         (bounds && std::max(-bounds.getMin(), bounds.getMax()) <= kLargestHalf);
}

class Rescaler {
public:
  explicit Rescaler(Peaks peaks) : peaks(std::move(peaks)) {}

  void run(Function function) {
    for (mlir::Operation &op : llvm::make_early_inc_range(function.front().without_terminator())) {
      if (op.getNumResults() != 1 || !isa<Computation>(op))
        continue;
      Val y = op.getResult(0);
      if (needOf(y) == 0 && llvm::none_of(op.getOperands(), [&](Val x) { return exponentOf(x); }))
        continue;
      Emitter before(&op);
      if (Scaled made = rescaled(&op); made.value) {
        int exponent = needOf(y);
        Val stored = timesPowerOfTwo(made.value, made.exponent - exponent);
        Val real = timesPowerOfTwo(stored, exponent);
        peaks[real] = peaks.lookup(y);
        scaled[real] = {stored, exponent};
        y.replaceAllUsesWith(real);
      }
    }
  }

  void requireFits(mlir::ModuleOp program) const {
    program.walk([&](mlir::Operation *op) {
      for (Val x : op->getOperands())
        LATHE_REQUIRE(peaks.lookup(x) <= kLargestHalf || saturates(op),
                      "{0} reaches {1:e1} on the samples, and the GPU's float16 ends at 65504\n"
                      "note: leave out --calibration, and have the accelerator compute in float32",
                      quoted(sourceName(x.getLoc())), peaks.lookup(x));
    });
  }

private:
  /// Stands for `value` times 2 ^ `exponent`.
  struct Scaled {
    Val value;
    int exponent = 0;
  };

  int exponentOf(Val x) const { return scaled.lookup(x).exponent; }
  int needOf(Val x) const {
    double peak = peaks.lookup(x);
    return peak > kRoom ? static_cast<int>(std::ceil(std::log2(peak / kRoom))) : 0;
  }

  /// `x` divided by 2 ^ `exponent`.
  Val at(Val x, int exponent) const {
    if (x.dtype() != DType::F32)
      return x;
    Scaled own = scaled.lookup_or(x, Scaled{x});
    return timesPowerOfTwo(own.value, own.exponent - exponent);
  }

  /// `op` on operands that all have one factor, which its result has to the power `degree`.
  Scaled withOneFactor(mlir::Operation *op, int degree) {
    int exponent = degree == 0 ? 0 : llvm::divideCeil(needOf(op->getResult(0)), degree);
    for (Val x : op->getOperands())
      exponent = std::max(exponent, exponentOf(x));
    Vals operands(op->getOperands());
    for (Val &x : operands)
      x = at(x, exponent);
    return {reemit(op, operands)[0], exponent * degree};
  }

  /// The larger operand is divided further if the result needs it. Weights would underflow.
  Scaled product(mlir::Operation *op) {
    Vals operands(op->getOperands());
    int exponents[] = {exponentOf(operands[0]), exponentOf(operands[1])};
    bool isLhs =
        !operands[0].constant() &&
        (op->hasTrait<HasWeights>() || peaks.lookup(operands[0]) >= peaks.lookup(operands[1]));
    int total = std::max(exponents[0] + exponents[1], needOf(op->getResult(0)));
    exponents[!isLhs] = total - exponents[isLhs];
    for (auto [position, x] : llvm::enumerate(operands))
      x = at(x, position < 2 ? exponents[position] : total);
    return {reemit(op, operands)[0], total};
  }

  /// A null value if `op` needs its operands as they are.
  Scaled rescaled(mlir::Operation *op) {
    using enum Binary;
    Val x = op->getOperand(0);
    int exponent = exponentOf(x);
    if (op->hasTrait<SumsProducts>() || computes(op, Mul))
      return product(op);
    if (computes(op, Div)) {
      int below = exponentOf(op->getOperand(1));
      int total = std::max(exponent - below, needOf(op->getResult(0)));
      return {at(x, total + below) / at(op->getOperand(1), below), total};
    }
    if (op->hasTrait<MovesElements>() || isa<SelectOp, PadOp, ResizeOp>(op) ||
        (isa<ReduceOp, ScanOp, PoolOp>(op) && combinerOf(op) != Combiner::Prod) ||
        computes(op, {Add, Sub, Min, Max, LooseMin, LooseMax}) ||
        computes(op, {Unary::Neg, Unary::Abs}))
      return withOneFactor(op, 1);
    if (computes(op, Unary::Square) || computes(op, SquaredDifference))
      return withOneFactor(op, 2);
    if (isa<ArgReduceOp>(op) ||
        computes(op, {Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual}))
      return withOneFactor(op, 0);
    if (computes(op, Prelu))
      return {prelu(at(x, exponent), op->getOperand(1)), exponent};
    if (int half = (exponent + 1) / 2; computes(op, {Unary::Sqrt, Unary::Rsqrt}))
      return {reemit(op, at(x, 2 * half))[0], computes(op, Unary::Sqrt) ? half : -half};
    // Far from zero, these are ReLU.
    if (computes(op, {Unary::Gelu, Unary::GeluTanh, Unary::Swish, Unary::HardSwish, Unary::Elu,
                      Unary::Softplus})) {
      Val near = clamp(at(x, 0), -64, 64);
      return {relu(at(x, exponent)) + at(reemit(op, near)[0] - relu(near), exponent), exponent};
    }
    double unit = std::ldexp(1.0, -exponent);
    return llvm::TypeSwitch<mlir::Operation *, Scaled>(op)
        .Case([&](ClampOp op) {
          return saturates(op)
                     ? Scaled()
                     : Scaled{clamp(at(x, exponent), op.getMin() * unit, op.getMax() * unit),
                              exponent};
        })
        .Case([&](NormOp op) {
          return Scaled{
              norm(at(x, exponent), op.getAxes(), op.getEpsilon() * unit * unit, op.getCentered())};
        })
        .Case([&](SoftmaxOp op) {
          Val scores = at(x, exponent);
          scores = scores - reduce(Combiner::Max, scores, op.getAxis(), true);
          return Scaled{reemit(op, timesPowerOfTwo(scores, exponent))[0]};
        })
        .Default(Scaled());
  }

  Peaks peaks;
  llvm::DenseMap<mlir::Value, Scaled> scaled;
};

} // namespace

void rescaleForHalf(mlir::ModuleOp program, const quant::Options &samples) {
  Rescaler rescaler(measure(program, samples));
  for (Function function : program.getOps<Function>())
    rescaler.run(function);
  eraseDeadOps(program);
  rescaler.requireFits(program);
}

} // namespace lathe::tflite::writer::gpu
