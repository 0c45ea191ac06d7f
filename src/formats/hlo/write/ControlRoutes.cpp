// Loops, conditions and random numbers.
#include "formats/hlo/write/Routes.h"
#include "ir/dialect/Program.h"

namespace lathe::hlo {
namespace {

Vals writeWithRegions(Writer &w, StringRef name, mlir::Operation *op) {
  mlir::Operation *written =
      w.create(name, specsOf(op->getResults()), w[op->getOperands()], {}, op->getNumRegions());
  for (mlir::Region &source : op->getRegions())
    w.fill(written->getRegion(source.getRegionNumber()), specsOf(source.getArguments()),
           [&](ArrayRef<Val> arguments) { return w.translate(source.front(), arguments); });
  return mlir::ValueRange(written->getResults());
}

Vals writeWhile(Writer &w, WhileOp op) { return writeWithRegions(w, "while", op); }
Vals writeIf(Writer &w, IfOp op) { return writeWithRegions(w, "if", op); }

Verdict judgeRandom(RandomOp op) {
  if (op.getSeed() != 0 || op.getSeed2() != 0)
    assume(op, "random numbers come from XLA's generator, which ignores the model's seeds");
  return Verdict::legal();
}

/// The operands are the bounds, or the mean and the deviation.
Val writeRandom(Writer &w, RandomOp op) {
  std::string distribution = stringifyDistribution(op.getDistribution()).upper();
  return w.op("rng", resultOf(op),
              {w.constant(Tensor::scalar(DType::F32, 0)), w.constant(Tensor::scalar(DType::F32, 1)),
               w.constant(Tensor::of<int64_t>(resultOf(op).sizes()))},
              {{"rng_distribution", StringRef(distribution)}});
}

} // namespace

void addControlRoutes(Routes &routes) {
  routes.add(writeWhile);
  routes.add(writeIf);
  routes.add(writeRandom, judgeRandom);
}

} // namespace lathe::hlo
