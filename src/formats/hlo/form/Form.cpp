#include "formats/hlo/form/Form.h"

#include "formats/hlo/form/Dialects.h"
#include "support/Limits.h"
#include "support/Refusal.h"
#include "tensor/Shape.h"

namespace lathe::hlo {
namespace {

template <typename Kind> Kind as(mlir::Attribute value, StringRef name, StringRef kind) {
  LATHE_REQUIRE(value, "the attribute '{0}' is missing", name);
  auto typed = dyn_cast<Kind>(value);
  LATHE_REQUIRE(typed, "the attribute '{0}' must be {1}", name, kind);
  return typed;
}

int64_t toInteger(const llvm::APInt &value, mlir::Type type) {
  bool isUnsigned = type.isUnsignedInteger() || type.isInteger(1);
  return (isUnsigned ? value.zextOrTrunc(64) : value.sextOrTrunc(64)).getSExtValue();
}

Ints toInts(mlir::Attribute value, StringRef name) {
  constexpr StringRef kKind = "a list of integers";
  constexpr int64_t kLongestSplat = 2 * limits::kRank; // A pair for each axis.
  Ints list;
  if (auto dense = dyn_cast<mlir::DenseIntElementsAttr>(value)) {
    LATHE_REQUIRE(elementCount(dense.getType().getShape()) <= kLongestSplat || !dense.isSplat(),
                  "the attribute '{0}' is too long", name);
    for (const llvm::APInt &element : dense)
      list.push_back(toInteger(element, dense.getElementType()));
  } else if (auto array = dyn_cast<mlir::ArrayAttr>(value)) {
    for (mlir::Attribute element : array) {
      auto integer = as<mlir::IntegerAttr>(element, name, kKind);
      list.push_back(toInteger(integer.getValue(), integer.getType()));
    }
  } else if (auto flags = dyn_cast<mlir::DenseBoolArrayAttr>(value)) {
    llvm::append_range(list, flags.asArrayRef());
  } else {
    llvm::append_range(list, as<mlir::DenseI64ArrayAttr>(value, name, kKind).asArrayRef());
  }
  // These are axes, sizes and devices. Sums and products of two then cannot overflow.
  for (int64_t element : list)
    LATHE_REQUIRE(llvm::isInt<32>(element), "the attribute '{0}' holds {1}, which is over 32 bits",
                  name, element);
  return list;
}

} // namespace

mlir::OwningOpRef<mlir::ModuleOp> createModule(mlir::MLIRContext *context) {
  loadDialects(context);
  return mlir::ModuleOp::create(mlir::UnknownLoc::get(context));
}

mlir::Type tokenType(mlir::MLIRContext *context) {
  return mlir::OpaqueType::get(mlir::StringAttr::get(context, "stablehlo"), "token");
}

bool isToken(mlir::Type type) {
  auto opaque = dyn_cast<mlir::OpaqueType>(type);
  return opaque && opaque.getDialectNamespace() == "stablehlo" && opaque.getTypeData() == "token";
}

mlir::ArrayAttr tableAttribute(ArrayRef<Ints> rows, mlir::MLIRContext *context) {
  SmallVector<mlir::Attribute> attributes;
  for (const Ints &row : rows)
    attributes.push_back(mlir::DenseI64ArrayAttr::get(context, row));
  return mlir::ArrayAttr::get(context, attributes);
}

Grid toGrid(ArrayRef<Ints> table, StringRef name) {
  Grid grid{static_cast<int64_t>(table.size()), name == "replica_groups" ? 0 : 2};
  for (const Ints &row : table)
    grid.columns = std::max<int64_t>(grid.columns, row.size());
  for (const Ints &row : table) {
    grid.elements.append(row);
    grid.elements.append(grid.columns - row.size(), -1);
  }
  return grid;
}

int64_t Fields::integer(StringRef name, std::optional<int64_t> otherwise) const {
  if (otherwise && !has(name))
    return *otherwise;
  auto value = as<mlir::IntegerAttr>(get(name), name, "an integer");
  return toInteger(value.getValue(), value.getType());
}

double Fields::number(StringRef name) const {
  return as<mlir::FloatAttr>(get(name), name, "a number").getValueAsDouble();
}

bool Fields::flag(StringRef name, bool otherwise) const {
  if (!has(name))
    return otherwise;
  return isa<mlir::UnitAttr>(get(name)) ||
         as<mlir::BoolAttr>(get(name), name, "true or false").getValue();
}

StringRef Fields::text(StringRef name, std::optional<StringRef> otherwise) const {
  if (otherwise && !has(name))
    return *otherwise;
  if (auto symbol = llvm::dyn_cast_if_present<mlir::FlatSymbolRefAttr>(get(name)))
    return symbol.getValue();
  return as<mlir::StringAttr>(get(name), name, "a name").getValue();
}

Ints Fields::ints(StringRef name) const { return has(name) ? toInts(get(name), name) : Ints(); }

Ints Fields::ints(StringRef name, int64_t count, int64_t otherwise) const {
  Ints list = ints(name);
  if (list.empty())
    list.assign(count, otherwise);
  LATHE_REQUIRE(list.size() == count, "the attribute '{0}' must have {1} integers, not {2}", name,
                count, list.size());
  return list;
}

SmallVector<Ints> Fields::table(StringRef name) const {
  SmallVector<Ints> rows;
  if (!has(name))
    return rows;
  auto dense = dyn_cast<mlir::DenseIntElementsAttr>(get(name));
  if (dense && (dense.getType().getRank() == 2 || elementCount(dense.getType().getShape()) == 0)) {
    Ints all = toInts(dense, name);
    for (IntsRef rest = all; !rest.empty(); rest = rest.drop_front(rows.back().size()))
      rows.emplace_back(rest.take_front(dense.getType().getDimSize(1)));
    return rows;
  }
  for (mlir::Attribute row : as<mlir::ArrayAttr>(get(name), name, "a table of integers"))
    rows.push_back(toInts(row, name));
  return rows;
}

Fields Fields::fields(StringRef name) const {
  return has(name) ? as<mlir::DictionaryAttr>(get(name), name, "a struct") : nullptr;
}

} // namespace lathe::hlo
