#include "ir/dialect/Diagnostics.h"

#include "support/Names.h"

namespace lathe {

void refuseOnFailure(mlir::MLIRContext *context, function_ref<llvm::LogicalResult()> step) {
  std::vector<std::string> errors;
  mlir::ScopedDiagnosticHandler collect(context, [&](mlir::Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error)
      return;
    std::string place = sourceName(diagnostic.getLocation());
    errors.push_back(place.empty() ? diagnostic.str()
                                   : format("{0}: {1}", printable(place), diagnostic.str()));
  });
  LATHE_REQUIRE(llvm::succeeded(step()), "{0}", llvm::join(errors, "\nerror: "));
}

} // namespace lathe
