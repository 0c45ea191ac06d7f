#include "hlo/lower/Node.h"

#include "hlo/lower/Lowerer.h"
#include "ir/Fold.h"

namespace lathe::hlo {

ArrayRef<Val> Node::operands(int64_t begin, int64_t count) const {
  LATHE_REQUIRE(begin >= 0 && count >= 0 && begin + count <= inputs.size(),
                "it has only {0} tensor operands", inputs.size());
  return ArrayRef<Val>(inputs).slice(begin, count);
}

Ints Node::intsOperand(int64_t index) const {
  Val operand = (*this)[index];
  if (std::optional<Ints> known = operand.ints())
    return *known;
  Tensor value = constantValue(operand);
  LATHE_REQUIRE(value, "operand {0} must be known at compile time; fix the shapes with --input",
                index);
  return value.toVector<int64_t>();
}

Sizes Node::shapeOperand(int64_t index, int64_t result) const {
  Sizes shape = (*this)[index];
  if (mlir::TensorType type = declared(result); type.hasRank())
    for (auto [size, fixed] : llvm::zip(shape, type.getShape()))
      if (fixed != kUnknown && !size.isStatic())
        size = fixed;
  return shape;
}

mlir::TensorType Node::declared(int64_t result) const {
  LATHE_REQUIRE(result < results.size(), "it has only {0} tensor results", results.size());
  return results[result];
}

Ints Node::resultShape(int64_t result) const {
  LATHE_REQUIRE(declared(result).hasStaticShape(), "its result must have a static shape");
  return Ints(declared(result).getShape());
}

mlir::Block &Node::region(int64_t index) const {
  LATHE_REQUIRE(index < op->getNumRegions(), "it lacks a region");
  return onlyBlock(op->getRegion(index));
}

mlir::Block &Node::calledComputation() const {
  auto called = llvm::dyn_cast_if_present<mlir::ArrayAttr>(get("called_computations"));
  LATHE_REQUIRE(called && called.size() == 1 && isa<mlir::FlatSymbolRefAttr>(called[0]),
                "it must name one function in called_computations");
  return lowerer.function(llvm::cast<mlir::FlatSymbolRefAttr>(called[0]).getValue());
}

const Lowerings &lowerings() {
  static const Lowerings kTable = [] {
    Lowerings table;
    for (auto add : {addElementwise, addMovement, addProducts, addReductions, addSorting,
                     addControlFlow, addLinearAlgebra, addRandom})
      add(table);
    return table;
  }();
  return kTable;
}

std::pair<std::string, Fields> identify(mlir::Operation *op) {
  StringRef name = op->getName().getStringRef();
  Fields fields(op);
  bool isCustom = name == "stablehlo.custom_call";
  if (!isCustom && name != "stablehlo.composite")
    return {name.str(), fields};
  StringRef target = fields.text(isCustom ? "call_target_name" : "name");
  auto [dialect, wrapped] = target.split('.');
  if (dialect == "mhlo" || dialect == "chlo")
    for (StringRef prefix : {"chlo.", "stablehlo."})
      if (std::string known = (prefix + (wrapped == "topk" ? "top_k" : wrapped)).str();
          lowerings().contains(known))
        return {known, fields.fields(isCustom ? "mhlo.attributes" : "composite_attributes")};
  return {isCustom ? ("@" + target).str() : name.str(), fields};
}

std::pair<Sizes, Sizes> paddingOf(const Node &node, int64_t count) {
  SmallVector<Ints> rows = node.table("padding");
  if (rows.empty())
    rows.assign(count, Ints{0, 0});
  Sizes low, high;
  for (const Ints &row : rows) {
    LATHE_REQUIRE(rows.size() == count && row.size() == 2, "the padding must be {0} pairs", count);
    low.push_back(row[0]);
    high.push_back(row[1]);
  }
  return {low, high};
}

std::pair<Sizes, Sizes> paddingOf(Val table, int64_t count) {
  Sizes amounts = reshape(table, {2 * count}), low, high;
  for (int64_t axis : range(count)) {
    low.push_back(amounts[2 * axis]);
    high.push_back(amounts[2 * axis + 1]);
  }
  return {low, high};
}

} // namespace lathe::hlo
