#include "formats/hlo/Encode.h"
#include "formats/hlo/bytecode/Codes.h"
#include "formats/hlo/bytecode/Container.h"
#include "formats/hlo/bytecode/EntryWriter.h"
#include "formats/hlo/bytecode/VhloOps.h"
#include "formats/hlo/form/Defaults.h"
#include "mlir/Bytecode/Encoding.h"

namespace lathe::hlo {
namespace {

using namespace mlir::bytecode;

class OpWriter {
public:
  explicit OpWriter(mlir::MLIRContext *context) : builder(context) {}

  void write(mlir::ModuleOp module, llvm::raw_ostream &out) {
    ops.flagged(1, /*flag=*/false);
    writeOp(module);
    out << kBytecodeMagic << Bytes().varint(kNativePropertiesODSSegmentSize) << kProducerPrefix
        << kWrittenRelease << '\0';
    writeSection(Section::kDialect, dialectSection(), out);
    entries.write(out);
    writeSection(Section::kIR, ops, out);
    writeSection(Section::kString, stringSection(), out);
    Bytes lists = Bytes().varint(properties.all().size());
    for (StringRef list : properties.all())
      lists.blob(list);
    writeSection(Section::kProperties, lists, out);
  }

private:
  /// The module is op 0, and VHLO's follow it.
  Bytes dialectSection() {
    Numbering &strings = entries.strings;
    ArrayRef<StringRef> names = opNames.all();
    Bytes bytes;
    bytes.varint(2).flagged(strings.numberOf("builtin"), false);
    bytes.flagged(strings.numberOf("vhlo"), false).varint(names.size() + 1);
    bytes.varint(EntryWriter::kBuiltin).varint(1).flagged(strings.numberOf("module"), true);
    bytes.varint(EntryWriter::kVhlo).varint(names.size());
    for (StringRef name : names)
      bytes.flagged(strings.numberOf(name), true);
    return bytes;
  }

  Bytes stringSection() const {
    ArrayRef<StringRef> strings = entries.strings.all();
    Bytes bytes = Bytes().varint(strings.size());
    for (StringRef text : llvm::reverse(strings))
      bytes.varint(text.size() + 1);
    for (StringRef text : strings)
      bytes.append(text).push_back('\0');
    return bytes;
  }

  void writeOp(mlir::Operation *op) {
    using namespace OpEncodingMask;
    bool isModule = isa<mlir::ModuleOp>(op);
    mlir::NamedAttrList others(op->getAttrDictionary());
    Bytes list = isModule ? moduleProperties(others) : vhloProperties(op, others);
    std::string name = format("{0}_v{1}", op->getName().stripDialect(),
                              writtenVersion(op->getName().getStringRef()));
    ops.varint(isModule ? 0 : 1 + opNames.numberOf(name));
    ops.byte((others.empty() ? 0 : kHasAttrs) | (list.empty() ? 0 : kHasProperties) | kHasResults |
             kHasOperands | (op->getNumRegions() ? kHasInlineRegions : 0));
    ops.varint(entries.location(op->getLoc()));
    if (!others.empty())
      ops.varint(entries.dictionary(others, isModule ? EntryWriter::kBuiltin : EntryWriter::kVhlo));
    if (!list.empty())
      ops.varint(properties.numberOf(list));
    ops.varint(op->getNumResults());
    for (mlir::Type type : op->getResultTypes())
      ops.varint(entries.type(type));
    ops.varint(op->getNumOperands());
    for (mlir::Value operand : op->getOperands())
      ops.varint(numbers.lookup(operand));
    // A region that is not marked as isolated needs no section, and so no size.
    if (op->getNumRegions())
      ops.flagged(op->getNumRegions(), /*flag=*/false);
    for (mlir::Region &region : op->getRegions())
      writeRegion(region.front());
  }

  void writeRegion(mlir::Block &block) {
    uint64_t first = nextNumber;
    for (mlir::Value argument : block.getArguments())
      numbers[argument] = nextNumber++;
    for (mlir::Operation &op : block)
      for (mlir::Value result : op.getResults())
        numbers[result] = nextNumber++;
    ops.varint(1).varint(nextNumber - first);
    ops.flagged(block.getOperations().size(), !block.args_empty());
    if (!block.args_empty()) {
      ops.varint(block.getNumArguments());
      for (mlir::Value argument : block.getArguments())
        ops.flagged(entries.type(argument.getType()), true)
            .varint(entries.location(argument.getLoc()));
      ops.byte(0); // No orders of uses.
    }
    for (mlir::Operation &op : block)
      writeOp(&op);
    nextNumber = first;
  }

  Bytes moduleProperties(mlir::NamedAttrList &others) {
    Bytes list;
    for (StringRef property : {"sym_name", "sym_visibility"}) {
      auto text = llvm::dyn_cast_if_present<mlir::StringAttr>(others.erase(property));
      list.flagged(text ? entries.name(text) : 0, static_cast<bool>(text));
    }
    return list;
  }

  /// Takes them out of `others`.
  Bytes vhloProperties(mlir::Operation *op, mlir::NamedAttrList &others) {
    StringRef name = op->getName().getStringRef();
    if (name == "func.return")
      return {};
    std::optional<std::vector<Slot>> slots = slotsOf(name, writtenVersion(name));
    bool isLater = name.contains(".async_") || name == "stablehlo.collective_reduce";
    LATHE_REQUIRE(slots && !isLater &&
                      (name.starts_with("stablehlo.") || name.starts_with("func.")),
                  "{0} cannot be written as bytecode", name);
    Bytes list;
    for (const Slot &slot : *slots) {
      Fields owner = slot.owner ? Fields(op).fields(slot.owner->name) : Fields(op);
      list.varint(property(op, owner, *slot.field));
      others.erase(slot.owner ? slot.owner->name : slot.name);
    }
    if (const OpRow *row = findOp(name))
      for (const Field &field : row->fields)
        LATHE_REQUIRE(!others.get(field.name), "the {0} of {1} cannot be written as bytecode",
                      field.name, name);
    return list;
  }

  uint64_t enumEntry(const Field &field, StringRef name) {
    const EnumRow &row = *findEnum(field.type);
    return entries.coded(row.code, row.numberOf(name));
  }

  uint64_t property(mlir::Operation *op, Fields owner, const Field &field) {
    mlir::Attribute value = owner.get(field.name);
    mlir::MLIRContext *context = builder.getContext();
    auto integer = [&] { return owner.integer(field.name, field.otherwise); };
    switch (field.kind) {
    case Kind::Integer:
      return entries.attribute(builder.getI64IntegerAttr(integer()));
    case Kind::Integer32:
      return field.name == "api_version"
                 ? entries.coded(vhlo::kApiVersion, integer())
                 : entries.attribute(builder.getI32IntegerAttr(static_cast<int32_t>(integer())));
    case Kind::Number:
      return entries.attribute(
          builder.getF32FloatAttr(static_cast<float>(owner.number(field.name))));
    case Kind::Flag:
    case Kind::Unit:
      return entries.attribute(builder.getBoolAttr(owner.flag(field.name)));
    case Kind::List:
    case Kind::Flags:
      return entries.elements(Tensor::of<int64_t>(fullList(op, owner, field))
                                  .cast(field.kind == Kind::List ? DType::I64 : DType::Bool),
                              context);
    case Kind::Table: {
      Grid grid = toGrid(fullTable(op, field), field.name);
      return entries.elements(Tensor::of<int64_t>(grid.elements, {grid.rows, grid.columns}),
                              context);
    }
    case Kind::Enum:
      return enumEntry(field, owner.text(field.name, findEnum(field.type)->cases.front()));
    case Kind::Enums:
    case Kind::Symbols:
    case Kind::Array:
      return array(field, value ? llvm::cast<mlir::ArrayAttr>(value) : builder.getArrayAttr({}));
    default:
      if (!value && field.name == "composite_attributes")
        value = builder.getDictionaryAttr({});
      return entries.attribute(value ? value : builder.getStringAttr(""));
    }
  }

  uint64_t array(const Field &field, mlir::ArrayAttr elements) {
    LATHE_REQUIRE(elements.empty() || field.name != "output_operand_aliases",
                  "a custom call's aliases cannot be written as bytecode");
    return entries.array(llvm::map_to_vector(elements, [&](mlir::Attribute element) {
      return field.kind == Kind::Enums ? enumEntry(field, llvm::cast<mlir::StringAttr>(element))
                                       : entries.attribute(element);
    }));
  }

  mlir::Builder builder;
  EntryWriter entries;
  Numbering opNames, properties;
  Bytes ops;
  llvm::DenseMap<mlir::Value, uint64_t> numbers;
  uint64_t nextNumber = 0;
};

} // namespace

void encodeBytecode(mlir::ModuleOp module, Opener open) {
  OpWriter(module.getContext()).write(module, open());
}

} // namespace lathe::hlo
