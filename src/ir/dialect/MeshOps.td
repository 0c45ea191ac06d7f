// The ops of a program that runs on a mesh. Few files need them, so they have a header of their own.
include "ir/dialect/OpBase.td"

def LayoutOp : ComputationOp<"layout", ["getFactors"]> {
  let summary = "The input, which the model wants in `layout`, on a `mesh` that may be left empty";
  let arguments = (ins AnyData:$input, StrAttr:$layout, StrAttr:$mesh);
}

def LayoutLikeOp : ComputationOp<"layout_like", ["getFactors"], [], "", 2> {
  let summary = "The input, which the model wants laid out as `model` is";
  let arguments = (ins AnyData:$input, AnyData:$model);
}

// Between these two lies code that the model has written for each device, and a value differs from
// device to device. Axis `axes[i]` of a mesh of sizes `mesh` divides axis `dimensions[i]`, evenly.
class BlocksOp<string mnemonic> : LatheOp<mnemonic, [Pure]> {
  let arguments = (ins AnyData:$input, IntsAttr:$mesh, IntsAttr:$axes, IntsAttr:$dimensions);
  let results = (outs AnyData:$result);
  let assemblyFormat = "$input attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def ToBlocksOp : BlocksOp<"to_blocks"> { let summary = "This device's block of the input"; }

def FromBlocksOp : BlocksOp<"from_blocks"> {
  let summary = "The tensor whose blocks the devices give. Of several with a block, the first counts";
}

def DeviceIdOp : LatheOp<"device_id", [Pure]> {
  let summary = "The number of this device, as an int32 scalar";
  let results = (outs AnyData:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

// It works within each group of devices that differ only along `axes` of a mesh of sizes `mesh`.
class CollectiveOp<string mnemonic, dag attributes> : LatheOp<mnemonic, [Pure]> {
  let arguments = !con((ins AnyData:$input, IntsAttr:$mesh, IntsAttr:$axes), attributes);
  let results = (outs AnyData:$result);
  let assemblyFormat = "$input attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def AllReduceOp : CollectiveOp<"all_reduce", (ins Combiner:$combiner)>;

def AllGatherOp : CollectiveOp<"all_gather", (ins IntAttr:$joined)> {
  let summary = "The group's inputs, concatenated along `joined`";
}

def ReduceScatterOp : CollectiveOp<"reduce_scatter", (ins Combiner:$combiner, IntAttr:$split)> {
  let summary = "This device's part along `split` of what all_reduce would give";
}

def AllToAllOp : CollectiveOp<"all_to_all", (ins IntAttr:$split, IntAttr:$joined)> {
  let summary = "This device's part along `split` of each input, concatenated along `joined`";
}

def PermuteOp : CollectiveOp<"permute", (ins IntsAttr:$sources)> {
  let summary = "Place i of the group gets the input of place sources[i], or zeros for -1";
}
