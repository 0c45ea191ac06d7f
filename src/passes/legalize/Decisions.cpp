#include "passes/legalize/Decisions.h"

#include "ir/dialect/Ops.h"
#include "passes/legalize/types/ComputeInFloat32.h"

namespace lathe {

bool reaches(Val x, function_ref<bool(mlir::Operation *)> isGoal) {
  constexpr size_t kMostOps = 256;
  llvm::SetVector<mlir::Operation *> users(x.user_begin(), x.user_end());
  for (size_t i = 0; i < std::min(users.size(), kMostOps); ++i) {
    mlir::Operation *user = users[i];
    if (isGoal(user))
      return true;
    if ((user->hasTrait<Pointwise>() || user->hasTrait<MovesElements>()) && !isa<QuantizeOp>(user))
      users.insert_range(user->getUsers());
  }
  return false;
}

bool reachesDecision(Val x) {
  return reaches(x, [](mlir::Operation *op) {
    return (op->hasTrait<Pointwise>() && isDiscontinuous(op)) ||
           (isa<CastOp>(op) && !isFloat(Val(op->getResult(0)).dtype()));
  });
}

} // namespace lathe
