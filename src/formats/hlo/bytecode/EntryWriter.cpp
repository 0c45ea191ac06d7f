#include "formats/hlo/bytecode/EntryWriter.h"

#include "formats/hlo/bytecode/Codes.h"
#include "formats/hlo/form/Elements.h"
#include "ir/dialect/Dialect.h"
#include "mlir/Bytecode/Encoding.h"

namespace lathe::hlo {
namespace {

Bytes startWith(uint64_t code) { return Bytes().varint(code); }

void appendBits(Bytes &bytes, const llvm::APInt &bits) {
  if (bits.getBitWidth() <= 8)
    bytes.byte(bits.getZExtValue());
  else
    bytes.signedVarint(static_cast<int64_t>(bits.getLimitedValue()));
}

/// Eight flags a byte. A splat is a byte of equal bits.
std::string packFlags(const Tensor &tensor) {
  Tensor flags = tensor.dense();
  if (flags.rank() == 0)
    return std::string(1, flags.values<bool>()[0] ? '\xff' : '\0');
  std::string packed(llvm::divideCeil(flags.size(), 8), 0);
  for (auto [index, flag] : llvm::enumerate(flags.values<bool>()))
    packed[index / 8] = static_cast<char>(packed[index / 8] | flag << (index % 8));
  return packed;
}

} // namespace

uint64_t Numbering::numberOf(StringRef text) {
  auto [entry, isNew] = numbers.try_emplace(text, inOrder.size());
  if (isNew)
    inOrder.push_back(entry->getKey());
  return entry->getValue();
}

uint64_t EntryWriter::Table::add(Entry entry) {
  if (!entry.payload) {
    std::string key = Bytes().byte(entry.dialect).byte(entry.isText).append(entry.bytes);
    if (auto [known, isNew] = numbers.try_emplace(key, entries.size()); !isNew)
      return known->getValue();
  }
  entries.push_back(std::move(entry));
  return entries.size() - 1;
}

uint64_t EntryWriter::type(mlir::Type type) {
  if (auto known = typeNumbers.find(type); known != typeNumbers.end())
    return known->second;
  uint64_t number = types.add({kVhlo, encode(type)});
  typeNumbers[type] = number;
  return number;
}

void EntryWriter::appendTypes(Bytes &bytes, mlir::TypeRange list) {
  bytes.varint(list.size());
  for (mlir::Type one : list)
    bytes.varint(type(one));
}

Bytes EntryWriter::encode(mlir::Type value) {
  Bytes bytes;
  if (auto tensor = dyn_cast<mlir::RankedTensorType>(value); tensor && !tensor.getEncoding()) {
    bytes.varint(vhlo::kTensor).varint(tensor.getRank());
    for (int64_t size : tensor.getShape())
      bytes.signedVarint(size);
    return bytes.varint(type(tensor.getElementType()));
  }
  if (auto complex = dyn_cast<mlir::ComplexType>(value))
    return bytes.varint(vhlo::kComplex).varint(type(complex.getElementType()));
  if (auto tuple = dyn_cast<mlir::TupleType>(value)) {
    appendTypes(bytes.varint(vhlo::kTuple), tuple.getTypes());
    return bytes;
  }
  if (auto function = dyn_cast<mlir::FunctionType>(value)) {
    appendTypes(bytes.varint(vhlo::kFunction), function.getInputs());
    appendTypes(bytes, function.getResults());
    return bytes;
  }
  std::string text = format("{0}", value);
  for (auto [code, known] : vhlo::kPlainTypes)
    if (known == text && (!isa<mlir::OpaqueType>(value) || known.ends_with(".token")))
      return bytes.varint(code);
  refuse("the type {0} cannot be written as bytecode", text);
}

uint64_t EntryWriter::attribute(mlir::Attribute value) {
  if (auto list = dyn_cast<mlir::DenseI64ArrayAttr>(value))
    return elements(Tensor::of<int64_t>(list.asArrayRef()), value.getContext());
  if (auto list = dyn_cast<mlir::ArrayAttr>(value))
    return array(llvm::map_to_vector(list, [&](mlir::Attribute one) { return attribute(one); }));
  if (Tensor tensor = toTensor(value))
    return elements(tensor, value.getContext());
  return attributes.add({kVhlo, encode(value)});
}

Bytes EntryWriter::encode(mlir::Attribute value) {
  Bytes bytes;
  if (auto symbol = dyn_cast<mlir::FlatSymbolRefAttr>(value))
    value = symbol.getAttr();
  if (auto text = dyn_cast<mlir::StringAttr>(value)) {
    bytes.varint(vhlo::kString).varint(strings.numberOf(text));
  } else if (auto flag = dyn_cast<mlir::BoolAttr>(value); flag || isa<mlir::UnitAttr>(value)) {
    bytes.varint(vhlo::kBoolean).varint(!flag || flag.getValue());
  } else if (auto integer = dyn_cast<mlir::IntegerAttr>(value)) {
    appendBits(bytes.varint(vhlo::kInteger).varint(type(integer.getType())), integer.getValue());
  } else if (auto real = dyn_cast<mlir::FloatAttr>(value)) {
    appendBits(bytes.varint(vhlo::kFloat).varint(type(real.getType())),
               real.getValue().bitcastToAPInt());
  } else if (auto held = dyn_cast<mlir::TypeAttr>(value)) {
    bytes.varint(vhlo::kType).varint(type(held.getValue()));
  } else if (auto dense = dyn_cast<mlir::DenseIntOrFPElementsAttr>(value)) {
    ArrayRef<char> raw = dense.getRawData();
    bytes.varint(vhlo::kElements).varint(type(dense.getType())).blob({raw.data(), raw.size()});
  } else if (auto entries = dyn_cast<mlir::DictionaryAttr>(value)) {
    bytes.varint(vhlo::kDictionary).varint(entries.size());
    for (mlir::NamedAttribute entry : entries)
      bytes.varint(attribute(entry.getName())).varint(attribute(entry.getValue()));
  } else {
    refuse("the attribute {0} cannot be written as bytecode", value);
  }
  return bytes;
}

uint64_t EntryWriter::elements(const Tensor &tensor, mlir::MLIRContext *context) {
  constexpr int64_t kSharedBytes = 512; // Smaller constants are stored once if they are equal.
  mlir::Type element = toElementType(tensor.dtype(), context);
  Bytes bytes =
      startWith(vhlo::kElements).varint(type(mlir::RankedTensorType::get(tensor.shape(), element)));
  Tensor one = splatOf(tensor), stored = one ? one : tensor;
  if (tensor.dtype() == DType::Bool)
    return attributes.add({kVhlo, bytes.blob(packFlags(stored))});
  if (stored.byteSize() <= kSharedBytes)
    return attributes.add({kVhlo, bytes.blob(stored.dense().bytes())});
  return attributes.add({kVhlo, bytes.varint(stored.byteSize()), false, stored});
}

uint64_t EntryWriter::coded(uint64_t code, uint64_t number) {
  return attributes.add({kVhlo, startWith(code).varint(number)});
}

uint64_t EntryWriter::array(ArrayRef<uint64_t> entries) {
  Bytes bytes = startWith(vhlo::kArray).varint(entries.size());
  for (uint64_t entry : entries)
    bytes.varint(entry);
  return attributes.add({kVhlo, bytes});
}

uint64_t EntryWriter::location(mlir::Location location) {
  uint64_t unknown = attributes.add({kBuiltin, startWith(builtin::kUnknownPlace)});
  auto named = location->findInstanceOf<mlir::NameLoc>();
  if (!named)
    return unknown;
  return attributes.add(
      {kBuiltin, startWith(builtin::kName).varint(name(named.getName())).varint(unknown)});
}

uint64_t EntryWriter::name(StringRef text) {
  return attributes.add({kBuiltin, startWith(builtin::kString).varint(strings.numberOf(text))});
}

uint64_t EntryWriter::dictionary(ArrayRef<mlir::NamedAttribute> entries, Dialect ofValues) {
  Bytes bytes = startWith(builtin::kDictionary).varint(entries.size());
  for (mlir::NamedAttribute entry : entries) {
    bytes.varint(name(entry.getName()));
    bytes.varint(ofValues == kVhlo
                     ? attribute(entry.getValue())
                     : attributes.add({kBuiltin, {format("{0}", entry.getValue()) + '\0'}, true}));
  }
  return attributes.add({kBuiltin, bytes});
}

void EntryWriter::write(llvm::raw_ostream &out) const {
  namespace Section = mlir::bytecode::Section;
  auto all = llvm::concat<const Entry>(attributes.entries, types.entries);
  Bytes sizes = Bytes().varint(attributes.entries.size()).varint(types.entries.size());
  uint64_t total = 0;
  for (const Entry &entry : all) {
    // Entries come in runs of one dialect. Each of these is a run of one.
    sizes.varint(entry.dialect).varint(1).flagged(entry.size(), !entry.isText);
    total += entry.size();
  }
  writeSection(Section::kAttrTypeOffset, sizes, out);
  out << Bytes().byte(Section::kAttrType).varint(total);
  for (const Entry &entry : all) {
    out << entry.bytes;
    if (entry.payload)
      entry.payload.withBytes([&](StringRef bytes) { out << bytes; });
  }
}

void writeSection(uint8_t id, StringRef bytes, llvm::raw_ostream &out) {
  out << Bytes().byte(id).varint(bytes.size()) << bytes;
}

} // namespace lathe::hlo
