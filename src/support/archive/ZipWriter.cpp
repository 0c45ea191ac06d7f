#include "support/archive/ZipWriter.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "support/archive/UnicodeLocale.h"

#include <archive.h>
#include <archive_entry.h>

namespace lathe {

ZipWriter::ZipWriter(llvm::raw_ostream &out) : writer(archive_write_new(), archive_write_free) {
  archive_write_set_format_zip(writer.get());
  archive_write_zip_set_compression_store(writer.get());
  archive_write_set_bytes_per_block(writer.get(), 0);
  // The stream keeps any error for its owner.
  auto write = [](archive *, void *stream, const void *bytes, size_t size) -> la_ssize_t {
    static_cast<llvm::raw_ostream *>(stream)->write(static_cast<const char *>(bytes), size);
    return size;
  };
  archive_write_open(writer.get(), &out, nullptr, write, nullptr);
}

void ZipWriter::add(StringRef name, ArrayRef<StringRef> parts) {
  // zlib counts bytes in 32 bits, and a zip file those of a name in 16.
  constexpr size_t kChunk = 1 << 30;
  LATHE_REQUIRE(!name.contains('\0') && name.size() <= UINT16_MAX,
                "{0} cannot name an entry of a zip file", quoted(name));
  auto require = [&](bool holds) {
    LATHE_REQUIRE(holds, "cannot write {0} into a zip file", quoted(name));
  };
  UnicodeLocale unicode;
  std::unique_ptr<archive_entry, void (*)(archive_entry *)> entry(archive_entry_new(),
                                                                  archive_entry_free);
  archive_entry_copy_pathname(entry.get(), name.str().c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  archive_entry_set_size(entry.get(),
                         llvm::sum_of(llvm::map_range(parts, std::mem_fn(&StringRef::size))));
  require(archive_write_header(writer.get(), entry.get()) == ARCHIVE_OK);
  for (StringRef part : parts)
    for (; !part.empty(); part = part.substr(kChunk))
      require(archive_write_data(writer.get(), part.data(), std::min(part.size(), kChunk)) > 0);
}

} // namespace lathe
