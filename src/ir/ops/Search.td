include "ir/dialect/OpBase.td"

// NaN sorts above everything, -0 equals 0, and equal elements keep their order.

def SortOp : ComputationOp<"sort", AnyAxis # ["decompose"], [Orders], "", 0, "Tensors"> {
  let summary = "Sorts along `axis`, and says in int32 where each element came from";
  let arguments = (ins AnyData:$input, IntAttr:$axis, UnitAttr:$descending);
  let results = (outs AnyData:$values, AnyData:$indices);
}

def TopKOp : ComputationOp<"top_k", ["getFactors", "decompose"], [Orders], "", 1, "Tensors"> {
  let summary = "The first of a descending sort along the last axis. `count` holds one size";
  let arguments = (ins AnyData:$input, PerAxis:$count);
  let results = (outs AnyData:$values, AnyData:$indices);
}

def NonzeroOp : ComputationOp<"nonzero", ["getSteps"], [SizesFromData]> {
  let summary = "The int64 indices [count, rank] of the true elements, in row-major order";
  let arguments = (ins AnyData:$input);
}

def UniqueOp : ComputationOp<"unique", [], [Orders, SizesFromData], "", 0, "Tensors"> {
  let summary = "A vector's distinct values in order of appearance, and each element's int32 place";
  let arguments = (ins AnyData:$input);
  let results = (outs AnyData:$values, AnyData:$indices);
}

def SuppressBoxesOp : ComputationOp<"suppress_boxes", ["getSteps"], [SizesFromData], "", 2,
                                    "Tensors"> {
  let summary = "TensorFlow's non-maximum suppression of boxes [n, 4], soft if `sigma` is above 0";
  let arguments = (ins AnyData:$boxes, AnyData:$scores, AnyData:$maxCount, AnyData:$maxOverlap,
                       AnyData:$minScore, AnyData:$sigma);
  let results = (outs AnyData:$indices, AnyData:$keptScores);
}
