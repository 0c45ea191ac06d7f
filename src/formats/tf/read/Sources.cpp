#include "formats/tf/read/Sources.h"

#include "formats/hlo/form/Diagnostics.h"
#include "support/Refusal.h"

namespace lathe::tf {

void refuseOnError(mlir::MLIRContext *context, const std::string &what,
                   function_ref<mlir::LogicalResult()> action) {
  try {
    hlo::refuseOnFailure(context, action);
  } catch (const Refusal &refusal) {
    refuse("{0}: {1}", what, refusal.what());
  }
}

} // namespace lathe::tf
