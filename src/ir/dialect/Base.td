// The lathe dialect and its attributes.
#ifndef LATHE_BASE
#define LATHE_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

def LatheDialect : Dialect {
  let name = "lathe";
  let cppNamespace = "::lathe";
  let summary = "The form that every reader ends in and every writer starts from";
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    /// A name for an unknown size, different from all before it.
    mlir::AffineExpr newSymbol() { return mlir::getAffineSymbolExpr(symbols++, getContext()); }

    /// The tensors that `WeightsAttr`s stand for.
    std::deque<Tensor> weights;

    using Dialect::addOperations;

  private:
    void registerAttributes();
    unsigned symbols = 0;

  public:
  }];
}

def WeightsAttr : AttrDef<LatheDialect, "Weights"> {
  let mnemonic = "weights";
  let summary = "A large tensor, kept outside the IR so that nothing hashes or copies it";
  let parameters = (ins "uint64_t":$index);
  let assemblyFormat = "`<` $index `>`";
}

def SymbolsAttr : AttrDef<LatheDialect, "Symbols"> {
  let mnemonic = "symbols";
  let summary = "A tensor type's encoding: expressions for its sizes, and for its few integers";
  let description = [{
    These facts are derived, and never trusted from a file: parsing drops them.
  }];
  let parameters = (ins ArrayRefParameter<"mlir::AffineExpr">:$sizes,
                        ArrayRefParameter<"mlir::AffineExpr">:$values);
  let hasCustomAssemblyFormat = 1;
}

class LatheEnum<string name, list<string> cases>
    : I32EnumAttr<name, name, !foreach(i, !range(cases),
        I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::lathe";
}

// On bool, Max is "any" and Min is "all".
def Combiner : LatheEnum<"Combiner", ["Sum", "Prod", "Max", "Min", "Mean", "Replace"]>;
def PadMode : LatheEnum<"PadMode", ["Constant", "Reflect", "Symmetric"]>;
def Interpolation : LatheEnum<"Interpolation", ["Nearest", "Linear"]>;
def Coordinates : LatheEnum<"Coordinates", ["Asymmetric", "HalfPixel", "AlignCorners"]>;
def FftKind : LatheEnum<"FftKind", ["Fft", "Ifft", "Rfft", "Irfft"]>;
def Distribution : LatheEnum<"Distribution", ["Uniform", "Normal"]>;

#endif
