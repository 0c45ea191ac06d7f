include "ir/dialect/OpBase.td"

def UnaryAttr : NamedAttr<"::lathe::Unary", "::lathe::unaryNamed", "a unary function's name">;
def BinaryAttr : NamedAttr<"::lathe::Binary", "::lathe::binaryNamed", "a binary function's name">;

class PointwiseOp<string mnemonic, list<string> methods, string lead = "">
    : ComputationOp<mnemonic, methods, [Pointwise], lead>;

def UnaryOp : PointwiseOp<"unary", ["simplify", "decompose"], "$function"> {
  let summary = "A function from Functions.def of each element";
  let arguments = (ins AnyData:$input, UnaryAttr:$function);
}

def BinaryOp : PointwiseOp<"binary", ["simplify", "decompose"], "$function"> {
  let summary = "A function from Functions.def of each pair of elements of one type";
  let arguments = (ins AnyData:$lhs, AnyData:$rhs, BinaryAttr:$function);
}

def SelectOp : PointwiseOp<"select", ["simplify"]> {
  let arguments = (ins AnyData:$condition, AnyData:$whenTrue, AnyData:$whenFalse);
}

def ClampOp : PointwiseOp<"clamp", ["simplify", "decompose"]> {
  let summary = "A float held between two bounds, as in ReLU. A target need not keep NaN";
  let arguments = (ins AnyData:$input, RealAttr:$min, RealAttr:$max);
}

def CastOp : PointwiseOp<"cast", ["simplify"], "$to"> {
  let summary = "Converts values as `Tensor::cast` does";
  let arguments = (ins AnyData:$input, DTypeAttr:$to);
}

def BitcastOp : ComputationOp<"bitcast", ["getFactors", "simplify"], [], "$to"> {
  let summary = "The same bytes as another type. A narrower type adds a last axis; a wider takes it";
  let arguments = (ins AnyData:$input, DTypeAttr:$to);
}

def QuantizeOp : PointwiseOp<"quantize", ["decompose"]> {
  let summary = "clamp(round(input / scale) + zeroPoint, min, max), with halves away from zero";
  let description = "`input` and `scale` are float32. The result has the zero point's type.";
  let arguments = (ins AnyData:$input, AnyData:$scale, AnyData:$zeroPoint,
                       IntAttr:$min, IntAttr:$max);
}

def DequantizeOp : PointwiseOp<"dequantize", ["decompose"]> {
  let summary = "(input - zeroPoint) * scale in float32. It is not folded, so weights stay small";
  let arguments = (ins AnyData:$input, AnyData:$scale, AnyData:$zeroPoint);
}
