#include "formats/onnx/write/Routes.h"
#include "ir/analysis/Match.h"
#include "passes/legalize/Decisions.h"
#include "passes/legalize/types/Float64Formulas.h"

namespace lathe::onnx::writer {
namespace {

constexpr DType kIntegers[] = {I8, U8, I16, U16, I32, U32, I64, U64},
                kWideIntegers[] = {I32, U32, I64, U64}, kWords[] = {U32, U64}, kFlags[] = {Bool},
                kChosen[] = {U8, I32, U32, I64, F32, F64};

template <typename Function> struct Kernel {
  Function function;
  StringRef name;
  Types types;
  int64_t since = 0;
};

constexpr Kernel<Unary> kUnaries[] = {
    {Unary::Abs, "Abs", kNumbers},
    {Unary::Neg, "Neg", kSignedNumbers},
    {Unary::Sign, "Sign", kNumbers},
    {Unary::Sqrt, "Sqrt", kReals},
    {Unary::Exp, "Exp", kReals},
    {Unary::Log, "Log", kReals},
    {Unary::Sin, "Sin", kReals},
    {Unary::Cos, "Cos", kReals},
    {Unary::Tan, "Tan", kSingle},
    {Unary::Asin, "Asin", kSingle},
    {Unary::Acos, "Acos", kSingle},
    {Unary::Atan, "Atan", kSingle},
    {Unary::Sinh, "Sinh", kSingle},
    {Unary::Cosh, "Cosh", kSingle},
    {Unary::Tanh, "Tanh", kReals},
    {Unary::Asinh, "Asinh", kSingle},
    {Unary::Acosh, "Acosh", kSingle},
    {Unary::Atanh, "Atanh", kSingle},
    {Unary::Erf, "Erf", kSingle},
    {Unary::Sigmoid, "Sigmoid", kSingle},
    {Unary::Softplus, "Softplus", kSingle},
    {Unary::Elu, "Elu", kSingle},
    {Unary::Gelu, "Gelu", kSingle, 20},
    {Unary::GeluTanh, "Gelu", kSingle, 20},
    {Unary::HardSwish, "HardSwish", kSingle, 14},
    {Unary::Floor, "Floor", kReals},
    {Unary::Ceil, "Ceil", kReals},
    {Unary::Round, "Round", kReals},
    {Unary::IsNan, "IsNaN", kReals},
    {Unary::IsInf, "IsInf", kReals},
    {Unary::Not, "Not", kFlags},
};

constexpr Kernel<Binary> kBinaries[] = {
    {Binary::Add, "Add", kNumbers},
    {Binary::Sub, "Sub", kNumbers},
    {Binary::Mul, "Mul", kNumbers},
    {Binary::Div, "Div", kNumbers},
    {Binary::Rem, "Mod", kReals},
    {Binary::FloorMod, "Mod", kWideIntegers},
    {Binary::Pow, "Pow", kReals},
    {Binary::Min, "Min", kNumbers},
    {Binary::Max, "Max", kNumbers},
    {Binary::LooseMin, "Min", kNumbers},
    {Binary::LooseMax, "Max", kNumbers},
    {Binary::Prelu, "PRelu", kSingle},
    {Binary::And, "And", kFlags},
    {Binary::Or, "Or", kFlags},
    {Binary::Xor, "Xor", kFlags},
    {Binary::And, "BitwiseAnd", kIntegers, 18},
    {Binary::Or, "BitwiseOr", kIntegers, 18},
    {Binary::Xor, "BitwiseXor", kIntegers, 18},
    {Binary::ShiftLeft, "BitShift", kWords},
    {Binary::ShiftRight, "BitShift", kWords},
    {Binary::Equal, "Equal", kNumbers},
    {Binary::Less, "Less", kNumbers},
    {Binary::LessEqual, "LessOrEqual", kNumbers},
    {Binary::Greater, "Greater", kNumbers},
    {Binary::GreaterEqual, "GreaterOrEqual", kNumbers},
};

/// The last row of the op's function, unless an earlier one has its type. Null if it has none.
template <typename Table, typename Op> auto *kernelOf(const Table &table, Op op) {
  decltype(&table[0]) found = nullptr;
  for (const auto &row : table)
    if (row.function == op.getFunction() &&
        !(found && llvm::is_contained(found->types, Val(op->getOperand(0)).dtype())))
      found = &row;
  return found;
}

/// Nothing if the op's kernel takes it. Formulas for 16-bit floats are computed in float32.
template <typename Table, typename Op>
std::optional<Verdict> withoutKernel(const Table &table, Op op, int64_t opset) {
  DType dtype = Val(op->getOperand(0)).dtype();
  if (isFloat(dtype) && bitWidth(dtype) == 16)
    return Verdict::computeAs(dtype, F32);
  auto *kernel = kernelOf(table, op);
  if (kernel && kernel->since > opset)
    return isFloat(dtype) ? Verdict::decompose()
                          : Verdict::refuse(format("it needs --opset {0} or more", kernel->since));
  return kernel ? retyped(dtype, kernel->types) : Verdict::decompose();
}

/// Whether `op` may make much of a small operand, or of a sum of them.
bool magnifies(mlir::Operation *op) {
  if (isa<ReduceOp>(op))
    return reaches(op->getResult(0),
                   [](mlir::Operation *next) { return !isa<ReduceOp>(next) && magnifies(next); });
  return computes(op, {Unary::Log, Unary::Sqrt, Unary::Rsqrt}) ||
         (computes(op, {Binary::Div, Binary::Pow}) && !Val(op->getOperand(1)).constant());
}

/// The kernel of a sigmoid is off by 1e-7 however small the result, which only a gate can bear.
bool isGate(Val y) {
  return llvm::all_of(readersOf(y), [](mlir::Operation *reader) {
    if (isa<SliceOp>(reader))
      return isGate(reader->getResult(0));
    return computes(reader, {Binary::Mul, Binary::Add, Binary::Sub}) || isa<QuantizeOp>(reader) ||
           reader->hasTrait<SumsProducts>();
  });
}

/// One step of Newton's method triples the digits of the float32 kernel.
Val atanInFloat64(Val x) {
  x = clamp(x, -1e100, 1e100);
  Val near = cast(atan(cast(x, F32)), F64), c = cos(near), s = sin(near);
  return near + (x * c - s) / (c + x * s);
}

Verdict judgeUnary(UnaryOp op, Facts &facts) {
  Val x = op.getInput();
  Unary function = op.getFunction();
  if (isInteger(x.dtype()) && function == Unary::Not)
    return Verdict::replace(-1 - x);
  if (x.dtype() == F32 && function == Unary::Sigmoid &&
      (!isGate(op.getResult()) || reaches(op.getResult(), magnifies)))
    return Verdict::decompose();
  // So is that of an ELU, which layers and sums can bear too.
  auto needsDigits = [](mlir::Operation *reader) {
    return reader->hasTrait<mlir::OpTrait::IsTerminator>() || magnifies(reader);
  };
  if (x.dtype() == F32 && function == Unary::Elu && reaches(op.getResult(), needsDigits))
    return Verdict::decompose();
  // The runtime knows it again in this spelling.
  if (x.dtype() == F32 && function == Unary::Gelu && facts.opset < 20)
    return Verdict::replace(x * (erf(x / std::numbers::sqrt2) + 1) * 0.5);
  if (x.dtype() == F64 && function == Unary::Atan)
    return Verdict::replace(atanInFloat64(x));
  if (Val precise = x.dtype() == F64 ? float64Formula(function, x) : Val())
    return Verdict::replace(precise);
  return withoutKernel(kUnaries, op, facts.opset).value_or(Verdict::legal());
}

void writeUnary(Writer &w, UnaryOp op) {
  Setting byTanh = {"approximate", "tanh"};
  w.emit(op, kernelOf(kUnaries, op)->name, w[op.getInput()],
         op.getFunction() == Unary::GeluTanh ? Settings(byTanh) : Settings());
}

/// A divisor of 0 fails the kernel, and the processor traps on the least value over -1.
Verdict judgeDivision(Binary function, Val x, Val y, Ranges &ranges) {
  Range divisors = ranges.of(y);
  if (divisors.low > 0 || divisors.high < -1)
    return Verdict::legal();
  Val byZero = equal(y, 0), isUnsafe = isSigned(y.dtype()) ? byZero | equal(y, -1) : byZero;
  Val safe = guarded(binary(function, x, select(isUnsafe, 1, y)));
  return Verdict::replace(function == Binary::FloorMod
                              ? select(byZero, x, safe)
                              : select(isUnsafe, select(byZero, -1, 0 - x), safe));
}

/// The kernel takes only unsigned words, and ONNX does not say what a shift by their width gives.
Verdict judgeShift(Binary function, Val x, Val y, Ranges &ranges) {
  DType dtype = x.dtype(), twin = integerType(bitWidth(dtype), false);
  auto asUnsigned = [&](Val bits) {
    return cast(binary(function, cast(bits, twin), cast(y, twin)), dtype);
  };
  if (isSigned(dtype) && (function == Binary::ShiftLeft || ranges.of(x).low >= 0))
    return Verdict::replace(asUnsigned(x));
  if (isSigned(dtype)) {
    Val sign = -cast(less(x, 0), dtype), factor = sign * 2 + 1;
    return Verdict::replace(asUnsigned(x * factor + sign) * factor + sign);
  }
  if (std::optional<Verdict> wider = retyped(dtype, kWords))
    return *wider;
  if (ranges.of(y).high < static_cast<double>(bitWidth(dtype)))
    return Verdict::legal();
  return Verdict::replace(guarded(binary(function, x, min(y, bitWidth(dtype) - 1))) *
                          cast(less(y, bitWidth(dtype)), dtype));
}

Val powerBySquaring(Val x, int64_t exponent) {
  if (exponent == 1)
    return x;
  Val even = square(powerBySquaring(x, exponent / 2));
  return exponent % 2 ? even * x : even;
}

Val angleOf(Val y, Val x) {
  auto hasSignBit = [](Val v) { return less(v, 0) | less(1 / v, 0); };
  Val rise = abs(y), run = abs(x);
  Val acute = atan(select(equal(rise, run), cast(greater(rise, 0), x.dtype()), rise / run));
  Val angle = select(hasSignBit(x), std::numbers::pi - acute, acute);
  return select(hasSignBit(y), -angle, angle);
}

Verdict judgeBinary(BinaryOp op, Facts &facts) {
  using enum Binary;
  Val x = op.getLhs(), y = op.getRhs(), result = op.getResult();
  Binary function = op.getFunction();
  bool isWhole = isInteger(x.dtype()), keepsShape = x.dims() == result.dims();
  if (function == ShiftLeft || function == ShiftRight)
    return judgeShift(function, x, y, facts.ranges);
  // The runtime makes b / a of (1 / a) * b, whatever the type and the shape of the 1.
  if (function == Div && x.splat() == 1 && isWhole) {
    y = broadcast(y, (x + y).sizes());
    return Verdict::replace(select(equal(y, 0), -1, select(equal(abs(y), 1), y, 0)));
  }
  if (function == Div && x.splat() == 1 && y.dims() != result.dims())
    return Verdict::replace(broadcast(1 / y, (x + y).sizes()));
  if (function == Atan2 && bitWidth(x.dtype()) > 16)
    return Verdict::replace(angleOf(x, y));
  if (function == Prelu && (!keepsShape || x.dtype() == F64))
    return Verdict::replace(select(less(x, 0), x * y, x));
  if (double exponent = function == Pow && isWhole && keepsShape ? y.splat().value_or(0) : 0;
      exponent > 0 && exponent < 64)
    return Verdict::replace(powerBySquaring(x, static_cast<int64_t>(exponent)));
  if (function == FloorDiv && isWhole && facts.ranges.of(x).low >= 0 && facts.ranges.of(y).low > 0)
    return Verdict::replace(x / y);
  if (std::optional<Verdict> other = withoutKernel(kBinaries, op, facts.opset))
    return *other;
  return isWhole && (function == Div || function == FloorMod)
             ? judgeDivision(function, x, y, facts.ranges)
             : Verdict::legal();
}

/// A scale and a shift for each channel, on the way to a convolution.
bool writeBatchNorm(Writer &w, BinaryOp op) {
  Val x = op.getLhs(), y = op.getResult();
  Tensor scale = Val(op.getRhs()).constant();
  if (!computes(op, Binary::Mul) || !scale || x.dtype() != F32 || x.rank() != 4 ||
      x.dims() != y.dims() || scale.rank() < 3 || scale.size() != x.shape()[1] ||
      scale.dim(scale.rank() - 3) != scale.size() || !reaches(y, llvm::IsaPred<ConvOp>))
    return false;
  Tensor shift = takeFactor(w, y, Binary::Add, 1);
  if (!shift)
    return false;
  auto all = [&](double value) {
    return w.constant(Tensor::scalar(F32, value).broadcast(shift.shape()));
  };
  Ids inputs = {w[x], w.constant(scale.reshape(shift.shape())), w.constant(shift), all(0), all(1)};
  w.place(y, w.node("BatchNormalization", inputs, {{"epsilon", 0.0F}}));
  return true;
}

/// The runtime would merge such an Add with its norm, into a kernel that is slower than the two.
bool isSkipBeforeNorm(BinaryOp op) {
  Val y = op.getResult();
  return computes(op, Binary::Add) && y.dtype() == F32 && y.rank() == 3 && y.hasOneUse() &&
         isa<NormOp>(*y.user_begin());
}

void writeBinary(Writer &w, BinaryOp op) {
  Binary function = op.getFunction();
  if (writeBatchNorm(w, op))
    return;
  if (isSkipBeforeNorm(op))
    return w.emit(op, "Sum", w.all(op->getOperands()));
  if (std::optional<double> slope =
          function == Binary::Prelu ? Val(op.getRhs()).splat() : std::nullopt)
    return w.emit(op, "LeakyRelu", w[op.getLhs()], {{"alpha", static_cast<float>(*slope)}});
  if (function == Binary::Div && Val(op.getLhs()).splat() == 1)
    return w.emit(op, "Reciprocal", w[op.getRhs()]);
  SmallVector<Setting, 1> settings;
  if (function == Binary::Rem)
    settings.push_back({"fmod", 1});
  if (function == Binary::ShiftLeft || function == Binary::ShiftRight)
    settings.push_back({"direction", function == Binary::ShiftLeft ? "LEFT" : "RIGHT"});
  w.emit(op, kernelOf(kBinaries, op)->name, w.all(op->getOperands()), settings);
}

Verdict judgeSelect(SelectOp op, Facts &) {
  Val flag = op.getCondition();
  DType dtype = Val(op.getResult()).dtype();
  if (dtype == Bool)
    return Verdict::replace((flag & op.getWhenTrue()) | (~flag & op.getWhenFalse()));
  return dtype == U64 ? Verdict::computeAs(U64, I64)
                      : retyped(dtype, kChosen).value_or(Verdict::legal());
}

void writeSelect(Writer &w, SelectOp op) { w.emit(op, "Where", w.all(op->getOperands())); }

/// A bound that is left out would be the greatest finite number.
void writeClamp(Writer &w, ClampOp op) {
  Val x = op.getInput();
  if (op.getMin() == 0 && op.getMax() == kInfinity)
    return w.emit(op, "Relu", w[x]);
  w.emit(op, "Clip", {w[x], w.scalar(x.dtype(), op.getMin()), w.scalar(x.dtype(), op.getMax())});
}

} // namespace

void addElementwise(Routes &routes) {
  routes.add(writeUnary, {}, judgeUnary);
  routes.add(writeBinary, {}, judgeBinary);
  routes.add(writeSelect, {}, judgeSelect);
  routes.add(writeClamp, kReals);
}

} // namespace lathe::onnx::writer
