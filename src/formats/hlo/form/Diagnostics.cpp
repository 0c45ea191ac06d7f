#include "formats/hlo/form/Diagnostics.h"

#include "ir/dialect/Program.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::hlo {

void refuseOnFailure(mlir::MLIRContext *context, function_ref<mlir::LogicalResult()> action) {
  constexpr size_t kLongest = 600; // A message may quote a whole constant.
  std::string message;
  context->printOpOnDiagnostic(false);
  mlir::ScopedDiagnosticHandler handler(context, [&](mlir::Diagnostic &diagnostic) {
    if (!message.empty() || diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error)
      return;
    std::string place = sourceName(diagnostic.getLocation());
    message = (place.empty() ? "" : place + ": ") + diagnostic.str().substr(0, kLongest);
  });
  // The parser goes on after an error in a tensor's encoding.
  LATHE_REQUIRE(succeeded(action()) && message.empty(), "{0}", printable(message));
}

} // namespace lathe::hlo
