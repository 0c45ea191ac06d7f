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
// The kernel gives a view of the first operand.
def GivesView : LatheTrait<"GivesView">;
// It has `rearranged`. No op names this: it comes with the method.
def AlongAnyAxis : LatheTrait<"AlongAnyAxis">;
// It divides each row by a statistic of that row.
def Normalizes : LatheTrait<"Normalizes">;
// It goes by which elements are greater or equal, so that a last bit can change its result.
def Orders : LatheTrait<"Orders">;
// The sizes of its results depend on the elements of its data operands.
def SizesFromData : LatheTrait<"SizesFromData">;
// Its first operand and its result are [batch, places..., channels].
def OnImages : LatheTrait<"OnImages">;
// Each result element is a sum of products of the first two operands' elements.
def SumsProducts : LatheTrait<"SumsProducts">;
// Its operands are an input, weights [outputs, ..., inputs] and perhaps a bias [outputs].
def HasWeights : LatheTrait<"HasWeights">;

class LatheOp<string mnemonic, list<Trait> traits = []> : Op<LatheDialect, mnemonic, traits>;

// `methods` lists the optional methods of `Computation` that the op defines. `lead` is the syntax
// before the operands, and `data` counts the data operands where some are not.
class ComputationOp<string mnemonic, list<string> methods, list<Trait> traits = [],
                    string lead = "", int data = 0, string outputs = "Tensor",
                    Trait effects = NoMemoryEffect>
    : LatheOp<mnemonic, !listconcat(
          [DeclareOpInterfaceMethods<Computation, methods>, effects], traits,
          !foreach(method, !filter(method, methods, !eq(method, "rearranged")), AlongAnyAxis))> {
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

// The methods of an op that can work along any axis, and of one that sums products.
defvar AnyAxis = ["getFactors", "rearranged"];
defvar ProductMethods = ["getFactors", "decompose", "getMultiplications", "getSteps"];

// The sliding window of a convolution or pooling; see Window.h.
defvar WindowAttrs = (ins IntsAttr:$strides, IntsAttr:$dilations, IntsAttr:$low, IntsAttr:$high,
                          UnitAttr:$same);

#endif
