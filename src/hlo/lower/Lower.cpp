#include "hlo/lower/Lower.h"

#include "support/Refusal.h"

namespace lathe::hlo {

// TODO: no op is lowered yet.
Program lowerToLathe(mlir::ModuleOp, const Selection &) { refuse("StableHLO is not lowered yet"); }
Vals emitMain(mlir::ModuleOp, ArrayRef<Val>) { refuse("StableHLO is not lowered yet"); }
void registerLoweringPasses() {}
std::vector<std::string> supportedOps() { return {}; }

} // namespace lathe::hlo
