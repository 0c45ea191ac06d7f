include "ir/dialect/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"

def VariableOp : LatheOp<"variable", [Symbol, HasParent<"mlir::ModuleOp">]> {
  let summary = "State that keeps its value between calls, and is shared by all functions";
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<AnyData>:$type, AnyAttr:$initial);
  let assemblyFormat = "$sym_name `:` $type `=` $initial attr-dict";
  let hasVerifier = 1;
}

class AccessOp<string mnemonic, MemoryEffect effect>
    : LatheOp<mnemonic, [MemoryEffects<[effect]>, DeclareOpInterfaceMethods<SymbolUserOpInterface>]>;

def ReadOp : AccessOp<"read", MemRead> {
  let arguments = (ins FlatSymbolRefAttr:$variable);
  let results = (outs AnyData:$result);
  let assemblyFormat = "$variable attr-dict `:` type($result)";
}

def AssignOp : AccessOp<"assign", MemWrite> {
  let arguments = (ins FlatSymbolRefAttr:$variable, AnyData:$value);
  let assemblyFormat = "$variable `=` $value attr-dict `:` type($value)";
}

def RandomOp : ComputationOp<"random", [], [], "$distribution", 0, "Tensor",
                             MemoryEffects<[MemAlloc]>> {
  let summary = "Fresh float32 values from the runtime: uniform in [0, 1), or standard normal";
  let description = "It is never folded, merged or hoisted. Two zero seeds ask for no seed.";
  let arguments = (ins PerAxis:$shape, Distribution:$distribution, IntAttr:$seed, IntAttr:$seed2);
}
