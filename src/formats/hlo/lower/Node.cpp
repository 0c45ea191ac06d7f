#include "formats/hlo/lower/Node.h"

#include "formats/hlo/form/OpTable.h"
#include "formats/hlo/lower/Lowerer.h"
#include "formats/hlo/lower/QuantizedTypes.h"
#include "ir/build/Bounds.h"
#include "ir/rewrite/Fold.h"

namespace lathe::hlo {

ArrayRef<Val> Node::operands(int64_t begin, int64_t count) const {
  LATHE_REQUIRE(begin >= 0 && count >= 0 && begin + count <= std::ssize(inputs),
                "it has only {0} tensor operands", inputs.size());
  return ArrayRef<Val>(inputs).slice(begin, count);
}

Sizes Node::sizesOperand(int64_t index) const {
  Val operand = (*this)[index];
  LATHE_REQUIRE(isInteger(operand.dtype()) && operand.isStatic() &&
                    elementCount(operand.shape()) <= kTrackedElements,
                "operand {0} must be a short list of integers, but is {1}", index,
                typeText(operand.spec()));
  Sizes sizes = operand;
  for (const Size &size : sizes)
    if (size.isStatic())
      requireAmount(size.value(), "a size");
  return sizes;
}

Ints Node::intsOperand(int64_t index) const {
  Sizes sizes = sizesOperand(index);
  if (llvm::all_of(sizes, std::mem_fn(&Size::isStatic)))
    return llvm::map_to_vector<6>(sizes, std::mem_fn(&Size::value));
  Tensor value = constantValue((*this)[index]);
  LATHE_REQUIRE(value, "operand {0} must be known at compile time; fix the shapes with --input",
                index);
  Ints known = value.toVector<int64_t>();
  for (int64_t size : known)
    requireAmount(size, "a size");
  return known;
}

Size Node::sizeOperand(int64_t index) const {
  Sizes sizes = sizesOperand(index);
  LATHE_REQUIRE(sizes.size() == 1, "operand {0} must be one integer", index);
  return sizes.front();
}

Sizes Node::shapeOperand(int64_t index, int64_t result) const {
  Sizes shape = sizesOperand(index);
  if (mlir::TensorType type = declared(result); type.hasRank())
    for (auto [size, fixed] : llvm::zip(shape, type.getShape()))
      if (fixed != kUnknown && !size.isStatic())
        size = fixed;
  return shape;
}

mlir::TensorType Node::declaredOperand() const {
  TensorTypes types = tensorsIn(op->getOperandTypes());
  LATHE_REQUIRE(!types.empty(), "it has no tensor operands");
  return types.front();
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
  return op->getRegion(index).front();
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
                     addControlFlow, addCollectives, addLinearAlgebra, addRandom, addQuantization})
      add(table);
    return table;
  }();
  return kTable;
}

/// Whether a custom call or a composite, which nothing has checked as the op `name`, can be that.
static bool canBe(mlir::Operation *op, StringRef name) {
  auto lowering = lowerings().find(name);
  const OpRow *row = findOp(name);
  return lowering != lowerings().end() && lowering->second.kind != OpKind::Passing &&
         lowering->second.callee.empty() && row && row->operands.allows(op->getNumOperands()) &&
         row->results.allows(op->getNumResults()) && row->regions.allows(0);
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
          canBe(op, known))
        return {known, fields.fields(isCustom ? "mhlo.attributes" : "composite_attributes")};
  return {isCustom ? ("@" + target).str() : name.str(), fields};
}

Margins paddingOf(const Node &node, int64_t count) {
  Ints pairs;
  for (const Ints &row : node.table("padding")) {
    LATHE_REQUIRE(row.size() == 2, "the padding must be {0} pairs", count);
    pairs.append(row);
  }
  return Margins::ofPairs(pairs.empty() ? Ints(2 * count, 0) : pairs, count);
}

} // namespace lathe::hlo
