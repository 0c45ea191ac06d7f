#include "formats/hlo/Decode.h"
#include "formats/hlo/bytecode/EntryReader.h"
#include "formats/hlo/bytecode/VhloOps.h"
#include "formats/hlo/form/Dialects.h"
#include "formats/hlo/form/Normalize.h"
#include "ir/dialect/Dialect.h"
#include "mlir/Bytecode/Encoding.h"
#include "support/Limits.h"
#include "support/Names.h"

namespace lathe::hlo {
namespace {

using namespace mlir::bytecode;

constexpr StringRef kCast = "builtin.unrealized_conversion_cast";

/// What an op of the file is in the form.
struct KnownOp {
  std::string name;
  std::vector<Slot> slots;
};

KnownOp identify(const Container::OpName &op) {
  std::string name = (op.dialect + "." + op.name).str();
  if (name == "builtin.module" || name == kCast)
    return {name};
  int version = 1;
  if (op.dialect == "vhlo") {
    auto [base, suffix] = op.name.rsplit("_v");
    name = (base == "func" || base == "call" ? "func." : "stablehlo.") + base.str();
    if (suffix.getAsInteger(10, version))
      version = 0;
  }
  std::optional<std::vector<Slot>> slots = slotsOf(name, version);
  LATHE_REQUIRE(slots && op.dialect != "builtin", "it has the unknown operation {0}",
                quoted((op.dialect + "." + op.name).str()));
  return {name, *slots};
}

/// VHLO gives every attribute, and these values stand for none.
bool standsForNone(const Slot &slot, mlir::Attribute value) {
  if (auto type = dyn_cast<mlir::TypeAttr>(value))
    return isa<mlir::NoneType>(type.getValue());
  if (auto array = dyn_cast<mlir::ArrayAttr>(value))
    return array.empty();
  if (auto text = dyn_cast<mlir::StringAttr>(value))
    return text.empty() && (slot.name == "sym_visibility" || slot.name == "backend_config");
  auto integer = dyn_cast<mlir::IntegerAttr>(value);
  return integer && slot.name == "channel_id" && integer.getValue().isZero();
}

/// Gathers the fields that VHLO spreads back into their structs.
void restructure(mlir::NamedAttrList &attributes, ArrayRef<Slot> slots) {
  for (const Slot &slot : slots) {
    mlir::Attribute value = attributes.erase(slot.name);
    if (!value || standsForNone(slot, value))
      continue;
    mlir::MLIRContext *context = value.getContext();
    if (Tensor list = isa<WeightsAttr>(value) && slot.name != "value" ? toTensor(value) : Tensor())
      value = toDenseAttribute(list, context);
    if (auto name = dyn_cast<mlir::StringAttr>(value); name && slot.field->kind == Kind::Symbol)
      value = mlir::FlatSymbolRefAttr::get(name);
    if (slot.owner) {
      mlir::NamedAttrList fields(
          llvm::dyn_cast_if_present<mlir::DictionaryAttr>(attributes.get(slot.owner->name)));
      fields.set(slot.field->name, value);
      value = fields.getDictionary(context);
    }
    attributes.set(slot.owner ? slot.owner->name : slot.name, value);
  }
}

class OpReader {
public:
  OpReader(const Container &container, const FileRef &file, mlir::MLIRContext *context)
      : container(container), entries(container, file, context), context(context),
        ops(llvm::map_to_vector<0>(container.opNames, identify)), unclaimed(container.ops.size()) {}

  Module read() {
    Cursor cursor(container.ops);
    mlir::Block top;
    Scope scope;
    readBlock(cursor, top, scope, 0, 0);
    LATHE_REQUIRE(llvm::hasSingleElement(top) && isa<mlir::ModuleOp>(top.front()),
                  "it does not hold one module");
    auto module = llvm::cast<mlir::ModuleOp>(top.front());
    module->remove();
    return module;
  }

private:
  /// The values that operands can refer to. Each region reserves numbers for its own.
  using Scope = std::vector<mlir::Value>;

  /// Each value and each region takes a byte at least, so that a file can declare only so many.
  uint64_t claim(uint64_t count) {
    LATHE_REQUIRE(count <= unclaimed, "it declares more values or bodies than it can hold");
    unclaimed -= count;
    return count;
  }

  void readRegion(Cursor &cursor, mlir::Region &region, Scope &scope, int64_t depth) {
    LATHE_REQUIRE(depth < limits::kNesting, "regions are nested more than {0} deep", depth);
    uint64_t blocks = cursor.varint();
    if (blocks == 0)
      return;
    LATHE_REQUIRE(blocks == 1, "a body has {0} blocks", blocks);
    size_t first = scope.size();
    scope.resize(first + claim(cursor.varint()));
    readBlock(cursor, region.emplaceBlock(), scope, first, depth);
    scope.resize(first);
  }

  void readBlock(Cursor &cursor, mlir::Block &block, Scope &scope, size_t next, int64_t depth) {
    auto [count, hasArguments] = cursor.flagged();
    if (hasArguments)
      readArguments(cursor, block);
    for (mlir::Value argument : block.getArguments())
      entryAt(scope, next++, "value") = argument;
    for (; count > 0; --count)
      for (mlir::Value result : readOp(cursor, block, scope, depth))
        entryAt(scope, next++, "value") = result;
  }

  void readArguments(Cursor &cursor, mlir::Block &block) {
    for (uint64_t left = cursor.count(); left > 0; --left) {
      auto [index, hasLocation] = container.version >= kElideUnknownBlockArgLocation
                                      ? cursor.flagged()
                                      : std::pair(cursor.varint(), true);
      block.addArgument(entries.typeAt(index),
                        hasLocation ? entries.location(cursor) : mlir::UnknownLoc::get(context));
    }
    if (container.version >= kUseListOrdering && cursor.byte())
      skipUseOrders(cursor, block.getNumArguments());
  }

  static void skipUseOrders(Cursor &cursor, size_t values) {
    for (uint64_t left = values > 1 ? cursor.count() : 1; left > 0; --left) {
      if (values > 1)
        cursor.varint();
      for (uint64_t uses = cursor.flagged().first; uses > 0; --uses)
        cursor.varint();
    }
  }

  SmallVector<mlir::Value> readOp(Cursor &cursor, mlir::Block &block, Scope &scope, int64_t depth) {
    using namespace OpEncodingMask;
    const KnownOp &known = entryAt(ops, cursor.varint(), "operation");
    uint8_t mask = cursor.byte();
    LATHE_REQUIRE(!(mask & kHasSuccessors), "an operation has successors");
    mlir::OperationState state(entries.location(cursor), known.name);
    if (mask & kHasAttrs)
      state.attributes = entries.attribute<mlir::DictionaryAttr>(cursor);
    if (mask & kHasProperties)
      readProperties(Cursor(entryAt(container.properties, cursor.varint(), "property list")), known,
                     state.attributes);
    restructure(state.attributes, known.slots);
    if (mask & kHasResults)
      state.addTypes(entries.types(cursor));
    if (mask & kHasOperands)
      state.addOperands(cursor.list([&] { return entryAt(scope, cursor.varint(), "value"); }));
    LATHE_REQUIRE(!llvm::is_contained(state.operands, mlir::Value()),
                  "a value is used before it is defined");
    if (mask & kHasUseListOrders)
      skipUseOrders(cursor, state.types.size());
    // Casts stand between VHLO's types and the builtin ones of Shardy, which here are the same.
    if (known.name == kCast) {
      LATHE_REQUIRE(llvm::equal(mlir::ValueRange(state.operands).getTypes(), state.types),
                    "a cast changes a type");
      return mlir::ValueRange(state.operands);
    }

    auto [regions, isIsolated] =
        mask & kHasInlineRegions ? cursor.flagged() : std::pair(0UL, false);
    for (uint64_t left = claim(regions); left > 0; --left)
      state.addRegion();
    mlir::Operation *op = mlir::Operation::create(state);
    block.push_back(op);
    readRegions(cursor, op, isIsolated, scope, depth);
    return op->getResults();
  }

  void readRegions(Cursor &cursor, mlir::Operation *op, bool isIsolated, Scope &scope,
                   int64_t depth) {
    Scope own;
    std::optional<Cursor> section;
    if (isIsolated && container.version >= kLazyLoading) {
      LATHE_REQUIRE(cursor.byte() == Section::kIR, "a body is not where it should be");
      section.emplace(cursor.blob());
    }
    for (mlir::Region &region : op->getRegions())
      readRegion(section ? *section : cursor, region, isIsolated ? own : scope, depth + 1);
  }

  void readProperties(Cursor cursor, const KnownOp &op, mlir::NamedAttrList &attributes) {
    auto readOptional = [&](StringRef name) {
      if (mlir::Attribute value = entries.optionalAttribute(cursor))
        attributes.set(name, value);
    };
    if (op.name == "builtin.module") {
      readOptional("sym_name");
      readOptional("sym_visibility");
    }
    for (const Slot &slot : op.slots)
      if (op.name == "sdy.named_computation" && slot.name != "name")
        readOptional(slot.name);
      else
        attributes.set(slot.name, entries.attribute(cursor));
    LATHE_REQUIRE(cursor.atEnd(), "{0} has attributes that are unknown", op.name);
  }

  const Container &container;
  EntryReader entries;
  mlir::MLIRContext *context;
  SmallVector<KnownOp, 0> ops;
  uint64_t unclaimed;
};

void requirePortable(const Container &container) {
  for (StringRef dialect : container.dialects)
    LATHE_REQUIRE(llvm::is_contained({"builtin", "vhlo", "sdy"}, dialect),
                  "it has the dialect {0}, whose bytecode changes between releases\n"
                  "note: save the module as text, or with stablehlo.serialize_portable_artifact",
                  quoted(dialect));
}

} // namespace

bool isBytecode(StringRef bytes) { return bytes.starts_with(kBytecodeMagic); }

Module decodeBytecode(const Encoded &encoded, mlir::MLIRContext *context) {
  loadDialects(context);
  std::string origin = "an unknown version";
  llvm::VersionTuple release;
  try {
    Container container(encoded.bytes);
    StringRef producer = container.producer;
    bool isPortable = producer.consume_front(kProducerPrefix) && !release.tryParse(producer);
    origin = isPortable ? "StableHLO " + release.getAsString() : quoted(producer.take_front(40));
    // Within a major version VHLO only gains ops, so a newer file is read if it uses none of them.
    LATHE_REQUIRE(release.getMajor() <= kNewestRelease.getMajor(), "it is too new");
    container.readTables();
    requirePortable(container);
    Module module = OpReader(container, encoded.file, context).read();
    normalize(*module);
    return module;
  } catch (const Refusal &refusal) {
    std::string note;
    if (release > kNewestRelease)
      note = format("\nnote: the newest known version is {0}; serialize for that or an older one",
                    kNewestRelease.getAsString());
    else if (!StringRef(refusal.what()).contains("\nnote: "))
      note = "\nnote: the file is probably damaged; copy or export it again";
    refuse("cannot read the bytecode of {0}: {1}{2}", origin, refusal.what(), note);
  }
}

} // namespace lathe::hlo
