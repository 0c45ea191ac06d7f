// TensorFlow's element types and attributes.
#ifndef LATHE_TF_TYPES
#define LATHE_TF_TYPES

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"

def TypeDialect : Dialect {
  let name = "tf_type";
  let cppNamespace = "::lathe::tf";
  let summary = "TensorFlow's element types and attributes";
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    mlir::Type parseType(mlir::DialectAsmParser &parser) const override;
    void printType(mlir::Type type, mlir::DialectAsmPrinter &printer) const override;
  }];
}

class TfType<string name, string word> : TypeDef<TypeDialect, name> { let mnemonic = word; }

def StringType : TfType<"String", "string">;

class TypeWithSubtypes<string name> : TfType<name, !tolower(name)> {
  let parameters = (ins OptionalArrayRefParameter<"mlir::TensorType">:$subtypes);
  let assemblyFormat = "(`<` $subtypes^ `>`)?";
}
def ResourceType : TypeWithSubtypes<"Resource">;
def VariantType : TypeWithSubtypes<"Variant">;

def Qint8Type : TfType<"Qint8", "qint8">;
def Qint16Type : TfType<"Qint16", "qint16">;
def Qint32Type : TfType<"Qint32", "qint32">;
def Quint8Type : TfType<"Quint8", "quint8">;
def Quint16Type : TfType<"Quint16", "quint16">;

def RefType : TypeDef<TypeDialect, "Ref"> {
  let typeName = "tf_type.ref";
  let summary = "An element of a TensorFlow 1 variable, spelled as in f32ref";
  let parameters = (ins "mlir::Type":$element);
}

class TfAttr<string name, string word, list<Trait> traits = []>
    : AttrDef<TypeDialect, name, traits> { let mnemonic = word; }

def ShapeAttr : TfAttr<"Shape", "shape"> {
  let summary = "Sizes, each perhaps kUnknown, or an unknown rank";
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "bool":$unranked);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    /// Absent for an unknown rank.
    std::optional<llvm::ArrayRef<int64_t>> sizes() const {
      return getUnranked() ? std::nullopt : std::optional(getShape());
    }
  }];
}

def FuncAttr : TfAttr<"Func", "func"> {
  let summary = "A function with values for its attributes";
  let parameters = (ins "mlir::FlatSymbolRefAttr":$name, "mlir::DictionaryAttr":$attrs);
  let assemblyFormat = "`<` $name `,` $attrs `>`";
}

def PlaceholderAttr : TfAttr<"Placeholder", "placeholder"> {
  let summary = "An attribute that the function's caller supplies";
  let parameters = (ins StringRefParameter<>:$value);
  let assemblyFormat = "`<` $value `>`";
}

def TensorProtoAttr : TfAttr<"TensorProto", "tensor_proto", [TypedAttrInterface]> {
  let summary = "A constant with no builtin form: a text TensorProto in hexadecimal";
  let parameters = (ins AttributeSelfTypeParameter<"">:$type, StringRefParameter<>:$value);
  let assemblyFormat = "`:` $value";
}

def DTensorDialect : Dialect {
  let name = "dtensor";
  let cppNamespace = "::lathe::tf";
  let summary = "How tensors lie on a mesh of devices";
  let useDefaultAttributePrinterParser = 1;
}

class TextAttr<string name> : AttrDef<DTensorDialect, name> {
  let mnemonic = !tolower(name);
  let parameters = (ins StringRefParameter<>:$text);
  let hasCustomAssemblyFormat = 1;
}
// As in "sharding_specs:x,unsharded, mesh:|x=2,y=2|0,1,2,3|0,1,2,3|devices".
def LayoutAttr : TextAttr<"Layout">;
def MeshAttr : TextAttr<"Mesh">;

#endif
