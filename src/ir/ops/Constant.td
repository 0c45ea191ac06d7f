include "ir/dialect/OpBase.td"

def ConstantOp : LatheOp<"constant", [Pure]> {
  let summary = "A tensor known at compile time: dense elements if small, else `#lathe.weights`";
  let arguments = (ins AnyAttr:$value);
  let results = (outs AnyData:$result);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def ShapeOp : ComputationOp<"shape", []> {
  let summary = "The sizes of a tensor, as int32";
  let arguments = (ins AnyData:$input);
}

def IotaOp : ComputationOp<"iota", []> {
  let summary = "The int32 vector 0, 1, ... of the length in `shape`";
  let arguments = (ins PerAxis:$shape);
}
