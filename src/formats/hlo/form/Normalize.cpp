#include "formats/hlo/form/Normalize.h"

#include "formats/hlo/form/DeclaredTypes.h"
#include "formats/hlo/form/Diagnostics.h"
#include "formats/hlo/form/Dialects.h"
#include "formats/hlo/form/Form.h"
#include "formats/hlo/form/OpTable.h"
#include "ir/dialect/Program.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Verifier.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/StringSwitch.h"

namespace lathe::hlo {
namespace {

mlir::NamedAttrList normalizeFields(mlir::DictionaryAttr attributes, ArrayRef<Field> fields);

mlir::Attribute normalizeEnum(mlir::Attribute value, const Field &field) {
  const EnumRow &row = *findEnum(field.type);
  if (auto number = dyn_cast<mlir::IntegerAttr>(value))
    return mlir::StringAttr::get(value.getContext(),
                                 row.nameOf(number.getValue().getLimitedValue()));
  auto name = dyn_cast<mlir::StringAttr>(value);
  LATHE_REQUIRE(name, "the attribute '{0}' must be a {1}", field.name, field.type);
  row.numberOf(name);
  return name;
}

mlir::Attribute normalizeSymbol(mlir::Attribute value, const Field &field) {
  if (auto name = dyn_cast<mlir::StringAttr>(value))
    return mlir::FlatSymbolRefAttr::get(name);
  LATHE_REQUIRE(isa<mlir::FlatSymbolRefAttr>(value), "the attribute '{0}' must name a function",
                field.name);
  return value;
}

/// The attribute as the form holds it, or null for one that says nothing.
mlir::Attribute normalizeField(mlir::DictionaryAttr owner, const Field &field) {
  mlir::Builder builder(owner.getContext());
  mlir::Attribute value = owner.get(field.name);
  Fields fields(owner);
  auto array = dyn_cast<mlir::ArrayAttr>(value);
  switch (field.kind) {
  case Kind::Unit:
    return fields.flag(field.name) ? builder.getBoolAttr(true) : nullptr;
  case Kind::List:
  case Kind::Flags: {
    Ints list = fields.ints(field.name);
    LATHE_REQUIRE(list.size() <= limits::kRank, "the attribute '{0}' is for more than {1} axes",
                  field.name, limits::kRank);
    return builder.getDenseI64ArrayAttr(list);
  }
  case Kind::Table: // Replica groups may be given as a mesh's axes.
    return isa<mlir::OpaqueAttr>(value)
               ? value
               : tableAttribute(fields.table(field.name), builder.getContext());
  case Kind::Symbol:
    return normalizeSymbol(value, field);
  case Kind::Enum:
    value = normalizeEnum(value, field);
    return value == builder.getStringAttr("NOTYPE") ? nullptr : value;
  case Kind::Enums:
  case Kind::Symbols:
  case Kind::Array: {
    LATHE_REQUIRE(array, "the attribute '{0}' must be an array", field.name);
    SmallVector<mlir::Attribute> elements(array.getValue());
    for (mlir::Attribute &element : elements)
      if (field.kind == Kind::Enums)
        element = normalizeEnum(element, field);
      else if (field.kind == Kind::Symbols)
        element = normalizeSymbol(element, field);
    return elements.empty() ? nullptr : builder.getArrayAttr(elements);
  }
  case Kind::Struct:
    if (fields.fields(field.name).text("mode", "") == "DEFAULT")
      return nullptr;
    return builder.getDictionaryAttr(
        normalizeFields(llvm::cast<mlir::DictionaryAttr>(value), structFields(field.type)));
  default:
    return value;
  }
}

mlir::NamedAttrList normalizeFields(mlir::DictionaryAttr attributes, ArrayRef<Field> fields) {
  mlir::NamedAttrList normal;
  for (mlir::NamedAttribute attribute : attributes) {
    const Field *field = findField(fields, attribute.getName());
    if (mlir::Attribute value = field ? normalizeField(attributes, *field) : attribute.getValue())
      normal.append(attribute.getName(), value);
  }
  return normal;
}

std::string currentName(StringRef name, Fields fields) {
  if (!name.consume_front("mhlo."))
    return name.str();
  std::string op = name.str();
  if (op != "cross-replica-sum")
    llvm::replace(op, '-', '_');
  if (op == "topk" && fields.flag("largest", true))
    return "chlo.top_k";
  std::string stable = "stablehlo." + llvm::StringSwitch<std::string>(op)
                                          .Case("copy", "convert")
                                          .Case("rng_normal", "rng")
                                          .Case("rng_uniform", "rng")
                                          .Default(op);
  return !findOp(stable) && findOp("chlo." + op) ? "chlo." + op : stable;
}

/// Puts an op of another name or other attributes in the place of `op`.
mlir::Operation *replace(mlir::Operation *op, StringRef name, mlir::NamedAttrList attributes) {
  mlir::OperationState state(op->getLoc(), name);
  state.addOperands(op->getOperands());
  state.addTypes(op->getResultTypes());
  state.attributes = std::move(attributes);
  for (mlir::Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  mlir::Operation *made = mlir::OpBuilder(op).create(state);
  op->replaceAllUsesWith(made);
  op->erase();
  return made;
}

bool isReturn(StringRef name) {
  return llvm::is_contained({"func.return", "stablehlo.return", "sdy.return"}, name);
}

mlir::Operation *respell(mlir::Operation *op) {
  StringRef old = op->getName().getStringRef();
  mlir::NamedAttrList all(op->getAttrDictionary());
  auto properties = llvm::dyn_cast_if_present<mlir::DictionaryAttr>(op->getPropertiesAsAttribute());
  if (properties)
    for (mlir::NamedAttribute property : properties)
      all.set(property.getName(), property.getValue());
  if (old == "mhlo.rng_uniform" || old == "mhlo.rng_normal")
    all.set("rng_distribution",
            mlir::StringAttr::get(op->getContext(), old.split('_').second.upper()));
  mlir::DictionaryAttr attributes = all.getDictionary(op->getContext());
  std::string name = currentName(old, attributes);
  if (isReturn(name) && isa<Function>(op->getParentOp()))
    name = "func.return";
  if (const OpRow *row = findOp(name))
    all = normalizeFields(attributes, row->fields);
  if (name == "stablehlo.dynamic_conv") // Before 0.20 it had one that its operand overrode.
    all.erase("padding");
  if (all.get("operand_layouts") || all.get("result_layouts")) // They come as a pair.
    for (StringRef layouts : {"operand_layouts", "result_layouts"})
      if (!all.get(layouts))
        all.set(layouts, mlir::ArrayAttr::get(op->getContext(), {}));
  if (properties || name != old)
    return replace(op, name, all);
  op->setAttrs(all.getDictionary(op->getContext()));
  return op;
}

void checkCount(Count count, int64_t actual, StringRef what) {
  LATHE_REQUIRE(count.allows(actual), "it has {0} {1}, and must have {2}{3}", actual, what,
                count.orMore ? "at least " : "", count.least);
}

/// The verifiers of other registered ops are then never run.
bool belongs(mlir::Operation *op, int64_t depth) {
  return !op->isRegistered() || (isa<Function>(op) && depth == 0) ||
         isa<mlir::func::CallOp, mlir::func::ReturnOp>(op);
}

class Normalizer {
public:
  void visit(mlir::Region &region, int64_t depth) {
    mlir::Block &block = region.front();
    defined.insert_range(block.getArguments());
    for (mlir::Operation &original : llvm::make_early_inc_range(block)) {
      mlir::Operation *op = visit(&original, depth);
      for (mlir::Region &inner : op->getRegions())
        visit(inner, depth + 1);
      defined.insert_range(op->getResults());
    }
    for (mlir::Value argument : block.getArguments())
      defined.erase(argument);
    for (mlir::Operation &op : block)
      for (mlir::Value result : op.getResults())
        defined.erase(result);
  }

private:
  mlir::Operation *visit(mlir::Operation *op, int64_t depth) {
    try {
      if (!op->isRegistered())
        op = respell(op);
      LATHE_REQUIRE(depth < limits::kNesting, "regions are nested more than {0} deep", depth);
      LATHE_REQUIRE(belongs(op, depth), "it has no place here in a module of StableHLO");
      check(op);
      return op;
    } catch (const Refusal &refusal) {
      std::string place = sourceName(op->getLoc());
      refuse("{0}{1} is malformed: {2}", printable(op->getName().getStringRef()),
             place.empty() ? "" : " at " + quoted(place), refusal.what());
    }
  }

  void check(mlir::Operation *op) {
    if (const OpRow *row = findOp(op->getName().getStringRef())) {
      checkCount(row->operands, op->getNumOperands(), "operands");
      checkCount(row->results, op->getNumResults(), "results");
      checkCount(row->regions, op->getNumRegions(), "regions");
    }
    for (mlir::Value operand : op->getOperands())
      LATHE_REQUIRE(defined.contains(operand), "an operand is used before it is defined");
    for (mlir::Type type : op->getResultTypes())
      types.check(type);
    for (mlir::Region &region : op->getRegions()) {
      LATHE_REQUIRE(region.hasOneBlock() && !region.front().empty() &&
                        isReturn(currentName(region.front().back().getName().getStringRef(),
                                             mlir::DictionaryAttr())),
                    "a body must be one block that ends in a return");
      for (mlir::Type type : region.getArgumentTypes())
        types.check(type);
    }
    LATHE_REQUIRE(!isReturn(op->getName().getStringRef()) || !op->getNextNode(),
                  "operations follow it");
    auto resource = op->getAttrOfType<mlir::DenseResourceElementsAttr>("value");
    LATHE_REQUIRE(!resource || resource.getRawHandle().getBlob(),
                  "its elements were left out of the file\n"
                  "note: print the module without eliding large constants");
  }

  llvm::DenseSet<mlir::Value> defined;
  TypeLimits types;
};

} // namespace

void normalize(mlir::ModuleOp module) {
  loadDialects(module.getContext());
  LATHE_REQUIRE(module->getNumRegions() == 1 && module.getBodyRegion().hasOneBlock(),
                "a module must have one block");
  // A declaration is of no use. The verifier then refuses any call of one.
  for (Function function : llvm::make_early_inc_range(module.getOps<Function>()))
    if (function->getNumRegions() == 1 && function->use_empty() && function.isExternal())
      function.erase();
  Normalizer().visit(module.getBodyRegion(), 0);
  refuseOnFailure(module.getContext(), [&] { return mlir::verify(module); });
}

} // namespace lathe::hlo
