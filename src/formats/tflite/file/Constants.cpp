// A constant's place depends on which of those before it are equal, which only their bytes show.
// So each thread computes the first piece of its constant, waits for its turn to be given a place,
// and then streams the rest there. The file is the same for any number of threads.
#include "formats/tflite/file/Constants.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/xxhash.h"

#include <condition_variable>
#include <fcntl.h>
#include <future>

namespace lathe::tflite::writer {
namespace {

/// Constants of up to this size are gathered into writes of the second.
constexpr int64_t kSmallBytes = 8 << 10, kGatheredBytes = 256 << 10;
/// A stored tensor is shared among threads in parts of about this size.
constexpr int64_t kPartBytes = 16 << 20;
/// A recipe may need all its bytes in memory. Those that run together have no more than this.
constexpr int64_t kRecipeBytes = 256 << 20;
/// The system takes one write to a file at a time, so more threads would only wait.
constexpr unsigned kMostThreads = 8;

/// A file that threads write to at given places.
class PlacedFile {
public:
  PlacedFile(const std::string &staged, StringRef path)
      : staged(staged), path(path), descriptor(opened(staged)),
        stream(descriptor, /*shouldClose=*/true, /*unbuffered=*/true) {}
  /// Each thread needs a copy, for its own position.
  PlacedFile(const PlacedFile &other) : PlacedFile(other.staged, other.path) {}
  ~PlacedFile() { stream.clear_error(); }

  /// Spares the file system its bookkeeping for each page. It is only advice.
  void reserve(uint64_t size) const {
#ifdef FALLOC_FL_KEEP_SIZE
    fallocate(descriptor, 0, 0, size);
#endif
  }
  void resize(uint64_t size) const { require(llvm::sys::fs::resize_file(descriptor, size)); }

  void write(uint64_t offset, StringRef bytes) const {
    stream.seek(offset);
    stream << bytes;
    require(stream.error());
  }

private:
  int opened(const std::string &staged) const {
    int made = -1;
    require(llvm::sys::fs::openFileForWrite(staged, made, llvm::sys::fs::CD_OpenExisting));
    return made;
  }
  void require(std::error_code error) const {
    LATHE_REQUIRE(!error, "cannot write {0}: {1}", quoted(path), error.message());
  }

  std::string staged;
  StringRef path;
  int descriptor;
  mutable llvm::raw_fd_ostream stream;
};

using Digest = llvm::BLAKE3Result<>;

Digest digestOf(const Tensor &tensor) {
  llvm::BLAKE3 hasher;
  tensor.streamBytes([&](StringRef piece) { hasher.update(piece); });
  return hasher.final();
}

/// Gives constants their places. Each method says whether the constant is the first of its bytes.
class Placer {
public:
  Placer(ArrayRef<Tensor> constants, uint64_t start)
      : stored{.extentOf = std::vector<uint32_t>(constants.size()), .fileSize = start},
        constants(constants) {}

  bool placeByDigest(size_t index, const Digest &digest) {
    auto [first, isNew] = byDigest.try_emplace(digest, index);
    return isNew ? append(index) : share(index, first->second);
  }

  /// Only constants that have one size and start alike are hashed as a whole.
  bool placeByStart(size_t index, StringRef start) {
    uint64_t hash = llvm::xxh3_64bits(start.take_front(kSmallBytes));
    auto [entry, isNew] = byStart.try_emplace({constants[index].byteSize(), hash}, Alike{index});
    if (isNew)
      return append(index);
    Alike &alike = entry->second;
    if (constants[alike.first].isSameView(constants[index]))
      return share(index, alike.first);
    if (!std::exchange(alike.isHashed, true))
      byDigest.try_emplace(digestOf(constants[alike.first]), alike.first);
    return placeByDigest(index, digestOf(constants[index]));
  }

  uint64_t offsetOf(size_t index) const { return stored.extents[stored.extentOf[index]].offset; }

  StoredConstants stored;

private:
  bool append(size_t index) {
    uint64_t offset = llvm::alignTo(stored.fileSize + kLengthBytes, kAlignment);
    uint64_t size = constants[index].byteSize();
    stored.extentOf[index] = stored.extents.size();
    stored.extents.push_back({offset, size});
    stored.fileSize = offset + size;
    return true;
  }

  bool share(size_t index, size_t twin) {
    stored.extentOf[index] = stored.extentOf[twin];
    return false;
  }

  struct Alike {
    size_t first;
    bool isHashed = false;
  };
  ArrayRef<Tensor> constants;
  std::map<std::pair<int64_t, uint64_t>, Alike> byStart;
  std::map<Digest, size_t> byDigest;
};

std::string lengthOf(const Tensor &constant) {
  std::string length(kLengthBytes, 0);
  llvm::support::endian::write32le(length.data(), constant.byteSize());
  return length;
}

void writeSmall(ArrayRef<Tensor> constants, Placer &placer, const PlacedFile &file) {
  uint64_t start = placer.stored.fileSize;
  std::string gathered;
  for (auto [index, constant] : llvm::enumerate(constants)) {
    if (constant.byteSize() > kSmallBytes)
      continue;
    constant.withBytes([&](StringRef bytes) {
      if (!placer.placeByDigest(index, llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(bytes))))
        return;
      gathered.resize(placer.offsetOf(index) - kLengthBytes - start);
      gathered.append(lengthOf(constant)).append(bytes);
    });
    if (gathered.size() >= kGatheredBytes) {
      file.write(std::exchange(start, placer.stored.fileSize), gathered);
      gathered.clear();
    }
  }
  file.write(start, gathered);
}

class LargeWriter {
public:
  LargeWriter(ArrayRef<Tensor> constants, Placer &placer, const PlacedFile &file)
      : constants(constants), placer(placer), file(file) {
    for (auto [index, constant] : llvm::enumerate(constants))
      if (constant.byteSize() > kSmallBytes)
        divide(index);
  }

  void run() {
    size_t threads = std::min<size_t>(
        {llvm::hardware_concurrency().compute_thread_count(), kMostThreads, parts.size()});
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 < threads)
      helpers.push_back(
          std::async([this, own = std::make_unique<PlacedFile>(file)] { work(*own); }));
    work(file);
    helpers.clear();
    if (failure)
      std::rethrow_exception(failure);
  }

private:
  struct Part {
    size_t constant;
    /// In the constant's bytes.
    int64_t start;
    Tensor elements;

    int64_t memory() const { return elements.isDeferred() ? elements.byteSize() : 0; }
  };

  void divide(size_t index) {
    const Tensor &whole = constants[index];
    if (whole.isDeferred())
      return parts.push_back({index, 0, whole});
    // With this many rows, a part of a transposed tensor still reads whole cache lines.
    constexpr int64_t kLeastRows = 64;
    Tensor rows = whole.isContiguous() ? whole.reshape(whole.size()) : whole;
    int64_t count = rows.dim(0), rowBytes = rows.byteSize() / count;
    int64_t step = llvm::alignTo(llvm::divideCeil(kPartBytes, rowBytes), kLeastRows);
    for (int64_t row = 0; row < count; row += step)
      parts.push_back({index, row * rowBytes, rows.slice(0, row, std::min(step, count - row))});
  }

  void work(const PlacedFile &out) {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] {
        return next == parts.size() || memory == 0 || memory + parts[next].memory() <= kRecipeBytes;
      });
      if (failure || next == parts.size())
        return;
      size_t own = next++;
      memory += parts[own].memory();
      lock.unlock();
      std::exception_ptr thrown;
      try {
        write(own, out);
      } catch (...) {
        thrown = std::current_exception();
      }
      lock.lock();
      failure = failure ? failure : thrown;
      memory -= parts[own].memory();
      changed.notify_all();
    }
  }

  void write(size_t own, const PlacedFile &out) {
    const Part &part = parts[own];
    std::optional<uint64_t> offset;
    bool isPlaced = part.start > 0;
    if (isPlaced && !(offset = placeInTurn(own, {})))
      return;
    part.elements.streamBytes([&](StringRef piece) {
      if (!std::exchange(isPlaced, true) && (offset = placeInTurn(own, piece)))
        out.write(*offset - kLengthBytes, lengthOf(constants[part.constant]));
      if (offset)
        out.write(std::exchange(*offset, *offset + piece.size()), piece);
    });
  }

  /// Where a part goes, if it is to be written at all.
  std::optional<uint64_t> placeInTurn(size_t own, StringRef firstPiece) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return turn == own || failure; });
    if (failure)
      return std::nullopt;
    const Part &part = parts[own];
    if (part.start == 0)
      isLatestNew = placer.placeByStart(part.constant, firstPiece);
    ++turn;
    changed.notify_all();
    return isLatestNew ? std::optional(placer.offsetOf(part.constant) + part.start) : std::nullopt;
  }

  ArrayRef<Tensor> constants;
  Placer &placer;
  const PlacedFile &file;
  std::vector<Part> parts;

  std::mutex mutex;
  std::condition_variable changed;
  /// The first part that no thread has taken, and the first that has no place.
  size_t next = 0, turn = 0;
  int64_t memory = 0;
  bool isLatestNew = false;
  std::exception_ptr failure;
};

} // namespace

uint64_t roomFor(ArrayRef<Tensor> constants) {
  uint64_t room = kAlignment;
  for (const Tensor &constant : constants)
    room += constant.byteSize() + kAlignment + kLengthBytes;
  return room;
}

StoredConstants writeConstants(ArrayRef<Tensor> constants, uint64_t start, OutputFiles &files,
                               StringRef path) {
  PlacedFile file(files.staged(path), path);
  file.reserve(start + roomFor(constants));
  Placer placer(constants, start);
  writeSmall(constants, placer, file);
  LargeWriter(constants, placer, file).run();
  placer.stored.fileSize += kAlignment;
  file.resize(placer.stored.fileSize);
  return std::move(placer.stored);
}

} // namespace lathe::tflite::writer
