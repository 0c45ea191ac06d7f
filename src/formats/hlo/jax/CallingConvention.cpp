#include "formats/hlo/jax/CallingConvention.h"

#include "ir/dialect/Dialect.h"
#include "support/Refusal.h"

namespace lathe::hlo {

Function exportedMain(mlir::ModuleOp module) {
  auto main = module.lookupSymbol<Function>("main");
  LATHE_REQUIRE(main, "the exported module has no function 'main'");
  return main;
}

void choosePlatform(mlir::ModuleOp module, ArrayRef<StringRef> platforms) {
  if (platforms.size() < 2)
    return;
  Function main = exportedMain(module);
  auto type = main.getNumArguments() ? dyn_cast<mlir::RankedTensorType>(main.getArgumentTypes()[0])
                                     : nullptr;
  std::optional<DType> dtype = type ? toDType(type.getElementType()) : std::nullopt;
  LATHE_REQUIRE(dtype && isInteger(*dtype) && type.getRank() == 0,
                "the module is for {0} platforms, but takes no platform index", platforms.size());
  const StringRef *cpu =
      llvm::find_if(platforms, [](StringRef name) { return name.equals_insensitive("cpu"); });
  int64_t index = cpu == platforms.end() ? 0 : cpu - platforms.begin();

  auto builder = mlir::OpBuilder::atBlockBegin(&main.front());
  mlir::Attribute value = toAttribute(Tensor::scalar(*dtype, index), module.getContext());
  mlir::Operation *constant =
      builder.create(main.getLoc(), builder.getStringAttr("stablehlo.constant"), {}, type,
                     builder.getNamedAttr("value", value));
  main.getArgument(0).replaceAllUsesWith(constant->getResult(0));
  (void)main.eraseArgument(0);
}

} // namespace lathe::hlo
