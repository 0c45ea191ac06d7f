#include "quantize/measure/Warnings.h"

#include "ir/dialect/Ops.h"
#include "support/Names.h"

namespace lathe::quant {

std::vector<std::string> findCrushedParts(const Layers &layers, const Calibration &calibration) {
  constexpr double kFewLevels = 8;
  std::vector<std::string> warnings;
  for (mlir::Operation *op : layers) {
    if (!isa<ConcatOp>(op) || !calibration.of(op->getResult(0)).hasRange())
      continue;
    const Statistics &whole = calibration.of(op->getResult(0));
    for (Val x : op->getOperands()) {
      const Statistics &part = calibration.of(x);
      double levels = (part.high - part.low) / whole.fullGrid(DType::I8).scale;
      if (!part.hasRange() || levels == 0 || levels >= kFewLevels)
        continue;
      warnings.push_back(format("{0} has one scale for {1:F2} to {2:F2}, which leaves its part {3} "
                                "{4:F0} of 256 levels; --max-error can keep it in float",
                                quoted(sourceName(op->getLoc())), whole.low, whole.high,
                                quoted(sourceName(x.getLoc())), std::floor(levels) + 1));
      break;
    }
  }
  return warnings;
}

void refuseIdleInputs(mlir::ModuleOp program, const Calibration &calibration) {
  for (Function function : program.getOps<Function>())
    for (auto [x, port] : llvm::zip(function.getArguments(), inputsOf(function))) {
      const Statistics &seen = calibration.of(x);
      LATHE_REQUIRE(x.use_empty() || seen.low != 0 || seen.high != 0,
                    "the input {0} is zero in all samples, so other values would be lost\n"
                    "note: calibrate with those that it will really have, or fix it with "
                    "--constant\nnote: to accept it, pass --max-error inf",
                    quoted(port.name));
    }
}

} // namespace lathe::quant
