include "ir/dialect/OpBase.td"

// Indices are int32 or int64.

def GatherOp : ComputationOp<"gather", ["getFactors", "simplify", "decompose"], [MovesElements],
                             "", 1> {
  let summary = "Picks along `axis`, whose place the indices' shape takes. They must be in range";
  let description = "The first `batchAxes` axes of the input and of the indices are the same axes.";
  let arguments = (ins AnyData:$input, AnyData:$indices, IntAttr:$axis, IntAttr:$batchAxes);
}

def GatherNdOp : ComputationOp<"gather_nd", ["getFactors", "simplify", "decompose"],
                               [MovesElements], "", 1> {
  let summary = "Each row of `indices` picks along the input's first axes, and must be in range";
  let arguments = (ins AnyData:$input, AnyData:$indices);
}

def ScatterOp : ComputationOp<"scatter", ["getFactors", "decompose"], [], "$combiner", 2> {
  let summary = "Combines `updates` into the places that gather_nd would read";
  let description = [{
    An update whose index is out of range is dropped. Where `replace` meets a place twice, the last
    update wins. `inRange` promises that none is dropped, and `distinct` that no place is met twice.
  }];
  let arguments = (ins AnyData:$input, AnyData:$updates, AnyData:$indices, Combiner:$combiner,
                       UnitAttr:$inRange, UnitAttr:$distinct);
}
