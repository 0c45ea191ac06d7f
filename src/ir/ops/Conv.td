include "ir/dialect/OpBase.td"

// Images are [batch, spatial..., channels], with any number of spatial axes. Filters are
// [output channels, spatial..., input channels / groups].

def ConvOp : ComputationOp<"conv", ProductMethods # ["simplify"],
                           [SumsProducts, HasWeights, OnImages]> {
  let summary = "Cross-correlation, plus a bias for each output channel";
  let arguments = !con((ins AnyData:$input, AnyData:$filter, Optional<AnyData>:$bias),
                       WindowAttrs, (ins IntAttr:$groups));
}

def ConvTransposeOp : ComputationOp<"conv_transpose", ProductMethods,
                                    [SumsProducts, HasWeights, OnImages]> {
  let summary = "Adds input[i] * filter[k] to result[i * stride + k * dilation - low]";
  let description = [{
    `low` and `high` are cut from the ends of the full result; a negative one adds zeros. `same`
    is never set.
  }];
  let arguments = !con((ins AnyData:$input, AnyData:$filter, Optional<AnyData>:$bias),
                       WindowAttrs, (ins IntAttr:$groups));
}

def PoolOp : ComputationOp<"pool", ["getFactors", "simplify", "decompose", "getSteps"], [OnImages],
                           "$combiner"> {
  let summary = "Combines each window. Padding takes no part, in a mean's count either";
  let arguments = !con((ins AnyData:$input, Combiner:$combiner, IntsAttr:$extent), WindowAttrs);
}
