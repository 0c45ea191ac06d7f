#include "support/archive/ZipDirectory.h"

#include "support/Refusal.h"
#include "llvm/Support/Endian.h"

namespace lathe {
namespace {

constexpr StringRef kEnd = "PK\5\6", kEnd64 = "PK\6\6", kEnd64Locator = "PK\6\7",
                    kListed = "PK\1\2", kLocal = "PK\3\4";
constexpr uint64_t kEndBytes = 22, kLocatorBytes = 20, kListedBytes = 46, kLocalBytes = 30;

StringRef part(StringRef bytes, uint64_t start, uint64_t size) {
  LATHE_REQUIRE(start <= bytes.size() && size <= bytes.size() - start, "a record is cut short");
  return bytes.substr(start, size);
}

uint64_t field(StringRef record, uint64_t start, uint64_t size) {
  uint64_t value = 0;
  for (uint8_t byte : llvm::reverse(part(record, start, size)))
    value = value << 8 | byte;
  return value;
}

/// All from `start` on.
StringRef recordAt(StringRef zip, uint64_t start, StringRef mark) {
  LATHE_REQUIRE(zip.substr(start).starts_with(mark), "a record is missing");
  return zip.substr(start);
}

/// The 64-bit values, among an entry's extra fields, of those numbers that do not fit in 32 bits.
StringRef wideValues(StringRef extra) {
  for (; extra.size() >= 4; extra = extra.substr(4 + field(extra, 2, 2)))
    if (field(extra, 0, 2) == 1)
      return part(extra, 4, field(extra, 2, 2));
  return "";
}

/// Takes an entry off the front of `directory`.
ZipEntry takeEntry(StringRef &directory, StringRef zip) {
  StringRef listed = recordAt(directory, 0, kListed);
  StringRef name = part(listed, kListedBytes, field(listed, 28, 2));
  StringRef extra = part(listed, kListedBytes + name.size(), field(listed, 30, 2));
  directory = listed.substr(kListedBytes + name.size() + extra.size() + field(listed, 32, 2));

  uint64_t size = field(listed, 24, 4), stored = field(listed, 20, 4), start = field(listed, 42, 4);
  StringRef wide = wideValues(extra);
  for (uint64_t *number : {&size, &stored, &start})
    if (*number == UINT32_MAX)
      *number = field(std::exchange(wide, wide.substr(8)), 0, 8);
  StringRef local = recordAt(zip, start, kLocal);
  return {.name = name,
          .data = part(local, kLocalBytes + field(local, 26, 2) + field(local, 28, 2), stored),
          .size = size,
          .checksum = field(listed, 16, 4),
          .method = field(listed, 10, 2),
          .isEncrypted = (field(listed, 8, 2) & 1) != 0};
}

} // namespace

std::vector<ZipEntry> listZip(StringRef zip) {
  // A comment may follow the last record.
  StringRef tail = zip.take_back(kEndBytes + UINT16_MAX);
  StringRef end = recordAt(tail, tail.rfind(kEnd), kEnd);
  uint64_t count = field(end, 10, 2), size = field(end, 12, 4), start = field(end, 16, 4);
  if (StringRef locator = zip.drop_back(end.size()).take_back(kLocatorBytes);
      locator.starts_with(kEnd64Locator)) {
    end = recordAt(zip, field(locator, 8, 8), kEnd64);
    std::tie(count, size, start) =
        std::tuple(field(end, 32, 8), field(end, 40, 8), field(end, 48, 8));
  }

  std::vector<ZipEntry> entries;
  uint64_t claimed = 0;
  for (StringRef directory = part(zip, start, size); !directory.empty();) {
    claimed += entries.emplace_back(takeEntry(directory, zip)).data.size();
    LATHE_REQUIRE(claimed <= zip.size(), "its entries overlap");
  }
  LATHE_REQUIRE(entries.size() == count || count == UINT16_MAX, "it lists {0} entries of {1}",
                entries.size(), count);
  return entries;
}

std::string movedZip(StringRef bytes, uint64_t start) {
  StringRef tail = bytes.take_back(kEndBytes + UINT16_MAX), end = tail.substr(tail.rfind(kEnd));
  if (end.size() < kEndBytes || end.size() != kEndBytes + field(end, 20, 2))
    return "";
  StringRef before = bytes.drop_back(end.size()), directory = before.take_back(field(end, 12, 4));
  LATHE_REQUIRE(!before.take_back(kLocatorBytes).starts_with(kEnd64Locator),
                "it has 64-bit places");
  // Places count from the start of the file or of the archive, and the directory's own says which.
  uint64_t recorded = field(end, 16, 4), first = recorded;
  std::vector<const char *> places = {end.data() + 16};
  for (StringRef rest = directory; !rest.empty();) {
    StringRef listed = recordAt(rest, 0, kListed);
    first = std::min(first, field(listed, 42, 4));
    places.push_back(listed.data() + 42);
    rest = listed.substr(kListedBytes + field(listed, 28, 2) + field(listed, 30, 2) +
                         field(listed, 32, 2));
  }
  StringRef old = part(bytes, before.size() - directory.size() - (recorded - first),
                       recorded - first + directory.size() + end.size());
  // Past 4 GiB, they can only count from the archive.
  uint64_t base = start + old.size() < UINT32_MAX ? start : 0;
  std::string zip = old.str();
  for (const char *place : places)
    llvm::support::endian::write32le(&zip[place - old.data()],
                                     llvm::support::endian::read32le(place) - first + base);
  return zip;
}

} // namespace lathe
