// A table is data blocks, an index block that lists them, and a footer that points to the index.
#include "formats/tf/read/SortedTable.h"

#include "formats/tf/read/Checksum.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "support/protobuf/WireCursor.h"
#include "llvm/Support/Endian.h"

#include <snappy.h>

namespace lathe::tf {
namespace {

using llvm::support::endian::read32le;

constexpr StringRef kMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
constexpr char kSnappy = 1;
constexpr size_t kFooterSize = 48;
/// Writers spell out every 16th key, so a block's keys are at most 16 times as long as the block.
constexpr size_t kKeyExpansion = 64;

void require(bool holds, const MappedFile &file, StringRef fault) {
  LATHE_REQUIRE(holds, "the checkpoint index {0} {1}\nnote: copy or export the model again",
                quoted(file.path()), fault);
}

/// Visits the block whose offset and size `handle` reads next, and gives the offset of its end.
uint64_t visitBlock(const MappedFile &file, WireCursor handle, uint64_t earliest,
                    function_ref<void(StringRef key, StringRef value)> visit) {
  uint64_t offset = handle.varint(), size = handle.varint();
  WireCursor in{file.bytes()};
  in.take(offset);
  StringRef block = in.take(size), compression = in.take(1), checksum = in.take(4);
  require(handle.ok && in.ok && offset >= earliest, file, "is damaged");
  FilePart summed{&file, {block.data(), size + 1}};
  require(maskedChecksums(summed).front() == read32le(checksum.data()), file,
          "is damaged: it fails its checksum");
  std::string expanded;
  if (compression[0] != 0) {
    // Validating first keeps a false length from being allocated.
    require(compression[0] == kSnappy && snappy::IsValidCompressedBuffer(block.data(), size) &&
                snappy::Uncompress(block.data(), size, &expanded),
            file, "has a block that cannot be decompressed");
    block = expanded;
  }
  require(block.size() >= 4, file, "is damaged");

  // Restart points and their number end the block. Each key shares a prefix with the one before.
  uint64_t trailer = 4 * (uint64_t{read32le(block.end() - 4)} + 1);
  require(trailer <= block.size(), file, "is damaged");
  WireCursor entries{block.drop_back(trailer)};
  uint64_t keyBytes = 0;
  for (std::string key; entries.hasMore();) {
    uint64_t shared = entries.varint(), own = entries.varint(), valueSize = entries.varint();
    StringRef suffix = entries.take(own), value = entries.take(valueSize);
    require(entries.ok && shared <= key.size(), file, "is damaged");
    keyBytes += shared + own;
    require(keyBytes <= kKeyExpansion * block.size(), file, "is damaged: its keys are too long");
    visit(key.erase(shared).append(suffix), value);
  }
  return offset + size;
}

} // namespace

llvm::StringMap<std::string> readSortedTable(const MappedFile &file) {
  require(file.bytes().size() >= kFooterSize && file.bytes().ends_with(kMagic), file,
          "is truncated");
  WireCursor footer{file.bytes().take_back(kFooterSize)};
  // The first handle is that of filters, which a full scan has no use for.
  footer.varint();
  footer.varint();
  llvm::StringMap<std::string> entries;
  uint64_t end = 0;
  visitBlock(file, footer, 0, [&](StringRef, StringRef handle) {
    end = visitBlock(file, {handle}, end,
                     [&](StringRef key, StringRef value) { entries[key] = value.str(); });
  });
  return entries;
}

} // namespace lathe::tf
