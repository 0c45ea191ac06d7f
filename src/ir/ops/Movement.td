include "ir/dialect/OpBase.td"

class MovementOp<string mnemonic, list<string> methods, int data = 1, list<Trait> traits = []>
    : ComputationOp<mnemonic, ["simplify"] # methods, [MovesElements] # traits, "", data>;
class ViewOp<string mnemonic, list<string> methods> : MovementOp<mnemonic, methods, 1, [GivesView]>;

def ReshapeOp : ViewOp<"reshape", ["getFactors"]> {
  let summary = "The same elements in another shape, of which one size may be -1";
  let arguments = (ins AnyData:$input, PerAxis:$shape);
}

def TransposeOp : ViewOp<"transpose", ["getFactors", "decompose"]> {
  let summary = "Axis i of the result is axis perm[i] of the input";
  let arguments = (ins AnyData:$input, IntsAttr:$perm);
}

def BroadcastOp : ViewOp<"broadcast", !listconcat(AnyAxis, ["decompose"])> {
  let summary = "NumPy's broadcast_to";
  let arguments = (ins AnyData:$input, PerAxis:$shape);
}

def TileOp : MovementOp<"tile", !listconcat(AnyAxis, ["decompose"])> {
  let arguments = (ins AnyData:$input, PerAxis:$multiples);
}

def ReverseOp : ViewOp<"reverse", !listconcat(AnyAxis, ["decompose"])> {
  let arguments = (ins AnyData:$input, IntsAttr:$axes);
}

def ConcatOp : MovementOp<"concat", AnyAxis, 0> {
  let arguments = (ins Variadic<AnyData>:$inputs, IntAttr:$axis);
}

def SliceOp : ViewOp<"slice", !listconcat(AnyAxis, ["decompose"])> {
  let summary = "`sizes` elements from `starts` on, positive `strides` apart, all within the input";
  let description = "A size of -1 takes all that is left.";
  let arguments = (ins AnyData:$input, PerAxis:$starts, PerAxis:$sizes, IntsAttr:$strides);
}

def UpdateSliceOp : MovementOp<"update_slice", !listconcat(AnyAxis, ["decompose"]), 2> {
  let summary = "The input with `update` written at `starts`, which are clamped so that it fits";
  let arguments = (ins AnyData:$input, AnyData:$update, PerAxis:$starts);
}

def PadOp : ComputationOp<"pad", !listconcat(AnyAxis, ["simplify", "decompose"]), [], "$mode", 1> {
  let summary = "Adds `low` and `high` elements, none negative: the scalar `fill`, or a mirror image";
  let arguments = (ins AnyData:$input, AnyData:$fill, PerAxis:$low, PerAxis:$high, PadMode:$mode);
}
