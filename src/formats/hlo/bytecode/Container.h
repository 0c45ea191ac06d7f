// The sections and tables of a file of MLIR bytecode. MLIR's own reader trusts them.
#pragma once

#include "formats/hlo/bytecode/Cursor.h"

#include <vector>

namespace lathe::hlo {

constexpr StringRef kBytecodeMagic = "ML\xefR";

struct Container {
  /// An attribute or a type: its dialect's own encoding of it, or else its text.
  struct Entry {
    StringRef dialect, bytes;
    bool isText;
  };
  struct OpName {
    StringRef dialect, name;
  };

  /// Reads as far as `producer`.
  explicit Container(StringRef file);
  /// Reads the rest.
  void readTables();

  StringRef string(uint64_t index) const { return entryAt(strings, index, "string"); }

  int64_t fileSize;
  uint64_t version;
  /// As in "StableHLO_v1.5.0".
  StringRef producer;
  std::vector<StringRef> strings, dialects, properties;
  std::vector<OpName> opNames;
  std::vector<Entry> attributes, types;
  StringRef ops;

private:
  void readStrings(Cursor section);
  void readDialects(Cursor section);
  void readEntries(Cursor sizes, Cursor data);

  const char *start;
  Cursor cursor;
};

} // namespace lathe::hlo
