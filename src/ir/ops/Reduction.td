include "ir/dialect/OpBase.td"

// Lists of axes are sorted, and no axis is negative.

def ReduceOp : ComputationOp<"reduce", !listconcat(AnyAxis, ["simplify", "decompose"]), [],
                             "$combiner"> {
  let summary = "Combines along `axes`. An integer mean rounds towards zero";
  let arguments = (ins AnyData:$input, Combiner:$combiner, IntsAttr:$axes, UnitAttr:$keepAxes);
}

def ArgReduceOp : ComputationOp<"arg_reduce", AnyAxis # ["decompose"], [Orders], "$combiner"> {
  let summary = "The int32 position of the first max or min. Among NaN, a target may give any";
  let arguments = (ins AnyData:$input, Combiner:$combiner, IntAttr:$axis);
}

def ScanOp : ComputationOp<"scan", !listconcat(AnyAxis, ["decompose"]), [], "$combiner"> {
  let summary = "The running sum, product, max or min along `axis`";
  let arguments = (ins AnyData:$input, Combiner:$combiner, IntAttr:$axis, UnitAttr:$exclusive,
                       UnitAttr:$backwards);
}

def SoftmaxOp : ComputationOp<"softmax", AnyAxis # ["decompose"], [Normalizes]> {
  let summary = "Softmax along `axis`, or its logarithm";
  let arguments = (ins AnyData:$input, IntAttr:$axis, UnitAttr:$logarithm);
}

def NormOp : ComputationOp<"norm", AnyAxis # ["decompose"], [Normalizes]> {
  let summary = "y * rsqrt(mean(y * y) + epsilon) over `axes`, where y is x, less its mean if `centered`";
  let arguments = (ins AnyData:$input, IntsAttr:$axes, RealAttr:$epsilon, UnitAttr:$centered);
}
