#include "formats/hlo/text/PrintAttributes.h"

#include "formats/hlo/form/Elements.h"
#include "ir/dialect/Dialect.h"
#include "support/Refusal.h"

namespace lathe::hlo {
namespace {

/// Constants of more elements are written in hexadecimal.
constexpr int64_t kReadableElements = 64;

void printName(StringRef name, llvm::raw_ostream &out) {
  auto isPlain = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; };
  if (!name.empty() && (llvm::isAlpha(name[0]) || name[0] == '_') && llvm::all_of(name, isPlain)) {
    out << name;
    return;
  }
  llvm::printEscapedString(name, out << '"');
  out << '"';
}

void printList(IntsRef list, llvm::raw_ostream &out) {
  llvm::interleaveComma(list, out << '[');
  out << ']';
}

void printHex(StringRef bytes, llvm::raw_ostream &out) {
  constexpr size_t kChunk = 1 << 14;
  constexpr const char *kDigits = "0123456789ABCDEF";
  std::string digits(2 * kChunk, 0);
  for (; !bytes.empty(); bytes = bytes.substr(kChunk)) {
    char *at = digits.data();
    for (unsigned char byte : bytes.take_front(kChunk)) {
      *at++ = kDigits[byte >> 4];
      *at++ = kDigits[byte & 15];
    }
    out.write(digits.data(), at - digits.data());
  }
}

/// Releases of MLIR disagree on what flags in hexadecimal mean, so they are written as words.
void printFlags(ArrayRef<bool> flags, IntsRef shape, llvm::raw_ostream &out) {
  if (shape.empty()) {
    out << (flags.front() ? "true" : "false");
    return;
  }
  size_t step = flags.size() / shape.front();
  out << '[';
  for (size_t begin = 0; begin < flags.size(); begin += step)
    printFlags(flags.slice(begin, step), shape.drop_front(), out << (begin ? "," : ""));
  out << ']';
}

void printTable(Fields owner, const Field &field, llvm::raw_ostream &out) {
  Grid grid = toGrid(owner.table(field.name), field.name);
  out << "dense<";
  if (!grid.elements.empty()) {
    llvm::interleaveComma(llvm::seq(grid.rows), out << '[', [&](int64_t row) {
      printList(IntsRef(grid.elements).slice(row * grid.columns, grid.columns), out);
    });
    out << ']';
  }
  out << "> : tensor<" << grid.rows << 'x' << grid.columns << "xi64>";
}

/// `[b, 0, 1, f]`, from the fields of one tensor's two letters and of its digits.
void printLayout(Fields numbers, ArrayRef<Field> fields, llvm::raw_ostream &out) {
  Ints positions = join(Ints{numbers.integer(fields[0].name), numbers.integer(fields[1].name)},
                        numbers.ints(fields[2].name));
  LATHE_REQUIRE(isPermutation(positions), "a convolution names a dimension twice");
  llvm::interleaveComma(inversePermutation(positions), out << '[', [&](int64_t role) {
    role < 2 ? out << fields[role].keyword : out << role - 2;
  });
  out << ']';
}

void printStruct(Fields owner, StringRef type, llvm::raw_ostream &out) {
  ArrayRef<Field> fields = structFields(type);
  out << "#stablehlo." << type << '<';
  if (type == "conv") {
    printLayout(owner, fields, out);
    printLayout(owner, fields.drop_front(3), out << 'x');
    printLayout(owner, fields.drop_front(6), out << "->");
  } else {
    llvm::ListSeparator comma;
    for (const Field &field : fields) {
      bool isEmpty = field.kind == Kind::List
                         ? owner.ints(field.name).empty()
                         : field.kind != Kind::Integer && !owner.has(field.name);
      if (isEmpty && type != "output_operand_alias")
        continue;
      out << comma << field.name << " = ";
      if (field.kind == Kind::Enum)
        out << "#stablehlo." << field.type << '<' << owner.text(field.name) << '>';
      else
        printBare(owner, field, out);
    }
  }
  out << '>';
}

void printEnum(mlir::Attribute value, const Field &field, llvm::raw_ostream &out) {
  StringRef name = llvm::cast<mlir::StringAttr>(value);
  out << '#' << field.dialect << '<' << field.type << ' ' << name << '>';
}

void printAny(mlir::Attribute value, llvm::raw_ostream &out) {
  if (auto dictionary = dyn_cast<mlir::DictionaryAttr>(value)) {
    llvm::interleaveComma(dictionary, out << '{',
                          [&](mlir::NamedAttribute entry) { printEntry(entry, nullptr, out); });
    out << '}';
  } else if (isa<WeightsAttr, mlir::DenseResourceElementsAttr, mlir::DenseElementsAttr>(value)) {
    printElements(value, out);
  } else {
    out << value;
  }
}

void printField(mlir::NamedAttribute entry, const Field &field, llvm::raw_ostream &out) {
  mlir::Attribute value = entry.getValue();
  Fields owner(mlir::DictionaryAttr::get(value.getContext(), entry));
  switch (field.kind) {
  case Kind::Integer:
  case Kind::Integer32:
    out << owner.integer(field.name) << (field.kind == Kind::Integer ? " : i64" : " : i32");
    return;
  case Kind::Number:
    out << mlir::Builder(value.getContext()).getF32FloatAttr(owner.number(field.name));
    return;
  case Kind::List:
  case Kind::Flags: {
    Ints list = owner.ints(field.name);
    out << (field.kind == Kind::List ? "array<i64" : "array<i1") << (list.empty() ? "" : ": ");
    llvm::interleaveComma(list, out, [&](int64_t element) {
      field.kind == Kind::List ? out << element : out << (element ? "true" : "false");
    });
    out << '>';
    return;
  }
  case Kind::Table:
    return isa<mlir::OpaqueAttr>(value) ? printAny(value, out) : printTable(owner, field, out);
  case Kind::Enum:
    return printEnum(value, field, out);
  case Kind::Struct:
    return printStruct(owner.fields(field.name), field.type, out);
  case Kind::Enums:
  case Kind::Array:
    llvm::interleaveComma(llvm::cast<mlir::ArrayAttr>(value), out << '[', [&](mlir::Attribute one) {
      if (field.kind == Kind::Enums)
        printEnum(one, field, out);
      else if (auto alias = dyn_cast<mlir::DictionaryAttr>(one))
        printStruct(alias, "output_operand_alias", out);
      else
        printAny(one, out);
    });
    out << ']';
    return;
  default:
    return printAny(value, out);
  }
}

} // namespace

void printEntry(mlir::NamedAttribute entry, const Field *field, llvm::raw_ostream &out) {
  printName(entry.getName(), out);
  if (!field)
    printAny(entry.getValue(), out << " = ");
  else if (field->kind != Kind::Unit)
    printField(entry, *field, out << " = ");
}

void printBare(Fields owner, const Field &field, llvm::raw_ostream &out) {
  if (field.kind == Kind::List)
    printList(owner.ints(field.name), out);
  else if (field.kind == Kind::Integer)
    out << owner.integer(field.name, field.otherwise);
  else if (field.kind == Kind::Flag)
    out << (owner.flag(field.name) ? "true" : "false");
  else if (field.kind == Kind::Enum)
    out << owner.text(field.name);
  else
    owner.get(field.name).print(out, /*elideType=*/true);
}

void printElements(mlir::Attribute value, llvm::raw_ostream &out) {
  LATHE_REQUIRE(value, "a constant has no value");
  Tensor tensor = toTensor(value);
  if (!tensor) {
    out << value;
    return;
  }
  mlir::MLIRContext *context = value.getContext();
  auto type = mlir::RankedTensorType::get(tensor.shape(), toElementType(tensor.dtype(), context));
  if (Tensor one = splatOf(tensor)) {
    out << splatAttribute(one, tensor.shape(), context);
  } else if (tensor.size() <= kReadableElements) {
    out << toDenseAttribute(tensor, context);
  } else if (tensor.dtype() == DType::Bool) {
    printFlags(tensor.dense().values<bool>(), tensor.shape(), out << "dense<");
    out << "> : " << type;
  } else {
    tensor.withBytes([&](StringRef bytes) { printHex(bytes, out << "dense<\"0x"); });
    out << "\"> : " << type;
  }
}

void printSymbol(StringRef name, llvm::raw_ostream &out) { printName(name, out << '@'); }

} // namespace lathe::hlo
