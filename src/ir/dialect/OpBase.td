// What the definitions in ops/ are made from.
#ifndef LATHE_OP_BASE
#define LATHE_OP_BASE

include "ir/dialect/Base.td"
include "ir/dialect/Computation.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def AnyData : Type<CPred<"::lathe::isDataType($_self)">, "a ranked tensor of numbers">;
// One int32 for each axis.
def PerAxis : Type<CPred<"::lathe::isPerAxisType($_self)">, "a vector of int32 of known length">;

def IntsAttr : ConfinedAttr<DenseI64ArrayAttr, []>;
def IntAttr : TypedSignlessIntegerAttrBase<I64, "int64_t", "64-bit integer"> {
  let convertFromStorage = "$_self.getInt()";
}
def RealAttr : FloatAttrBase<F64, "64-bit float"> {
  let returnType = "double";
  let convertFromStorage = "$_self.getValueAsDouble()";
}

// A C++ enum that `nameOf` and `lookup` spell as a string.
class NamedAttr<string type, string lookup, string what>
    : Attr<And<[StrAttr.predicate,
                CPred<lookup # "(::llvm::cast<::mlir::StringAttr>($_self))">]>, what> {
  let storageType = "::mlir::StringAttr";
  let returnType = type;
  let convertFromStorage = "*" # lookup # "($_self)";
  let constBuilderCall = "$_builder.getStringAttr(::lathe::nameOf($0))";
  let valueType = NoneType;
}
def DTypeAttr : NamedAttr<"::lathe::DType", "::lathe::dtypeNamed", "an element type's name">;

class LatheTrait<string name> : NativeOpTrait<name> { let cppNamespace = "::lathe"; }
// Each result element depends only on the elements at its place, after NumPy's broadcasting.
def Pointwise : LatheTrait<"Pointwise">;
// Each result element is an element of a data operand.
def MovesElements : LatheTrait<"MovesElements">;

class LatheOp<string mnemonic, list<Trait> traits = []> : Op<LatheDialect, mnemonic, traits>;

// `methods` lists the optional methods of `Computation` that the op defines. `lead` is the syntax
// before the operands, and `data` counts the data operands where some are not.
class ComputationOp<string mnemonic, list<string> methods, list<Trait> traits = [],
                    string lead = "", int data = 0, string outputs = "Tensor",
                    Trait effects = NoMemoryEffect>
    : LatheOp<mnemonic, !listconcat(
          [DeclareOpInterfaceMethods<Computation, methods>, effects], traits)> {
  let results = (outs AnyData:$result);
  let assemblyFormat = lead # " operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    using Shapes = GenericAdaptor<ArrayRef<Spec>>;
    using Args = GenericAdaptor<ArrayRef<Tensor>>;
    static Specs infer(Shapes op);
    static }] # outputs # [{ evaluate(Args op, const Spec &result);
  }] # !if(data, "unsigned getNumDataOperands() { return " # data # "; }", "");
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyComputation(*this); }
  }];
}

// For an op that can work along any axis.
defvar AnyAxis = ["getFactors", "rearranged"];

// The sliding window of a convolution or pooling; see Window.h.
defvar WindowAttrs = (ins IntsAttr:$strides, IntsAttr:$dilations, IntsAttr:$low, IntsAttr:$high,
                          UnitAttr:$same);

#endif
