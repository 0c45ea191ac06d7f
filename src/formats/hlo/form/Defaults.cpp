#include "formats/hlo/form/Defaults.h"

#include "support/Refusal.h"

namespace lathe::hlo {

static int64_t windowRank(mlir::Operation *op) {
  auto type = dyn_cast<mlir::RankedTensorType>(op->getOperand(0).getType());
  int64_t others = op->getName().stripDialect().contains("conv") ? 2 : 0;
  LATHE_REQUIRE(type && type.getRank() >= others, "{0} has an operand of the wrong rank",
                op->getName());
  return type.getRank() - others;
}

Ints fullList(mlir::Operation *op, Fields owner, const Field &field) {
  if (field.otherwise == 0 && field.kind != Kind::Flags)
    return owner.ints(field.name);
  return owner.ints(field.name, windowRank(op), field.otherwise);
}

SmallVector<Ints> fullTable(mlir::Operation *op, const Field &field) {
  SmallVector<Ints> table = Fields(op).table(field.name);
  if (table.empty() && field.name == "padding")
    table.assign(windowRank(op), {0, 0});
  return table;
}

} // namespace lathe::hlo
