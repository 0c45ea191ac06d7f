// The integers and strings of MLIR's bytecode. A varint's trailing zero bits count its further
// bytes.
#pragma once

#include "support/Refusal.h"
#include "llvm/ADT/bit.h"

namespace lathe::hlo {

/// Reads from the front of some bytes, and refuses to pass their end.
class Cursor {
public:
  explicit Cursor(StringRef bytes) : rest(bytes) {}

  bool atEnd() const { return rest.empty(); }
  StringRef remaining() const { return rest; }

  StringRef take(uint64_t size) {
    LATHE_REQUIRE(size <= rest.size(), "it ends too early");
    return std::exchange(rest, rest.drop_front(size)).take_front(size);
  }
  uint8_t byte() { return take(1).front(); }

  uint64_t varint() {
    uint8_t first = byte();
    int more = llvm::countr_zero(first);
    uint64_t high = 0;
    std::memcpy(&high, take(more).data(), more);
    return more == 8 ? high : (high << 8 | first) >> (more + 1);
  }
  int64_t signedVarint() {
    uint64_t zigzag = varint();
    return static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1));
  }
  /// A varint whose lowest bit is a flag.
  std::pair<uint64_t, bool> flagged() {
    uint64_t both = varint();
    return {both >> 1, both & 1};
  }
  /// The number of things that follow, each of which takes a byte at least.
  uint64_t count() {
    uint64_t value = varint();
    LATHE_REQUIRE(value <= rest.size(), "it ends too early");
    return value;
  }
  StringRef blob() { return take(varint()); }
  StringRef terminatedString() {
    return take(std::min(rest.find('\0'), rest.size()) + 1).drop_back();
  }

  /// What `read` gives for each element of a counted list.
  template <typename Read> auto list(Read read) {
    SmallVector<decltype(read())> elements;
    for (uint64_t left = count(); left > 0; --left)
      elements.push_back(read());
    return elements;
  }
  SmallVector<int64_t> signedVarints() {
    return list([&] { return signedVarint(); });
  }

private:
  StringRef rest;
};

/// The element of a table that a file refers to.
template <typename Table> auto &entryAt(Table &table, uint64_t index, StringRef what) {
  LATHE_REQUIRE(index < table.size(), "it refers to {0} {1}, of {2}", what, index, table.size());
  return table[index];
}

/// Bytes to which the same things are appended.
struct Bytes : std::string {
  Bytes &byte(uint8_t value) {
    push_back(static_cast<char>(value));
    return *this;
  }
  Bytes &varint(uint64_t value) {
    int more = std::max(llvm::bit_width(value) - 1, 0) / 7;
    if (more >= 8)
      byte(0);
    else
      value = (value << 1 | 1) << more;
    append(reinterpret_cast<const char *>(&value), std::min(more + 1, 8));
    return *this;
  }
  Bytes &signedVarint(int64_t value) {
    return varint(static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
  }
  Bytes &flagged(uint64_t value, bool flag) { return varint(value << 1 | flag); }
  Bytes &blob(StringRef bytes) {
    varint(bytes.size()).append(bytes);
    return *this;
  }
};

} // namespace lathe::hlo
