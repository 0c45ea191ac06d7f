#include "tensor/files/NumpyFile.h"

#include "support/Job.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "support/ScratchFile.h"
#include "support/archive/ZipDirectory.h"
#include "support/archive/ZipWriter.h"
#include "tensor/files/NpyFormat.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"

#include <zlib.h>

namespace lathe {
namespace {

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
  explicit Unzipper(FileRef zip)
      : file(std::move(zip)), room(std::max(kExpansion * file->bytes().size(), kFreeBytes)) {}

  /// The result gives the entry's bytes, once all are taken.
  std::function<Tensor()> take(const ZipEntry &entry) {
    LATHE_REQUIRE(!entry.isEncrypted && (entry.method == 0 || entry.method == Z_DEFLATED),
                  "it is encrypted, or compressed with another method than deflate");
    if (entry.method == 0)
      return [this, bytes = entry.data] { return mappedBytes(file, bytes); };
    LATHE_REQUIRE(entry.size <= room,
                  "the file holds more than {0} times its size\nnote: write it with numpy.savez",
                  kExpansion);
    room -= entry.size;
    return entry.size <= std::min(kLargestInMemory, memory) ? intoMemory(entry)
                                                            : intoScratch(entry);
  }

private:
  std::function<Tensor()> intoMemory(const ZipEntry &entry) {
    memory -= entry.size;
    Tensor bytes = Tensor::empty(DType::U8, static_cast<int64_t>(entry.size));
    char *next = bytes.data();
    decompress(entry, [&](StringRef piece) { next = llvm::copy(piece, next); });
    return [bytes] { return bytes; };
  }

  std::function<Tensor()> intoScratch(const ZipEntry &entry) {
    ScratchFile &out = scratch ? *scratch : scratch.emplace();
    // An array that is not aligned would be copied to be read.
    uint64_t start = llvm::alignTo(out.append(""), 64);
    out.append(std::string(start - out.append(""), '\0'));
    decompress(entry, [&](StringRef piece) { out.append(piece); });
    return [this, &out, start, size = entry.size] {
      inflated = inflated ? inflated : out.map();
      return mappedBytes(inflated, inflated->bytes().substr(start, size));
    };
  }

  void decompress(const ZipEntry &entry, function_ref<void(StringRef)> use) {
    z_stream stream{};
    LATHE_REQUIRE(inflateInit2(&stream, -MAX_WBITS) == Z_OK, "out of memory");
    llvm::scope_exit end([&] { inflateEnd(&stream); });
    StringRef rest = entry.data, fed = rest.take_front(0);
    uLong checksum = 0;
    for (int status = Z_OK; status != Z_STREAM_END;) {
      Job::checkInterrupt();
      if (stream.avail_in == 0) {
        file->evict(fed);
        fed = std::exchange(rest, rest.substr(kFed)).take_front(kFed);
        stream.next_in = const_cast<Bytef *>(fed.bytes_begin());
        stream.avail_in = fed.size();
      }
      stream.next_out = buffer.data();
      stream.avail_out = buffer.size();
      status = inflate(&stream, Z_NO_FLUSH);
      LATHE_REQUIRE((status == Z_OK || status == Z_STREAM_END) && stream.total_out <= entry.size,
                    "its compressed data is damaged");
      ArrayRef<Bytef> piece = ArrayRef(buffer).drop_back(stream.avail_out);
      checksum = crc32(checksum, piece.data(), piece.size());
      use(llvm::toStringRef(piece));
    }
    file->evict(fed);
    LATHE_REQUIRE(stream.total_out == entry.size && checksum == entry.checksum,
                  "its size or its checksum is wrong");
  }

  /// The compressed bytes that are in memory at a time.
  static constexpr size_t kFed = 4 << 20;

  FileRef file, inflated;
  /// The bytes that are left for all that is inflated, and for what stays in memory.
  uint64_t room, memory = kAllInMemory;
  std::optional<ScratchFile> scratch;
  std::vector<Bytef> buffer = std::vector<Bytef>(1 << 18);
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
  std::vector<ZipEntry> entries;
  try {
    entries = listZip(file->bytes());
  } catch (const Refusal &refusal) {
    refuse("{0} is not a whole .npz file: {1}\nnote: write one with numpy.savez(file, NAME=array)",
           quoted(path), refusal.what());
  }
  auto naming = [&](StringRef name, function_ref<void()> step) {
    try {
      step();
    } catch (const Refusal &refusal) {
      refuse("cannot read the array {0} in {1}: {2}", quoted(name), quoted(path), refusal.what());
    }
  };
  Unzipper unzipper(file);
  std::vector<NamedTensor> arrays;
  std::vector<std::function<Tensor()>> contents;
  for (const ZipEntry &entry : entries) {
    StringRef name = entry.name;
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
  ZipWriter zip(out);
  for (const auto &[name, array] : arrays) {
    Tensor tensor = array.dtype() == DType::BF16 ? array.cast(DType::F32) : array;
    LATHE_REQUIRE(!llvm::is_contained(llvm::split(name, '/'), ".."),
                  "{0} cannot name an array in an .npz file, as it is a path out of it",
                  quoted(name));
    tensor.withBytes([&](StringRef bytes) { zip.add(name + ".npy", {npyHeader(tensor), bytes}); });
  }
}

} // namespace lathe
