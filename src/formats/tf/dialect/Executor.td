// Graphs of islands, as TensorFlow's importer writes them. Switch, Merge and the ops of frames have
// only a syntax, in Executor.cpp: flattening checks them as it does a GraphDef's.
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def ExecutorDialect : Dialect {
  let name = "tf_executor";
  let cppNamespace = "::lathe::tf";
  let summary = "Dataflow graphs with control edges";
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    std::optional<ParseOpHook> getParseOperationHook(llvm::StringRef name) const override;
  }];
}

def ControlType : TypeDef<ExecutorDialect, "Control"> { let mnemonic = "control"; }
def TokenType : TypeDef<ExecutorDialect, "Token"> { let mnemonic = "token"; }

class RegionOp<string name> : Op<ExecutorDialect, name> {
  let results = (outs Variadic<AnyType>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def GraphOp : RegionOp<"graph"> {
  let summary = "Runs what its fetch needs";
}

def IslandOp : RegionOp<"island"> {
  let summary = "Runs its ops in order. Its last result is a control edge";
  let arguments = (ins Variadic<ControlType>:$controls);
}

class EndOp<string name, string parent> : Op<ExecutorDialect, name, [Terminator, HasParent<parent>]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "($values^ `:` type($values))? attr-dict";
}

def FetchOp : EndOp<"fetch", "GraphOp">;
def IslandYieldOp : EndOp<"yield", "IslandOp">;
