// Saving and restoring, where the caller names the file. No target has files, so the tensors become
// outputs and inputs under their names in the checkpoint, and the caller keeps them.
#include "formats/tf/dialect/Dialect.h"
#include "formats/tf/lower/Walk.h"
#include "support/Names.h"

namespace lathe::tf {
namespace {

SmallVector<StringRef> constantStrings(const Visit &visit, size_t operand) {
  mlir::Operation *source = sourceOf(visit.op->getOperand(operand));
  auto strings = source ? source->getAttrOfType<mlir::DenseStringElementsAttr>("value") : nullptr;
  LATHE_REQUIRE(strings, "the names of its tensors must be constants");
  return llvm::to_vector(strings.getValues<StringRef>());
}

/// Those of `count` whole tensors. V2 has an operand that may ask for slices.
SmallVector<StringRef> tensorNames(const Visit &visit, size_t count) {
  LATHE_REQUIRE(visit.walk.isUnconditional(), "it is inside a loop or a branch");
  SmallVector<StringRef> names = constantStrings(visit, 1);
  LATHE_REQUIRE(names.size() == count, "it has {0} names for {1} tensors", names.size(), count);
  LATHE_REQUIRE(!visit.node().kind().ends_with("V2") ||
                    llvm::all_of(constantStrings(visit, 2), std::mem_fn(&StringRef::empty)),
                "it takes only slices of its tensors");
  return names;
}

Items save(Visit &visit) {
  Walk &walk = visit.walk;
  // Writing to a file of the model's own choice only reports, as printing does.
  if (!walk.comesFromText(visit.item(0)))
    return {};
  size_t first = visit.node().kind() == "SaveV2" ? 3 : 2;
  try {
    for (auto [index, name] : llvm::enumerate(tensorNames(visit, visit.operands.size() - first)))
      // An object-based checkpoint describes itself in a string.
      if (!isa<StringType>(plainElementType(visit.op->getOperand(first + index).getType())))
        LATHE_REQUIRE(
            walk.saved.try_emplace(name.str(), walk.valueOf(visit.item(first + index))).second,
            "it saves two tensors as {0}", quoted(name));
  } catch (const Refusal &refusal) {
    walk.lostWrites.push_back(walk.fail(visit, refusal.what()));
  }
  return {};
}

/// The sizes of the variable that `value` is assigned to, or else those that the model declares.
std::optional<Ints> restoredSizes(const Walk &walk, mlir::Value value) {
  std::optional<Ints> declared;
  SmallVector<mlir::Value> pending = {value};
  while (!pending.empty()) {
    mlir::Value next = pending.pop_back_val();
    if (auto ranked = dyn_cast<mlir::RankedTensorType>(next.getType()))
      declared = Ints(ranked.getShape());
    for (mlir::Operation *user : next.getUsers()) {
      StringRef kind = user->getName().stripDialect();
      if (llvm::is_contained({"Identity", "Cast", "EnsureShape"}, kind))
        pending.push_back(user->getResult(0));
      const Item *target = kind == "AssignVariableOp" || kind == "Assign"
                               ? walk.itemOf(user->getOperand(0))
                               : nullptr;
      if (const Handle *handle = target ? target->as<Handle>() : nullptr)
        if (const Variable *variable = walk.store.variableAt(handle->cell);
            variable && variable->declared)
          return variable->declared;
    }
  }
  return declared;
}

Items restore(Visit &visit) {
  Walk &walk = visit.walk;
  Items results;
  try {
    LATHE_REQUIRE(walk.comesFromText(visit.item(0)), "its file is not named by an input");
    for (auto [index, name] : llvm::enumerate(tensorNames(visit, visit.op->getNumResults()))) {
      std::optional<Ints> sizes = restoredSizes(walk, visit.op->getResult(index));
      LATHE_REQUIRE(sizes, "the shape of {0} is unknown; assign it to a variable", quoted(name));
      Spec spec = Spec::of(visit.node().resultType(index), *sizes);
      Val &input = walk.restored[name.str()];
      input = input ? input : walk.addInput(name, spec);
      LATHE_REQUIRE(input.spec().fits(spec), "{0} is restored with two types", quoted(name));
      results.emplace_back(input);
    }
  } catch (const Refusal &refusal) {
    results.assign(visit.op->getNumResults(), walk.fail(visit, refusal.what()));
  }
  return results;
}

} // namespace

void addCheckpointOps(Handlers &table) {
  table["Save"] = table["SaveV2"] = {Handler::Kind::Routes, save};
  table["Restore"] = table["RestoreV2"] = {Handler::Kind::Routes, restore};
}

} // namespace lathe::tf
