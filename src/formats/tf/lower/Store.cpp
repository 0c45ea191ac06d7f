#include "formats/tf/lower/Store.h"

#include "formats/tf/dialect/Tables.h"
#include "ir/dialect/Program.h"

namespace lathe::tf {

static std::optional<Ints> declaredSizes(mlir::Operation *op) {
  std::optional<IntsRef> sizes;
  mlir::Type type = op->getResult(0).getType();
  if (auto resource = dyn_cast<ResourceType>(plainElementType(type)))
    type = resource.getSubtypes().empty() ? mlir::TensorType() : resource.getSubtypes().front();
  if (auto shape = op->getAttrOfType<ShapeAttr>("shape"))
    sizes = shape.sizes();
  else if (auto ranked = llvm::dyn_cast_if_present<mlir::RankedTensorType>(type))
    sizes = ranked.getShape();
  return sizes ? std::optional(Ints(*sizes)) : std::nullopt;
}

VariableTable::VariableTable(mlir::ModuleOp module) {
  llvm::StringMap<Cell> byName;
  module.walk([&](mlir::Operation *op) {
    StringRef kind = op->getName().getStringRef();
    changesTables |= writesTable(op->getName().stripDialect()) && !op->hasAttr(kLoadsTable);
    if ((kind != "tf.VarHandleOp" && kind != "tf.VariableV2") || op->getNumResults() != 1)
      return;
    auto shared = op->getAttrOfType<mlir::StringAttr>("shared_name");
    std::string name = shared && !shared.empty() ? shared.str() : format("variable{0}", all.size());
    auto [entry, isNew] = byName.try_emplace(name, all.size());
    if (isNew)
      all.push_back({.name = name, .op = op, .declared = declaredSizes(op)});
    if (mlir::Attribute initial = op->getAttr(kInitialValue))
      all[entry->second].initial = toTensor(initial);
    cells[op] = entry->second;
  });
}

const Variable *Store::variableAt(Cell cell) const {
  return cell < variables.all.size() ? &variables.all[cell] : nullptr;
}

Cell Store::add(Item item) {
  write(next, std::move(item));
  return next++;
}

Item Store::read(Cell cell) {
  for (const Contents *place : {&contents, &first})
    if (auto found = place->find(cell); found != place->end())
      return found->second;
  const Variable *variable = variableAt(cell);
  if (!variable)
    return failures.add({.entry = {"TensorArrayV3", "", "() -> (resource)",
                                   "it is used outside the loop or branch that makes it"}});
  if (!variable->initial)
    return first[cell] = failures.add(
               {.origin = variable->op,
                .entry = {variable->op->getName().stripDialect().str(), variable->name,
                          "() -> (resource)",
                          "the model holds no value for this variable; convert a SavedModel or a "
                          "frozen graph"}});
  Emitter atStart(start);
  Emitter named(variable->op->getLoc());
  return first[cell] = variable->state ? readVariable(variable->name, variable->state)
                                       : constant(variable->initial);
}

SmallVector<Cell> Store::changedSince(const Contents &before) {
  SmallVector<Cell> changed;
  for (const auto &[cell, item] : contents) {
    const Contents &earlier = before.contains(cell) ? before : first;
    auto old = earlier.find(cell);
    if (old == earlier.end() ? variableAt(cell) != nullptr : old->second != item)
      changed.push_back(cell);
  }
  return changed;
}

} // namespace lathe::tf
