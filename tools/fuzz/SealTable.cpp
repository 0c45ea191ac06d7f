#include "SealTable.h"

#include "support/protobuf/WireCursor.h"
#include "llvm/Support/Endian.h"

namespace lathe::fuzz {

/// CRC-32C, as TensorFlow stores it.
static uint32_t maskedChecksum(StringRef bytes) {
  uint32_t crc = ~0U;
  for (uint8_t byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit)
      crc = (crc >> 1) ^ (crc & 1 ? 0x82f63b78U : 0);
  }
  return llvm::rotr(~crc, 15) + 0xa282ead8U;
}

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
                                   maskedChecksum({block.data(), size + 1}));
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
