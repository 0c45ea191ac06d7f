#include "support/archive/Unpack.h"

#include "support/Job.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "support/TemporaryFile.h"
#include "support/archive/UnicodeLocale.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

namespace paths = llvm::sys::path;

namespace lathe {
namespace {

/// An archive may hold this many times its size, or else this many bytes, in this many entries.
constexpr int64_t kExpansion = 200, kFreeBytes = 128 << 20, kEntries = 10'000;
/// An entry's path may have this many parts, and this many bytes.
constexpr int64_t kPathParts = 32, kPathBytes = 1024;
constexpr size_t kPiece = 1 << 18;

bool isGzip(StringRef bytes) { return bytes.starts_with("\x1f\x8b"); }

/// What macOS adds beside each file.
bool isResourceFork(StringRef name) { return paths::filename(name).starts_with("._"); }

class Unpacker {
public:
  explicit Unpacker(const MappedFile &file)
      : room(std::max<int64_t>(kExpansion * file.bytes().size(), kFreeBytes)) {
    archive_read_support_format_tar(reader.get());
    archive_read_support_format_zip(reader.get());
    StringRef bytes = file.bytes();
    if (!isGzip(bytes)) {
      require(archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) == ARCHIVE_OK);
      return;
    }
    // libarchive's own gzip filter ignores the checksum, and undoes layer upon layer.
    gzip.reset(gzopen(file.path().str().c_str(), "rbe"));
    LATHE_REQUIRE(gzip, "{0}", llvm::errnoAsErrorCode().message());
    auto read = [](archive *, void *self, const void **piece) -> la_ssize_t {
      *piece = static_cast<Unpacker *>(self)->inflatedPiece.data();
      return static_cast<Unpacker *>(self)->inflatePiece();
    };
    require(archive_read_open(reader.get(), this, nullptr, read, nullptr) == ARCHIVE_OK);
  }

  std::vector<std::string> unpackInto(StringRef folder) {
    std::vector<std::string> names;
    archive_entry *entry = nullptr;
    for (int status = 0, count = 0;
         (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
      require(status >= ARCHIVE_WARN && archive_entry_pathname(entry));
      LATHE_REQUIRE(++count <= kEntries, "it has more than {0} entries", kEntries);
      std::string name = checkedName(archive_entry_pathname(entry));
      if (archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry) &&
          !isResourceFork(name))
        save(names.emplace_back(name), folder);
      else
        copyEntry([](StringRef) {});
    }
    // The checksum follows all the data.
    for (int size = 0; gzip && (size = inflatePiece()) != 0;)
      require(size > 0);
    return names;
  }

private:
  static std::string checkedName(StringRef given) {
    llvm::SmallString<128> name(given);
    paths::remove_dots(name, /*remove_dot_dot=*/true);
    LATHE_REQUIRE(name.size() <= kPathBytes && name.count('/') < kPathParts,
                  "the path of an entry has more than {0} parts or {1} bytes", kPathParts,
                  kPathBytes);
    LATHE_REQUIRE(!paths::is_absolute(name) && !name.starts_with("../") && name != "..",
                  "its entry {0} lies outside of it", quoted(name.str()));
    return std::string(name);
  }

  void save(StringRef name, StringRef folder) {
    auto check = [&](std::error_code error) {
      LATHE_REQUIRE(!error, "cannot unpack {0} into {1}: {2}", quoted(name), quoted(folder),
                    error.message());
    };
    std::string path = (folder + "/" + name).str();
    check(llvm::sys::fs::create_directories(paths::parent_path(path)));
    std::error_code error;
    llvm::raw_fd_ostream out(path, error);
    check(error);
    out.SetUnbuffered();
    llvm::scope_exit forget([&] { out.clear_error(); });
    copyEntry([&](StringRef bytes) {
      // LLVM's list of such files never shrinks, so only large ones go on it.
      if (out.tell() < kPiece && out.tell() + bytes.size() >= kPiece)
        removeOnSignal(path);
      out << bytes;
      check(out.error());
    });
    out.close();
    check(out.error());
  }

  void copyEntry(function_ref<void(StringRef)> use) {
    for (la_ssize_t size = 0;
         (size = archive_read_data(reader.get(), piece.data(), kPiece)) != 0;) {
      Job::checkInterrupt();
      unpacked += std::max<int64_t>(size, 0);
      require(size > 0);
      use({piece.data(), static_cast<size_t>(size)});
    }
  }

  /// The number of bytes, or -1. libarchive calls it, so it must not throw.
  int inflatePiece() {
    int size = gzread(gzip.get(), inflatedPiece.data(), kPiece), status = Z_OK;
    gzerror(gzip.get(), &status);
    isGzipDamaged = status != Z_OK;
    inflated += std::max(size, 0);
    return isGzipDamaged || inflated > room ? -1 : size;
  }

  void require(bool holds) {
    LATHE_REQUIRE(std::max(inflated, unpacked) <= room, "it holds more than {0} times its size",
                  kExpansion);
    LATHE_REQUIRE(!isGzipDamaged, "its compressed data is damaged or cut short");
    const char *cause = archive_error_string(reader.get());
    LATHE_REQUIRE(holds, "it is damaged, or no .zip or .tar.gz: {0}{1}",
                  printable(cause ? cause : "it is cut short"),
                  gzip ? "\nnote: unpack a single compressed file with gunzip" : "");
  }

  /// The bytes that may come out of gzip and out of the entries, and those that have.
  int64_t room, inflated = 0, unpacked = 0;
  bool isGzipDamaged = false;
  std::vector<char> inflatedPiece = std::vector<char>(kPiece), piece = std::vector<char>(kPiece);
  std::unique_ptr<gzFile_s, int (*)(gzFile)> gzip{nullptr, gzclose};
  std::unique_ptr<archive, int (*)(archive *)> reader{archive_read_new(), archive_read_free};
};

} // namespace

bool isArchive(StringRef bytes) {
  return bytes.starts_with("PK\3\4") || isGzip(bytes) || bytes.substr(257).starts_with("ustar");
}

std::vector<std::string> unpack(const MappedFile &file, StringRef folder) {
  UnicodeLocale unicode;
  return Unpacker(file).unpackInto(folder);
}

} // namespace lathe
