#include "formats/tf/dialect/GlobalShapes.h"

#include "formats/tf/dialect/KnownOps.h"
#include "ir/dialect/Mesh.h"
#include "passes/ProgramPass.h"
#include "support/Names.h"

namespace lathe::tf {
namespace {

/// Null unless `value` is an argument of a function.
Function functionOf(mlir::Value value) {
  auto argument = dyn_cast<mlir::BlockArgument>(value);
  return argument && argument.getOwner()->isEntryBlock()
             ? dyn_cast<Function>(argument.getOwner()->getParentOp())
             : nullptr;
}

std::string label(mlir::Value value) {
  if (auto result = dyn_cast<mlir::OpResult>(value))
    return format("result {0} of {1} {2}", result.getResultNumber(),
                  printable(result.getOwner()->getName().getStringRef()),
                  quoted(sourceName(value.getLoc())));
  Function function = functionOf(value);
  return format("argument {0} of {1}", llvm::cast<mlir::BlockArgument>(value).getArgNumber(),
                function ? quoted(function.getName()) : "a region");
}

/// An op has a list `name` with an item for each result, and an argument has "tf." and `name`.
mlir::Attribute annotation(mlir::Value value, StringRef name) {
  if (Function function = functionOf(value))
    return function.getArgAttr(llvm::cast<mlir::BlockArgument>(value).getArgNumber(),
                               ("tf." + name).str());
  auto result = dyn_cast<mlir::OpResult>(value);
  auto list = result ? result.getOwner()->getAttrOfType<mlir::ArrayAttr>(name) : nullptr;
  return list && result.getResultNumber() < list.size() ? list[result.getResultNumber()] : nullptr;
}

/// The op that gives `value`, and then those that take it, as far as they are tf.DTensorLayout.
SmallVector<DTensorLayoutOp> adjacentLayouts(mlir::Value value) {
  SmallVector<DTensorLayoutOp> found;
  if (auto source = value.getDefiningOp<DTensorLayoutOp>())
    found.push_back(source);
  for (mlir::Operation *user : value.getUsers())
    if (auto layout = dyn_cast<DTensorLayoutOp>(user))
      found.push_back(layout);
  return found;
}

/// Absent for an unknown rank.
std::optional<Ints> declaredShape(mlir::Type type) {
  auto tensor = dyn_cast<mlir::TensorType>(type);
  llvm::TypeSwitch<mlir::Type>(plainElementType(type))
      .Case<ResourceType, VariantType>([&](auto handle) {
        tensor = handle.getSubtypes().size() == 1 ? handle.getSubtypes()[0] : mlir::TensorType();
      });
  return tensor && tensor.hasRank() ? std::optional(Ints(tensor.getShape())) : std::nullopt;
}

std::optional<Ints> knownShape(mlir::Value value) {
  std::optional<Ints> shape = declaredShape(value.getType());
  StringRef witness = "its type";
  auto admit = [&](mlir::Attribute attribute, StringRef source) {
    auto stated = llvm::dyn_cast_if_present<ShapeAttr>(attribute);
    if (!stated || !stated.sizes())
      return;
    IntsRef sizes = *stated.sizes();
    if (!shape)
      shape = Ints(sizes.size(), kUnknown);
    LATHE_REQUIRE(Spec::of(DType::F32, sizes).fits(Spec::of(DType::F32, *shape)),
                  "the global shape of {0} is {1} by {2}, but {3} by {4}\n"
                  "note: export the model before DTensor divides it",
                  label(value), shapeText(*shape), witness, shapeText(sizes), source);
    for (auto [known, size] : llvm::zip(*shape, sizes))
      known = size == kUnknown ? known : size;
    if (IntsRef(*shape) == sizes)
      witness = source;
  };
  admit(annotation(value, "_global_shape"),
        isa<mlir::OpResult>(value) ? "_global_shape" : "tf._global_shape");
  for (DTensorLayoutOp layout : adjacentLayouts(value))
    admit(layout.getGlobalShape(), "a tf.DTensorLayout");
  return shape;
}

std::optional<ModelLayout> layoutOf(mlir::Value value) {
  mlir::Operation *source = value.getDefiningOp();
  if (source && source->getName().getStringRef() == "tf.Relayout")
    return parseLayout(source->getAttr("layout"));
  SmallVector<DTensorLayoutOp> adjacent = adjacentLayouts(value);
  return parseLayout(adjacent.empty() ? attachedLayout(value) : adjacent.front().getLayout());
}

/// Puts a tf.Relayout of `value` where `builder` is, if `layout` says anything.
mlir::Value relayout(mlir::OpBuilder &builder, mlir::Value value, mlir::Attribute layout) {
  if (!parseLayout(layout))
    return value;
  auto text = dyn_cast<LayoutAttr>(layout);
  mlir::OperationState state(value.getLoc(), opNamed("Relayout", value.getContext()), value,
                             value.getType());
  state.addAttribute("layout", text ? builder.getStringAttr(text.getText()) : layout);
  return builder.create(state)->getResult(0);
}

void adoptArgumentAnnotations(Function function) {
  auto builder = mlir::OpBuilder::atBlockBegin(&function.front());
  for (mlir::BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<mlir::TensorType>(argument.getType());
    std::optional<Ints> shape = knownShape(argument);
    if (type && shape && toDType(type.getElementType()))
      argument.setType(type.clone(*shape));
    if (mlir::Value laid = relayout(builder, argument, attachedLayout(argument)); laid != argument)
      argument.replaceAllUsesExcept(laid, laid.getDefiningOp());
  }
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), function.getResultTypes()));
}

void adoptResultLayouts(Function function) {
  auto end = dyn_cast<mlir::func::ReturnOp>(function.front().back());
  if (!end)
    return;
  mlir::OpBuilder builder(end);
  for (mlir::OpOperand &result : end->getOpOperands())
    result.set(relayout(builder, result.get(),
                        function.getResultAttr(result.getOperandNumber(), "tf._default_layout")));
}

void annotateShapes(Function function) {
  auto attribute = [&](const Ints &shape) -> mlir::Attribute {
    return ShapeAttr::get(function.getContext(), shape, false);
  };
  for (auto [index, argument] : llvm::enumerate(function.getArguments())) {
    function.setArgAttr(index, "tf._global_shape", attribute(globalShape(argument)));
    function.setArgAttr(index, "tf._local_shape", attribute(localShape(argument)));
  }
  function.walk([&](mlir::Operation *op) {
    auto annotate = [&](StringRef name, Ints (*shapeOf)(mlir::Value)) {
      auto shapes = llvm::map_to_vector(
          op->getResults(), [&](mlir::Value result) { return attribute(shapeOf(result)); });
      if (!shapes.empty())
        op->setAttr(name, mlir::ArrayAttr::get(op->getContext(), shapes));
    };
    annotate("_global_shape", globalShape);
    annotate("_local_shape", localShape);
  });
}

} // namespace

// As in "sharding_specs:x,unsharded, mesh:NAME|x=2,y=2|DEVICES".
std::optional<ModelLayout> parseLayout(mlir::Attribute attribute) {
  StringRef text;
  if (auto layout = llvm::dyn_cast_if_present<LayoutAttr>(attribute))
    text = layout.getText();
  else if (auto string = llvm::dyn_cast_if_present<mlir::StringAttr>(attribute))
    text = string.getValue();
  auto [specs, mesh] = text.trim().split("mesh:");
  StringRef meshAxes = mesh.split('|').second.split('|').first;
  if (!specs.consume_front("sharding_specs:") || meshAxes.trim().empty())
    return std::nullopt;
  ModelLayout layout;
  for (StringRef axis : llvm::split(meshAxes, ','))
    layout.addMeshAxis(axis.split('=').first.trim(), axis.split('=').second.trim());
  for (StringRef item : llvm::split(specs.trim(", \t\r\n"), ',')) {
    StringRef spec = item.trim();
    if (spec.empty() || spec == "scalar")
      return std::nullopt;
    if (bool isOpen = spec == "any" || spec == "match";
        isOpen || spec == "unsharded" || spec == "*")
      layout.addDimension({}, isOpen);
    else
      layout.addDimension(ModelLayout::spellable(spec));
  }
  return layout.leavesAllOpen() ? std::nullopt : std::optional(layout);
}

mlir::Attribute attachedLayout(mlir::Value value) { return annotation(value, "_layout"); }

Ints globalShape(mlir::Value value) {
  std::optional<Ints> shape = knownShape(value);
  LATHE_REQUIRE(shape, "{0} has an unknown rank", label(value));
  return *shape;
}

Ints staticGlobalShape(mlir::Value value) {
  Ints shape = globalShape(value);
  LATHE_REQUIRE(!llvm::is_contained(shape, kUnknown),
                "{0} has the global shape {1}, where a static one is needed", label(value),
                shapeText(shape));
  return shape;
}

Ints localShape(mlir::Value value) {
  std::optional<ModelLayout> stated = layoutOf(value);
  if (stated)
    llvm::replace(stated->dimensions, std::string("?"), std::string("_"));
  if (!stated || llvm::count(stated->dimensions, "_") == std::ssize(stated->dimensions))
    return globalShape(value);
  Ints shape = staticGlobalShape(value);
  Mesh mesh = Mesh::parse(stated->mesh);
  return mesh.localShape(shape, mesh.parseLayout(stated->text(), std::ssize(shape), label(value)));
}

void adoptAnnotations(mlir::ModuleOp module) {
  module.walk([](mlir::Operation *op) { llvm::for_each(op->getResults(), knownShape); });
  for (Function function : module.getOps<Function>())
    if (!function.isExternal()) {
      adoptArgumentAnnotations(function);
      adoptResultLayouts(function);
    }
}

void registerAnnotateShapes() {
  mlir::registerPass([] {
    return createProgramPass("tf-annotate-shapes",
                             "Writes down each value's global and local shape",
                             [](mlir::Operation *root) {
                               root->walk([](Function function) {
                                 if (!function.isExternal())
                                   annotateShapes(function);
                               });
                             });
  });
}

} // namespace lathe::tf
