include "ir/dialect/OpBase.td"

def ContractOp : ComputationOp<"contract", ProductMethods, [SumsProducts]> {
  let summary = "Einstein summation, with an integer label for each axis";
  let description = [{
    A label stands at most once in each tensor, and in at least two of the three. Nothing
    broadcasts.
  }];
  let arguments = (ins AnyData:$lhs, AnyData:$rhs, IntsAttr:$lhsLabels, IntsAttr:$rhsLabels,
                       IntsAttr:$resultLabels);
}

def MatMulOp : ComputationOp<"matmul", ProductMethods, [SumsProducts]> {
  let summary = "Multiplies the matrices in the last two axes. The axes before them broadcast";
  let arguments = (ins AnyData:$lhs, AnyData:$rhs, UnitAttr:$transposeLhs, UnitAttr:$transposeRhs);
}

def DenseOp : ComputationOp<"dense", ProductMethods, [SumsProducts, HasWeights]> {
  let summary = "[..., inputs] times weights [outputs, inputs], plus a bias [outputs]";
  let arguments = (ins AnyData:$input, AnyData:$weights, Optional<AnyData>:$bias);
}
