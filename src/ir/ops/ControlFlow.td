include "ir/dialect/OpBase.td"

// Regions may use values from outside. Where one value flows into another, the element types and
// ranks are equal, and a size may be known on one side only.

def WhileOp : LatheOp<"while", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Replaces the values by `body` of them while `condition` yields a true scalar";
  let arguments = (ins Variadic<AnyData>:$inits);
  let results = (outs Variadic<AnyData>:$results);
  let regions = (region SizedRegion<1>:$condition, SizedRegion<1>:$body);
  let assemblyFormat = [{
    `(` $inits `)` attr-dict `:` functional-type(operands, results) $condition `do` $body
  }];
  let hasRegionVerifier = 1;
}

def IfOp : LatheOp<"if", [RecursiveMemoryEffects, SingleBlock, NoRegionArguments]> {
  let summary = "Runs one of two regions, as a bool scalar says";
  let arguments = (ins AnyData:$predicate);
  let results = (outs Variadic<AnyData>:$results);
  let regions = (region SizedRegion<1>:$whenTrue, SizedRegion<1>:$whenFalse);
  let assemblyFormat = [{
    $predicate attr-dict `:` functional-type(operands, results) $whenTrue `else` $whenFalse
  }];
  let hasRegionVerifier = 1;
}

def YieldOp : LatheOp<"yield", [Pure, Terminator, ParentOneOf<["WhileOp", "IfOp"]>]> {
  let arguments = (ins Variadic<AnyData>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
