// The ops of the tf dialect that have behaviour. All others are rows of Signatures.def, or unknown.
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "formats/tf/dialect/Types.td"

def TfDialect : Dialect {
  let name = "tf";
  let cppNamespace = "::lathe::tf";
  let summary = "TensorFlow's operations";
  let dependentDialects = ["TypeDialect", "DTensorDialect"];
  let hasConstantMaterializer = 1;
  let isExtensible = 1;
}

class TfOp<string name, list<Trait> traits = []> : Op<TfDialect, name, traits> {
  let hasVerifier = 1;
}

def ConstOp : TfOp<"Const", [ConstantLike, Pure]> {
  let summary = "Dense elements, strings, #lathe.weights or a #tf_type.tensor_proto";
  let arguments = (ins AnyAttr:$value);
  let results = (outs AnyTensor:$output);
  let builders = [
    // Elements, or a scalar that becomes a tensor of rank 0.
    OpBuilder<(ins "mlir::Attribute":$value)>,
    OpBuilder<(ins "const lathe::Tensor &":$value)>
  ];
  let hasFolder = 1;
}

def YieldOp : TfOp<"Yield", [Terminator, Pure]> {
  let summary = "Ends a region";
  let arguments = (ins Variadic<AnyType>:$values);
  let hasVerifier = 0;
}

def WhileRegionOp : TfOp<"WhileRegion", [RecursiveMemoryEffects]> {
  let summary = "A loop, whose regions may use values from outside";
  let description = [{
    Both regions take the carried values. `cond` yields the predicate, and may yield its own
    arguments after it.
  }];
  let arguments = (ins Variadic<AnyTensor>:$input, OptionalAttr<BoolAttr>:$is_stateless,
                       OptionalAttr<I64Attr>:$parallel_iterations, UnitAttr:$shape_invariant);
  let results = (outs Variadic<AnyTensor>:$output);
  let regions = (region SizedRegion<1>:$cond, SizedRegion<1>:$body);
}

def IfRegionOp : TfOp<"IfRegion", [RecursiveMemoryEffects, NoRegionArguments]> {
  let summary = "Runs one of two regions";
  let arguments = (ins AnyTensor:$cond, OptionalAttr<BoolAttr>:$is_stateless);
  let results = (outs Variadic<AnyTensor>:$output);
  let regions = (region SizedRegion<1>:$then_branch, SizedRegion<1>:$else_branch);
}

def CaseRegionOp : TfOp<"CaseRegion", [RecursiveMemoryEffects, NoRegionArguments]> {
  let summary = "Runs the region at an index, or the last one if that is out of range";
  let arguments = (ins I32Tensor:$branch_index, OptionalAttr<BoolAttr>:$is_stateless);
  let results = (outs Variadic<AnyTensor>:$output);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
}

def DTensorLayoutOp : TfOp<"DTensorLayout"> {
  let summary = "States how its operand lies on a mesh";
  let arguments = (ins AnyTensor:$input, LayoutAttr:$layout, ShapeAttr:$global_shape);
  let results = (outs AnyTensor:$output);
}
