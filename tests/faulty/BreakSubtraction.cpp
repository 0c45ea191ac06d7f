// A wrong pass, to show that --verify catches one. Only the tests' lathe-faulty has it.
#include "ir/dialect/Ops.h"
#include "mlir/Pass/PassRegistry.h"
#include "passes/ProgramPass.h"

namespace lathe {

static std::unique_ptr<mlir::Pass> createPass() {
  return createProgramPass("test-break-subtraction", "Turns x - y into y - x",
                           [](mlir::Operation *root) {
                             root->walk([](BinaryOp op) {
                               if (op.getFunction() == Binary::Sub)
                                 op->setOperands({op.getRhs(), op.getLhs()});
                             });
                           });
}

static const bool kIsRegistered = (mlir::registerPass(createPass), true);

} // namespace lathe
