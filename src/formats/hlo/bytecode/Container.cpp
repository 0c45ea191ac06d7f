#include "formats/hlo/bytecode/Container.h"

#include "mlir/Bytecode/Encoding.h"

namespace lathe::hlo {

using namespace mlir::bytecode;

Container::Container(StringRef file)
    : fileSize(std::ssize(file)), start(file.data()), cursor(file) {
  cursor.take(kBytecodeMagic.size());
  version = cursor.varint();
  producer = cursor.terminatedString();
}

void Container::readTables() {
  LATHE_REQUIRE(version <= kNativePropertiesODSSegmentSize,
                "its container has version {0}, and the newest that is known is {1}", version,
                int{kNativePropertiesODSSegmentSize});
  std::array<std::optional<Cursor>, Section::kNumSections> sections;
  while (!cursor.atEnd()) {
    constexpr uint8_t kIsAligned = 0x80;
    uint8_t id = cursor.byte();
    uint64_t size = cursor.varint();
    if (id & kIsAligned) {
      uint64_t alignment = cursor.varint();
      LATHE_REQUIRE(llvm::isPowerOf2_64(alignment), "a section has the alignment {0}", alignment);
      cursor.take((start - cursor.remaining().data()) & (alignment - 1));
    }
    entryAt(sections, id & ~kIsAligned, "section").emplace(cursor.take(size));
  }
  auto section = [&](Section::ID id) {
    LATHE_REQUIRE(sections[id], "section {0} is missing", int{id});
    return *sections[id];
  };
  readStrings(section(Section::kString));
  readDialects(section(Section::kDialect));
  readEntries(section(Section::kAttrTypeOffset), section(Section::kAttrType));
  ops = section(Section::kIR).remaining();
  if (std::optional<Cursor> &list = sections[Section::kProperties]; list && !list->atEnd())
    llvm::append_range(properties, list->list([&] { return list->blob(); }));
}

void Container::readStrings(Cursor section) {
  SmallVector<uint64_t> sizes = section.list([&] { return section.varint(); });
  for (uint64_t size : llvm::reverse(sizes)) {
    LATHE_REQUIRE(size > 0, "a string has no end");
    strings.push_back(section.take(size).drop_back());
  }
}

void Container::readDialects(Cursor section) {
  auto flaggedSince = [&](uint64_t since) {
    return version >= since ? section.flagged() : std::pair(section.varint(), false);
  };
  for (uint64_t left = section.count(); left > 0; --left) {
    auto [name, hasVersion] = flaggedSince(kDialectVersioning);
    dialects.push_back(string(name));
    if (hasVersion) {
      section.byte();
      section.blob();
    }
  }
  if (version >= kElideUnknownBlockArgLocation)
    section.varint(); // The number of names.
  while (!section.atEnd()) {
    StringRef dialect = entryAt(dialects, section.varint(), "dialect");
    for (uint64_t left = section.count(); left > 0; --left)
      opNames.push_back({dialect, string(flaggedSince(kNativePropertiesEncoding).first)});
  }
}

void Container::readEntries(Cursor sizes, Cursor data) {
  uint64_t attributeCount = sizes.count(), typeCount = sizes.count();
  for (auto [entries, count] : {std::pair(&attributes, attributeCount), {&types, typeCount}})
    while (entries->size() < count) {
      StringRef dialect = entryAt(dialects, sizes.varint(), "dialect");
      for (uint64_t left = sizes.count(); left > 0; --left) {
        auto [size, isCustom] = sizes.flagged();
        entries->push_back({dialect, data.take(size), !isCustom});
      }
    }
}

} // namespace lathe::hlo
