#include "quantize/calibrate/Effort.h"

#include "ir/analysis/Work.h"
#include "ir/dialect/Ops.h"
#include "quantize/calibrate/Stages.h"

namespace lathe::quant {
namespace {

/// A core does the first in a fraction of a second, and the second in about ten seconds.
constexpr double kCheapWork = 8e9, kThoroughWork = 4e11;
constexpr double kWorkPerElement = 40, kWorkToRunAnOp = 1e5, kWorkToQuantizeAnOp = 5e6;
constexpr double kTripsOfALoop = 32;

} // namespace

Effort::Effort(mlir::ModuleOp program, Samples &all) : samples(all.size()) {
  SmallVector<Function> functions(program.getOps<Function>());
  for (int64_t index : all.spread(1)) {
    Function function = functions[all.signatureOf(index)];
    double stretch = stretchOf(function, all.at(index)), work = 0;
    function.walk([&](Computation op) {
      Val y = op->getResult(0);
      double own = workOf(op) + kWorkPerElement * elementsIn(y.shape());
      own = kWorkToRunAnOp + (y.isStatic() ? own : own * stretch);
      work += op->getParentOfType<WhileOp>() ? own * kTripsOfALoop : own;
      workToBuild += kWorkToQuantizeAnOp;
    });
    function.walk([&](ConstantOp op) {
      workToBuild += kWorkPerElement * elementsIn(Val(op.getResult()).shape());
    });
    workToRun = std::max(workToRun, work);
  }
}

int64_t Effort::cheapRuns() const { return static_cast<int64_t>(kCheapWork / workToRun); }

int64_t Effort::samplesToCondition() const {
  return std::max(cheapRuns(), std::clamp<int64_t>(samples / 8, 4, 32));
}

int64_t Effort::samplesToTell() const { return std::clamp<int64_t>(cheapRuns() / 4, 2, 16); }

int64_t Effort::samplesToRank() const { return std::clamp<int64_t>(cheapRuns() / 32, 2, 16); }

int64_t Effort::trials(int64_t runs, bool isThorough) const {
  double work = workToBuild + workToRun * static_cast<double>(runs);
  return static_cast<int64_t>(isThorough ? std::clamp(kThoroughWork / work, 96.0, 1024.0)
                                         : std::clamp(2 * kCheapWork / work, 24.0, 1024.0));
}

} // namespace lathe::quant
