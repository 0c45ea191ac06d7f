#include "ir/ops/FunctionTable.h"
#include "ir/ops/Kernels.h"
#include "ir/ops/Scalars.h"
#include "tensor/kernels/Loops.h"
#include "tensor/kernels/TunedKernels.h"

namespace lathe {
namespace {

constexpr FunctionRow kDefinitions[] = {
#define LATHE_UNARY(Name, name, types, formula) {#name, types},
#include "ir/ops/Functions.def"
};

DType resultType(Unary function, DType dtype) {
  using enum Unary;
  if (llvm::is_contained({IsNan, IsInf, IsFinite}, function))
    return DType::Bool;
  return llvm::is_contained({Abs, Real, Imag}, function) ? partOf(dtype) : dtype;
}

/// The activations that models spend their time in.
TunedKernels::Function tunedFunction(Unary function) {
  using enum Unary;
  const TunedKernels &kernels = tunedKernels();
  return function == Sigmoid    ? kernels.sigmoid
         : function == Swish    ? kernels.swish
         : function == Gelu     ? kernels.gelu
         : function == GeluTanh ? kernels.geluTanh
                                : nullptr;
}

} // namespace

StringRef nameOf(Unary function) { return kDefinitions[static_cast<int>(function)].name; }

std::optional<Unary> unaryNamed(StringRef name) { return findFunction<Unary>(kDefinitions, name); }

bool isRounding(Unary function) {
  using enum Unary;
  return llvm::is_contained({Floor, Ceil, Round, RoundAway}, function);
}

Val unary(Unary function, Val x) { return emit<UnaryOp>(x, function); }

UnaryOp definedBy(mlir::Value value, Unary function) {
  auto op = value.getDefiningOp<UnaryOp>();
  return op && op.getFunction() == function ? op : nullptr;
}

Specs UnaryOp::infer(Shapes op) {
  Spec x = op.getInput();
  const FunctionRow &row = kDefinitions[static_cast<int>(op.getFunction())];
  LATHE_REQUIRE(classOf(x.dtype) & row.types, "{0} does not take {1}", row.name, nameOf(x.dtype));
  return Spec(resultType(op.getFunction(), x.dtype), x.shape);
}

Tensor evaluateUnary(Unary function, const Tensor &input) {
  if (auto tuned = input.dtype() == DType::F32 ? tunedFunction(function) : nullptr) {
    Tensor result = Tensor::empty(DType::F32, input.shape());
    forEachRow({result, input.dense()}, [tuned](ArrayRef<Row> rows, int64_t count) {
      tuned(rows[0].as<float>(), rows[1].as<float>(), count);
    });
    return result;
  }
  int bits = input.dtype() == DType::Bool ? 1 : bitWidth(input.dtype());
  // A part keeps its bits, which a NaN would not through a wider type.
  if (isComplex(input.dtype()) && (function == Unary::Real || function == Unary::Imag))
    return input.reinterpret(partOf(input.dtype()), {input.size(), 2})
        .slice(1, function == Unary::Imag, 1)
        .reshape(input.shape());
  Tensor result = visitComputeType(input.dtype(), [&]<typename T>() -> Tensor {
    switch (function) {
#define LATHE_UNARY(Name, name, types, formula)                                                    \
  case Unary::Name:                                                                                \
    if constexpr ((classOf(dtypeOf<T>) & (types)) != 0)                                            \
      return mapElements<T>(input, [=](T x) { return formula; });                                  \
    break;
#include "ir/ops/Functions.def"
    }
    llvm_unreachable("the shape rule refuses other types");
  });
  return result.cast(resultType(function, input.dtype()));
}

Tensor UnaryOp::evaluate(Args op, const Spec &) {
  return evaluateUnary(op.getFunction(), op.getInput());
}

Replacement UnaryOp::simplify() {
  Val x = getInput();
  Unary function = getFunction();
  if (function == Unary::Neg || function == Unary::Not || function == Unary::Conj)
    if (UnaryOp twin = definedBy(x, function))
      return twin.getInput();
  if (function == Unary::Abs && isUnsigned(x.dtype()))
    return x;
  if (BinaryOp pair = definedBy(x, Binary::Complex)) {
    Val part = function == Unary::Real ? pair.getLhs() : pair.getRhs();
    bool isPart = function == Unary::Real || function == Unary::Imag;
    if (isPart && part.dims() == x.dims() && part.dtype() == partOf(x.dtype()))
      return part;
  }
  return {};
}

} // namespace lathe
