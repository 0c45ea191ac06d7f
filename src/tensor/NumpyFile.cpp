// Archives of models go through libarchive. These go through minizip, which says where a stored
// entry lies without reading it, so that its array stays mapped.
#include "tensor/NumpyFile.h"

#include "support/Interrupt.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "support/ScratchFile.h"
#include "tensor/NpyFormat.h"
#include "llvm/ADT/ScopeExit.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

namespace lathe {
namespace {

/// zlib counts bytes in 32 bits.
constexpr size_t kChunk = 1 << 30;
/// A file may inflate to this many times its size, or else this many bytes. Zeros shrink far more.
constexpr uint64_t kExpansion = 200, kFreeBytes = 1 << 30;
/// Inflated arrays stay in memory up to this many bytes each, and this many in all.
constexpr uint64_t kLargestInMemory = 8 << 20, kAllInMemory = 64 << 20;

Tensor mappedBytes(const FileRef &file, StringRef bytes) {
  return Tensor::mapped(DType::U8, static_cast<int64_t>(bytes.size()), file, bytes);
}

/// Takes the bytes of a zip file's entries. Those that it inflates share one temporary file.
class Unzipper {
public:
  Unzipper(unzFile archive, FileRef zip)
      : archive(archive), file(std::move(zip)), unclaimed(file->bytes().size()),
        room(std::max(kExpansion * unclaimed, kFreeBytes)) {}

  /// Takes the entry at which the archive stands. The result gives its bytes, once all are taken.
  std::function<Tensor()> take(const unz_file_info64 &entry) {
    bool isStored = entry.compression_method == 0, isEncrypted = entry.flag & 1;
    LATHE_REQUIRE(!isEncrypted && (isStored || entry.compression_method == Z_DEFLATED),
                  "it is encrypted, or compressed with another method than deflate");
    LATHE_REQUIRE(entry.compressed_size <= unclaimed, "it is cut short, or overlaps another");
    unclaimed -= entry.compressed_size;
    uint64_t size = entry.uncompressed_size;
    LATHE_REQUIRE(size <= room,
                  "the file holds more than {0} times its size\nnote: write it with numpy.savez",
                  kExpansion);
    room -= size;
    LATHE_REQUIRE(unzOpenCurrentFile(archive) == UNZ_OK &&
                      (!isStored || size == entry.compressed_size),
                  "it is damaged");
    if (isStored) {
      StringRef bytes = file->bytes().substr(unzGetCurrentFileZStreamPos64(archive), size);
      return [this, bytes] { return mappedBytes(file, bytes); };
    }
    return size <= std::min(kLargestInMemory, memory) ? intoMemory(size) : intoScratch(size);
  }

private:
  std::function<Tensor()> intoMemory(uint64_t size) {
    memory -= size;
    Tensor bytes = Tensor::empty(DType::U8, static_cast<int64_t>(size));
    char *next = bytes.data();
    inflate(size, [&](StringRef piece) { next = llvm::copy(piece, next); });
    return [bytes] { return bytes; };
  }

  std::function<Tensor()> intoScratch(uint64_t size) {
    ScratchFile &out = scratch ? *scratch : scratch.emplace();
    // An array that is not aligned would be copied to be read.
    uint64_t start = llvm::alignTo(out.append(""), 64);
    out.append(std::string(start - out.append(""), '\0'));
    inflate(size, [&](StringRef piece) { out.append(piece); });
    return [this, &out, start, size] {
      inflated = inflated ? inflated : out.map();
      return mappedBytes(inflated, inflated->bytes().substr(start, size));
    };
  }

  void inflate(uint64_t size, function_ref<void(StringRef)> use) {
    while (size > 0) {
      InterruptScope::check();
      int count = unzReadCurrentFile(archive, buffer.data(), std::min(buffer.size(), size));
      LATHE_REQUIRE(count > 0, "its compressed data is damaged");
      use({buffer.data(), static_cast<size_t>(count)});
      size -= count;
    }
    LATHE_REQUIRE(unzCloseCurrentFile(archive) == UNZ_OK, "its checksum is wrong");
  }

  unzFile archive;
  FileRef file, inflated;
  /// The bytes that are left: of the file, for all that it holds, and for what stays in memory.
  uint64_t unclaimed, room, memory = kAllInMemory;
  std::optional<ScratchFile> scratch;
  std::vector<char> buffer = std::vector<char>(1 << 18);
};

/// Lets minizip, which goes back to fill in each entry's header, write to an LLVM stream.
struct ZipSink {
  zlib_filefunc64_def functions() {
    zlib_filefunc64_def table{};
    table.opaque = this;
    table.zopen64_file = [](void *self, const void *, int) { return self; };
    table.zclose_file = table.zerror_file = [](void *, void *) { return 0; };
    table.ztell64_file = [](void *self, void *) { return static_cast<ZipSink *>(self)->position; };
    table.zseek64_file = [](void *self, void *, ZPOS64_T offset, int) -> long {
      static_cast<ZipSink *>(self)->position = offset;
      return 0;
    };
    table.zwrite_file = [](void *self, void *, const void *data, uLong size) {
      auto &sink = *static_cast<ZipSink *>(self);
      if (sink.position == sink.out.tell())
        sink.out.write(static_cast<const char *>(data), size);
      else
        sink.out.pwrite(static_cast<const char *>(data), size, sink.position);
      sink.position += size;
      return size;
    };
    return table;
  }

  llvm::raw_pwrite_stream &out;
  ZPOS64_T position = 0;
};

} // namespace

bool isNpy(StringRef path) { return MappedFile::open(path)->bytes().starts_with(kNpyMagic); }

Tensor readNpy(StringRef path) {
  FileRef file = MappedFile::open(path);
  try {
    return parseNpy(mappedBytes(file, file->bytes()));
  } catch (const Refusal &refusal) {
    refuse("cannot read {0}: {1}", quoted(path), refusal.what());
  }
}

std::vector<NamedTensor> readNpz(StringRef path, function_ref<bool(StringRef)> isWanted) {
  FileRef file = MappedFile::open(path);
  std::vector<NamedTensor> arrays;
  // An archive without entries starts with its end record, and minizip does not open it.
  if (file->bytes().starts_with("PK\5\6"))
    return arrays;
  unzFile archive = unzOpen64(path.str().c_str());
  LATHE_REQUIRE(archive,
                "{0} is not a whole .npz file\nnote: write one with numpy.savez(file, NAME=array)",
                quoted(path));
  llvm::scope_exit close([&] { unzClose(archive); });
  auto naming = [&](StringRef name, function_ref<void()> step) {
    try {
      step();
    } catch (const Refusal &refusal) {
      refuse("cannot read the array {0} in {1}: {2}", quoted(name), quoted(path), refusal.what());
    }
  };
  Unzipper unzipper(archive, file);
  std::vector<std::function<Tensor()>> contents;
  std::string buffer(1 << 16, '\0');
  for (int status = unzGoToFirstFile(archive); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive)) {
    unz_file_info64 entry;
    LATHE_REQUIRE(status == UNZ_OK &&
                      unzGetCurrentFileInfo64(archive, &entry, buffer.data(), buffer.size(),
                                              nullptr, 0, nullptr, 0) == UNZ_OK,
                  "{0} is a damaged .npz file", quoted(path));
    StringRef name(buffer.data(), entry.size_filename);
    name.consume_back(".npy");
    arrays.push_back({name.str(), {}});
    contents.emplace_back();
    if (!isWanted || isWanted(name))
      naming(name, [&] { contents.back() = unzipper.take(entry); });
  }
  for (auto [array, bytes] : llvm::zip(arrays, contents))
    if (bytes)
      naming(array.name, [&] { array.tensor = parseNpy(bytes()); });
  return arrays;
}

void writeNpz(ArrayRef<NamedTensor> arrays, llvm::raw_pwrite_stream &out) {
  constexpr uLong kUtf8Names = 1 << 11;
  ZipSink sink{out};
  zlib_filefunc64_def functions = sink.functions();
  zipFile archive = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions);
  llvm::scope_exit close([&] { zipClose(archive, nullptr); });
  auto append = [&](StringRef bytes) {
    for (; !bytes.empty(); bytes = bytes.substr(kChunk))
      zipWriteInFileInZip(archive, bytes.data(), std::min(bytes.size(), kChunk));
  };
  for (const auto &[name, array] : arrays) {
    Tensor tensor = array.dtype() == DType::BF16 ? array.cast(DType::F32) : array;
    LATHE_REQUIRE(!llvm::is_contained(llvm::split(name, '/'), ".."),
                  "{0} cannot name an array in an .npz file, as it is a path out of it",
                  quoted(name));
    zip_fileinfo info{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    int status = zipOpenNewFileInZip4_64(archive, (name + ".npy").c_str(), &info, nullptr, 0,
                                         nullptr, 0, nullptr, /*method=*/0, /*level=*/0, /*raw=*/0,
                                         0, 0, 0, nullptr, 0, 0, kUtf8Names, /*zip64=*/1);
    LATHE_REQUIRE(status == ZIP_OK && !StringRef(name).contains('\0'),
                  "{0} cannot name an array in an .npz file", quoted(name));
    append(npyHeader(tensor));
    tensor.withBytes(append);
    zipCloseFileInZip(archive);
  }
}

} // namespace lathe
