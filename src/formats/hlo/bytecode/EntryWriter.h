#pragma once

#include "formats/hlo/bytecode/Cursor.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"
#include "tensor/Tensor.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::hlo {

/// Numbers each distinct string in the order of first sight.
class Numbering {
public:
  uint64_t numberOf(StringRef text);
  ArrayRef<StringRef> all() const { return inOrder; }

private:
  llvm::StringMap<uint64_t> numbers;
  std::vector<StringRef> inOrder;
};

/// Collects an artifact's strings, attributes and types. Each method gives an entry's number.
class EntryWriter {
public:
  enum Dialect : uint8_t { kBuiltin, kVhlo };

  /// As VHLO's.
  uint64_t type(mlir::Type type);
  uint64_t attribute(mlir::Attribute value);
  uint64_t elements(const Tensor &tensor, mlir::MLIRContext *context);
  /// One that is its code and a number, as an enum is.
  uint64_t coded(uint64_t code, uint64_t number);
  uint64_t array(ArrayRef<uint64_t> entries);

  /// As builtin attributes. An op's dictionary holds VHLO's, unless the op is the module.
  uint64_t location(mlir::Location location);
  uint64_t name(StringRef text);
  uint64_t dictionary(ArrayRef<mlir::NamedAttribute> entries, Dialect ofValues);

  /// Writes the sections of the attributes and types.
  void write(llvm::raw_ostream &out) const;

  Numbering strings;

private:
  struct Entry {
    Dialect dialect;
    Bytes bytes;
    bool isText = false;
    /// Elements that follow the bytes.
    Tensor payload;

    uint64_t size() const { return bytes.size() + (payload ? payload.byteSize() : 0); }
  };
  struct Table {
    uint64_t add(Entry entry);

    std::vector<Entry> entries;
    llvm::StringMap<uint64_t> numbers;
  };

  Bytes encode(mlir::Type type);
  Bytes encode(mlir::Attribute value);
  void appendTypes(Bytes &bytes, mlir::TypeRange list);

  Table attributes, types;
  llvm::DenseMap<mlir::Type, uint64_t> typeNumbers;
};

void writeSection(uint8_t id, StringRef bytes, llvm::raw_ostream &out);

} // namespace lathe::hlo
