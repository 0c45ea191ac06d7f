#include "formats/hlo/lower/Placeholders.h"

#include "format/read/InnerTensors.h"
#include "formats/hlo/form/DeclaredTypes.h"
#include "formats/hlo/form/Form.h"
#include "formats/hlo/lower/Types.h"
#include "ir/dialect/Ops.h"
#include "passes/loops/Liveness.h"

namespace lathe::hlo {
namespace {

std::string typesText(mlir::TypeRange types) {
  constexpr size_t kShown = 12;
  return format("({0}{1})",
                llvm::join(llvm::map_to_vector(types.take_front(kShown), declaredText), ", "),
                types.size() > kShown ? ", ..." : "");
}

Unsupported::Entry describe(mlir::Operation *op, StringRef reason) {
  std::string kind = op->getName().getStringRef().str();
  if (auto target = op->getAttrOfType<mlir::StringAttr>("call_target_name"))
    kind = "custom_call @" + target.str();
  return {kind, sourceName(op->getLoc()),
          typesText(op->getOperandTypes()) + " -> " + typesText(op->getResultTypes()),
          reason.str()};
}

bool hasEffect(mlir::Operation *op) {
  return op->getAttr("has_side_effect") == mlir::BoolAttr::get(op->getContext(), true) ||
         llvm::any_of(op->getResultTypes(), isToken) || op->getNumResults() == 0;
}

Fields optionsOf(CustomOp placeholder) {
  return llvm::cast<mlir::DictionaryAttr>(placeholder.getOptions());
}

} // namespace

Vals Placeholders::add(mlir::Operation *op, const Vals &inputs, StringRef reason, bool canCut) {
  Specs specs;
  for (mlir::TensorType type : tensorsIn(op->getResultTypes()))
    specs.push_back(Spec::of(toDType(type.getElementType()).value_or(DType::F32),
                             type.hasRank() ? type.getShape() : IntsRef()));
  auto [entry, isNew] = failed.try_emplace(op);
  if (isNew)
    entry->second = {op, describe(op, reason)};
  if (isNew && canCut)
    suggestCuts(entry->second, op);
  mlir::Builder builder(op->getContext());
  return custom(
      kKind, inputs, specs,
      builder.getDictionaryAttr({{"failure", builder.getI64IntegerAttr(entry - failed.begin())},
                                 {"has_side_effect", builder.getBoolAttr(hasEffect(op))}}));
}

void Placeholders::refuseAll() const {
  Unsupported unsupported;
  for (const Failure &failure : llvm::make_second_range(failed))
    unsupported.add(failure.entry);
  unsupported.refuseIfAny("conversion");
}

void Placeholders::refuseNeeded(Function function) const {
  if (failed.empty())
    return;
  Liveness live;
  live.mark(function.front().getTerminator());
  function.walk([&](CustomOp op) {
    if (op.getKind() != kKind || optionsOf(op).flag("has_side_effect"))
      live.mark(op);
  });
  live.eraseOthers(function.front());

  Failures failures;
  llvm::DenseMap<mlir::Operation *, const Failure *> behind;
  SmallVector<const Failure *> needed;
  function.walk([&](mlir::Operation *op) {
    auto causeOf = [&](mlir::Value operand) { return behind.lookup(operand.getDefiningOp()); };
    const Failure *cause = failures.merge(llvm::map_to_vector(op->getOperands(), causeOf));
    if (auto stub = dyn_cast<CustomOp>(op); stub && stub.getKind() == kKind) {
      Failure own = failed.begin()[optionsOf(stub).integer("failure")].second;
      if (cause)
        own.causes.push_back(cause);
      cause = needed.emplace_back(failures.add(std::move(own)));
    }
    behind[op] = cause;
  });
  refuseIfAny(failures.merge(needed));
}

} // namespace lathe::hlo
