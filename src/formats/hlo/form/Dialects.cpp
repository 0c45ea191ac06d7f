#include "formats/hlo/form/Dialects.h"

#include "formats/hlo/form/Form.h"
#include "formats/hlo/text/Parse.h"
#include "ir/dialect/Dialect.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/Quant.h"

namespace lathe::hlo {
namespace {

class OpenDialect : public mlir::Dialect {
public:
  OpenDialect(StringRef name, mlir::MLIRContext *context, mlir::TypeID id)
      : Dialect(name, context, id) {
    allowUnknownOperations();
    allowUnknownTypes();
  }

  std::optional<ParseOpHook> getParseOperationHook(StringRef) const override {
    return ParseOpHook(parsePrettyOp);
  }
  mlir::Attribute parseAttribute(mlir::DialectAsmParser &parser, mlir::Type type) const override {
    return parseDialectAttribute(parser, getNamespace(), type);
  }
  mlir::Type parseType(mlir::DialectAsmParser &parser) const override {
    if (parser.getFullSymbolSpec() == "token")
      return tokenType(getContext());
    return Dialect::parseType(parser);
  }
};

#define LATHE_OPEN_DIALECT(Name, text)                                                             \
  struct Name : OpenDialect {                                                                      \
    MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Name)                                             \
    explicit Name(mlir::MLIRContext *context)                                                      \
        : OpenDialect(text, context, mlir::TypeID::get<Name>()) {}                                 \
    static StringRef getDialectNamespace() { return text; }                                        \
  }

LATHE_OPEN_DIALECT(Stablehlo, "stablehlo");
LATHE_OPEN_DIALECT(Mhlo, "mhlo");
LATHE_OPEN_DIALECT(Chlo, "chlo");
LATHE_OPEN_DIALECT(Sdy, "sdy");

} // namespace

void addDialects(mlir::DialectRegistry &registry) {
  registry.insert<Stablehlo, Mhlo, Chlo, Sdy, mlir::func::FuncDialect, mlir::quant::QuantDialect,
                  LatheDialect>();
}

void loadDialects(mlir::MLIRContext *context) {
  context->loadDialect<Stablehlo, Mhlo, Chlo, Sdy, mlir::func::FuncDialect,
                       mlir::quant::QuantDialect, LatheDialect>();
}

} // namespace lathe::hlo
