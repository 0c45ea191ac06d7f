#include "SealTable.h"

#include "formats/tf/read/Checksum.h"
#include "support/protobuf/WireCursor.h"
#include "llvm/Support/Endian.h"

namespace lathe::fuzz {

/// Seals the block whose offset and size `handle` reads next, and returns it.
static StringRef sealBlock(std::string &table, WireCursor handle) {
  uint64_t offset = handle.varint(), size = handle.varint();
  WireCursor in{table};
  in.take(offset);
  StringRef block = in.take(size);
  // A byte for the compression, and the checksum of both.
  in.take(5);
  if (!in.ok)
    return {};
  llvm::support::endian::write32le(&table[offset + size + 1],
                                   tf::maskedChecksum({nullptr, {block.data(), size + 1}}));
  return block;
}

void sealTable(std::string &table) {
  WireCursor footer{StringRef(table).take_back(48)};
  footer.varint();
  footer.varint();
  for (WireCursor index{sealBlock(table, footer)}; index.hasMore();) {
    index.varint();
    uint64_t keySize = index.varint(), handleSize = index.varint();
    index.take(keySize);
    sealBlock(table, {index.take(handleSize)});
  }
}

} // namespace lathe::fuzz
