#include "formats/hlo/lower/Failures.h"

#include "formats/hlo/form/DeclaredTypes.h"
#include "formats/hlo/form/Form.h"
#include "formats/hlo/lower/Types.h"
#include "ir/dialect/Ops.h"
#include "mlir/IR/Iterators.h"

namespace lathe::hlo {
namespace {

constexpr StringRef kForm = "lowering";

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

/// The ops that the results of `function` and the effects in it need.
llvm::DenseSet<mlir::Operation *> neededOps(Function function) {
  llvm::SetVector<mlir::Operation *> needed;
  needed.insert(function);
  function.walk([&](CustomOp op) {
    if (op.getKind() != Failures::kPlaceholder || optionsOf(op).flag("has_side_effect"))
      needed.insert(op);
  });
  for (size_t next = 0; next < needed.size(); ++next) {
    mlir::Operation *op = needed[next];
    if (op != function)
      needed.insert(op->getParentOp());
    for (mlir::Value operand : op->getOperands())
      if (mlir::Operation *source = operand.getDefiningOp())
        needed.insert(source);
    for (mlir::Region &region : op->getRegions())
      needed.insert(&region.front().back());
  }
  return {needed.begin(), needed.end()};
}

} // namespace

Vals Failures::add(mlir::Operation *op, const Vals &inputs, StringRef reason) {
  Specs specs;
  for (mlir::TensorType type : tensorsIn(op->getResultTypes()))
    specs.push_back(Spec::of(toDType(type.getElementType()).value_or(DType::F32),
                             type.hasRank() ? type.getShape() : IntsRef()));
  auto [entry, isNew] = entries.try_emplace(op);
  if (isNew)
    entry->second = describe(op, reason);
  mlir::Builder builder(op->getContext());
  return custom(
      kPlaceholder, inputs, specs,
      builder.getDictionaryAttr({{"failure", builder.getI64IntegerAttr(entry - entries.begin())},
                                 {"has_side_effect", builder.getBoolAttr(hasEffect(op))}}));
}

void Failures::refuseAll() const {
  Unsupported unsupported;
  for (const auto &entry : entries)
    unsupported.add(entry.second);
  unsupported.refuseIfAny(kForm);
}

void Failures::refuseNeeded(Function function) const {
  if (entries.empty())
    return;
  llvm::DenseSet<mlir::Operation *> needed = neededOps(function);
  std::set<int64_t> met;
  function.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([&](mlir::Operation *op) {
    if (!needed.contains(op)) {
      op->dropAllUses();
      op->erase();
    } else if (auto stub = dyn_cast<CustomOp>(op); stub && stub.getKind() == kPlaceholder) {
      met.insert(optionsOf(stub).integer("failure"));
    }
  });
  Unsupported unsupported;
  for (int64_t index : met)
    unsupported.add(entries.begin()[index].second);
  unsupported.refuseIfAny(kForm);
}

} // namespace lathe::hlo
