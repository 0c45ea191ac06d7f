include "ir/dialect/OpBase.td"

def CustomOp : LatheOp<"custom"> {
  let summary = "An op that only the user's runtime knows. It is never moved, merged or dropped";
  let arguments = (ins Variadic<AnyData>:$inputs, StrAttr:$kind, AnyAttr:$options);
  let results = (outs Variadic<AnyData>:$results);
  let assemblyFormat = "$kind `(` $inputs `)` attr-dict `:` functional-type(operands, results)";
}
