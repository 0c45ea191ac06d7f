#include "tf/read/Sources.h"

#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {

void refuseOnError(mlir::MLIRContext *context, const std::string &what,
                   function_ref<mlir::LogicalResult()> action) {
  constexpr size_t kLongest = 400;
  std::string first;
  mlir::ScopedDiagnosticHandler handler(context, [&](mlir::Diagnostic &diagnostic) {
    if (first.empty() && diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
      first = sourceName(diagnostic.getLocation()) + ": " + diagnostic.str().substr(0, kLongest);
  });
  LATHE_REQUIRE(succeeded(action()), "{0}: {1}", what, printable(first));
}

} // namespace lathe::tf
