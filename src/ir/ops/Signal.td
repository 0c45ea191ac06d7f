include "ir/dialect/OpBase.td"

def FftOp : ComputationOp<"fft", ["getFactors", "decompose", "getSteps"], [], "$kind"> {
  let summary = "NumPy's transform of `length` points along the last axis, which it never pads";
  let arguments = (ins AnyData:$input, FftKind:$kind, IntAttr:$length);
}
