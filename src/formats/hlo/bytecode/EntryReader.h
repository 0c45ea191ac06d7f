#pragma once

#include "formats/hlo/bytecode/Container.h"
#include "mlir/IR/Builders.h"
#include "support/Extent.h"
#include "support/MappedFile.h"

namespace lathe::hlo {

/// Decodes a container's attributes and types, each once and when it is first wanted. VHLO's become
/// builtin ones. Each public method reads a reference from `cursor`.
class EntryReader {
public:
  EntryReader(const Container &container, FileRef file, mlir::MLIRContext *context);

  mlir::Attribute attribute(Cursor &cursor) { return attributeAt(cursor.varint()); }
  /// Null if it is absent.
  mlir::Attribute optionalAttribute(Cursor &cursor);
  mlir::Location location(Cursor &cursor) { return attribute<mlir::LocationAttr>(cursor); }
  template <typename Expected> Expected attribute(Cursor &cursor) {
    auto typed = dyn_cast<Expected>(attribute(cursor));
    LATHE_REQUIRE(typed, "an attribute is of the wrong kind");
    return typed;
  }

  mlir::Type type(Cursor &cursor) { return typeAt(cursor.varint()); }
  mlir::Type typeAt(uint64_t index);
  SmallVector<mlir::Type> types(Cursor &cursor);
  StringRef string(Cursor &cursor);

private:
  template <typename T> struct Decoded {
    T value;
    Extent extent;
    bool isBegun = false;
  };
  template <typename T> T memoized(Decoded<T> &decoded, StringRef bytes, function_ref<T()> decode);

  mlir::Attribute attributeAt(uint64_t index);
  mlir::Attribute builtinAttribute(Cursor &cursor);
  mlir::Attribute builtinLocation(uint64_t code, Cursor &cursor);
  mlir::Attribute vhloAttribute(Cursor &cursor);
  mlir::Attribute shardyAttribute(Cursor &cursor);
  mlir::Attribute array(Cursor &cursor);
  mlir::Attribute dictionary(Cursor &cursor);
  mlir::Attribute number(Cursor &cursor);
  mlir::Attribute elements(Cursor &cursor);
  mlir::Attribute record(StringRef type, ArrayRef<mlir::Attribute> values);

  mlir::Type builtinType(Cursor &cursor);
  mlir::Type vhloType(Cursor &cursor);
  mlir::Type plainType(ArrayRef<std::pair<uint8_t, StringRef>> table, uint64_t code);
  mlir::Type elementType(Cursor &cursor);
  mlir::Type quantizedType(Cursor &cursor, bool isPerAxis);
  mlir::Type complexType(Cursor &cursor);
  mlir::Type tensorType(Cursor &cursor, mlir::Attribute encoding = {});

  const Container &container;
  FileRef file;
  mlir::Builder builder;
  std::vector<Decoded<mlir::Attribute>> decodedAttributes;
  std::vector<Decoded<mlir::Type>> decodedTypes;
  /// The extents so far of the entries that are being decoded, the innermost last.
  std::vector<Extent> open;
  /// The length of all of Shardy's attributes, each of which repeats the text of its parts.
  int64_t shardyBytes = 0;
};

/// The text of one of Shardy's attributes, without "#sdy".
std::string readShardyAttribute(Cursor &cursor, EntryReader &entries);

} // namespace lathe::hlo
