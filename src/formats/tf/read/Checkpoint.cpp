#include "formats/tf/read/Checkpoint.h"

#include "formats/tf/read/Message.h"
#include "formats/tf/read/SavedModel.pb.h"
#include "formats/tf/read/SortedTable.h"
#include "formats/tf/read/Values.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/Path.h"

namespace lathe::tf {
namespace {

namespace fs = llvm::sys::fs;
using llvm::sys::path::parent_path;

/// Slices are compared in pairs.
constexpr int kMostSlices = 10'000;
/// The length of an extent that takes a whole axis.
constexpr int64_t kWholeAxis = -1;

struct Box {
  Ints starts, sizes;
  bool operator==(const Box &) const = default;

  /// Gives whole axes their sizes, and says whether the box lies within `shape`.
  bool fit(IntsRef shape) {
    if (starts.size() != shape.size())
      return false;
    for (auto [start, size, whole] : llvm::zip(starts, sizes, shape)) {
      size = size == kWholeAxis ? whole : size;
      if (start < 0 || size < 0 || start > whole - size)
        return false;
    }
    return true;
  }

  bool overlaps(const Box &other) const {
    return llvm::all_of(llvm::seq(starts.size()), [&](size_t axis) {
      return std::max(starts[axis], other.starts[axis]) <
             std::min(starts[axis] + sizes[axis], other.starts[axis] + other.sizes[axis]);
    });
  }
};

/// An order-preserving code: n one bits, then the number in the 7n bits that are left of n bytes.
void appendOrdered(std::string &key, int64_t value) {
  llvm::APInt number(80, value, /*isSigned=*/true);
  unsigned bytes = llvm::divideCeil(number.getSignificantBits(), 7);
  number ^= llvm::APInt::getBitsSet(80, 7 * bytes, 8 * bytes);
  while (bytes-- > 0)
    key += static_cast<char>(number.extractBitsAsZExtValue(8, 8 * bytes));
}

/// The key under which one slice of a tensor is stored.
std::string sliceKey(StringRef name, const Box &box) {
  std::string key(1, '\0');
  for (char c : name) {
    key += c;
    if (c == '\0' || c == '\xff')
      key += static_cast<char>(~c);
  }
  key += {'\0', '\1'};
  key += box.starts.empty() ? std::string(1, '\0')
                            : std::string{'\1', static_cast<char>(box.starts.size())};
  for (auto [start, size] : llvm::zip(box.starts, box.sizes)) {
    appendOrdered(key, start);
    appendOrdered(key, size);
  }
  return key;
}

Box boxOf(const proto::BundleEntry::Slice &slice) {
  Box box;
  for (const auto &extent : slice.extent()) {
    box.starts.push_back(extent.start());
    box.sizes.push_back(extent.has_length() ? extent.length() : kWholeAxis);
  }
  return box;
}

Box parseBox(StringRef part, IntsRef shape, StringRef name) {
  if (part.empty())
    return {Ints(shape.size(), 0), Ints(shape)};
  Box box;
  bool isValid = true;
  for (StringRef extent : llvm::split(part.rsplit(' ').second, ':')) {
    auto [start, size] = extent.split(',');
    box.starts.push_back(0);
    box.sizes.push_back(kWholeAxis);
    isValid &= extent == "-" || (llvm::to_integer(start, box.starts.back()) &&
                                 llvm::to_integer(size, box.sizes.back()));
  }
  LATHE_REQUIRE(isValid && box.fit(shape), "the checkpoint's {0} is {1}, and has no slice {2}",
                quoted(name), shapeText(shape), quoted(part));
  return box;
}

Ints shapeOf(const proto::BundleEntry &entry) {
  Ints shape = decodeShape(entry.shape()).value_or(Ints{kUnknown});
  elementCount(shape);
  return shape;
}

/// The path without links, or nothing if it does not exist.
std::string realPath(StringRef path) {
  llvm::SmallString<128> real;
  return fs::real_path(path.empty() ? "." : path, real) ? "" : real.str().str();
}

bool liesIn(StringRef path, StringRef folder) {
  return !folder.empty() && path.consume_front(folder.rtrim('/')) && path.starts_with("/");
}

std::string prefixBeside(StringRef model) {
  llvm::SmallString<128> prefix = parent_path(model);
  llvm::sys::path::append(prefix, "variables", "variables");
  return prefix.str().str();
}

} // namespace

FileRef openInModel(StringRef model, const std::string &path, StringRef kind) {
  // Download caches and build tools link each of a model's files into one store.
  std::string real = realPath(path);
  LATHE_REQUIRE(liesIn(real, realPath(parent_path(model))) ||
                    liesIn(real, parent_path(realPath(model))),
                "the {0} {1} is a link that leads out of the model's folder\n"
                "note: if you trust it, copy the folder with cp -rL",
                kind, quoted(path));
  LATHE_REQUIRE(fs::is_regular_file(path), "the {0} {1} is not a plain file", kind, quoted(path));
  FileRef file = MappedFile::open(path);
  refuseLfsPointer(*file, kind);
  return file;
}

FileRef Checkpoint::open(const std::string &path, StringRef kind) const {
  LATHE_REQUIRE(fs::exists(path),
                "the {0} {1} is missing\nnote: a SavedModel needs its whole variables folder", kind,
                quoted(path));
  return openInModel(model, path, kind);
}

Checkpoint::Checkpoint(StringRef model)
    : model(model), prefix(prefixBeside(model)), index(open(prefix + ".index", "checkpoint index")),
      entries(readSortedTable(*index)) {
  proto::BundleHeader header;
  LATHE_REQUIRE(entries.contains("") && header.ParseFromString(entries[""]),
                "the checkpoint index {0} has no header", quoted(index->path()));
  LATHE_REQUIRE(header.endianness() == 0,
                "the checkpoint {0} is big-endian, which is not supported", quoted(prefix));
  shardCount = header.num_shards();
}

proto::BundleEntry Checkpoint::entry(StringRef key, StringRef name) const {
  proto::BundleEntry found;
  LATHE_REQUIRE(entries.contains(key) && found.ParseFromString(entries.lookup(key)),
                "the checkpoint {0} has no value for {1}\nnote: it may belong to another model",
                quoted(prefix), quoted(name));
  return found;
}

Tensor Checkpoint::stored(const proto::BundleEntry &entry, StringRef name) {
  std::optional<DType> dtype = storageType(entry.dtype());
  LATHE_REQUIRE(dtype, "the checkpoint's {0} holds {1}, not numbers", quoted(name),
                typeName(entry.dtype()));
  Ints shape = shapeOf(entry);
  LATHE_REQUIRE(entry.size() == elementCount(shape) * byteWidth(*dtype) && entry.offset() >= 0 &&
                    entry.shard_id() >= 0 && entry.shard_id() < shardCount,
                "the checkpoint index {0} is damaged at {1}", quoted(index->path()), quoted(name));
  FileRef &shard = shards[entry.shard_id()];
  if (!shard)
    shard = open(format("{0}.data-{1:d5}-of-{2:d5}", prefix, entry.shard_id(), shardCount),
                 "checkpoint shard");
  StringRef bytes = shard->bytes().substr(entry.offset(), entry.size());
  LATHE_REQUIRE(bytes.size() == entry.size(),
                "the checkpoint shard {0} is truncated: it ends before {1} does",
                quoted(shard->path()), quoted(name));
  unchecked.parts.push_back({shard.get(), bytes});
  unchecked.sums.emplace_back(name, entry.crc32c());
  return Tensor::mapped(*dtype, shape, shard, bytes);
}

void Checkpoint::startChecking() {
  checking = std::async([claims = std::exchange(unchecked, {})] { claims.check(); });
}

void Checkpoint::check() {
  if (checking.valid())
    checking.get();
  unchecked.check();
}

void Checkpoint::Claims::check() const {
  for (auto [part, claim, sum] : llvm::zip(parts, sums, maskedChecksums(parts)))
    LATHE_REQUIRE(sum == claim.second,
                  "the checkpoint shard {0} is damaged: {1} fails its checksum",
                  quoted(part.file->path()), quoted(claim.first));
}

Tensor Checkpoint::read(StringRef key, StringRef part) {
  proto::BundleEntry whole = entry(key, key);
  Ints shape = shapeOf(whole);
  Box wanted = parseBox(part, shape, key);
  if (whole.slices().empty())
    return stored(whole, key).slice(wanted.starts, wanted.sizes);

  LATHE_REQUIRE(whole.slices_size() <= kMostSlices, "the checkpoint's {0} has more than {1} slices",
                quoted(key), kMostSlices);
  auto require = [&](bool holds) {
    LATHE_REQUIRE(holds, "the checkpoint's slices of {0} do not make up the tensor", quoted(key));
  };
  std::vector<Box> boxes;
  std::vector<Tensor> pieces;
  int64_t covered = 0;
  for (const proto::BundleEntry::Slice &slice : whole.slices()) {
    Box box = boxOf(slice);
    std::string pieceKey = sliceKey(key, box);
    require(box.fit(shape));
    covered += elementCount(box.sizes);
    if (box != wanted && !box.overlaps(wanted))
      continue;
    Tensor piece = stored(entry(pieceKey, key), key);
    require(piece.shape() == IntsRef(box.sizes) && piece.dtype() == storageType(whole.dtype()));
    if (box == wanted)
      return piece;
    require(llvm::none_of(boxes, [&](const Box &other) { return other.overlaps(box); }));
    boxes.push_back(box);
    pieces.push_back(piece);
  }
  require(covered == elementCount(shape) && !pieces.empty());
  auto assemble = [shape, boxes](ArrayRef<Tensor> sources) {
    Tensor all = Tensor::zeros(sources[0].dtype(), shape);
    for (auto [box, piece] : llvm::zip(boxes, sources))
      all.slice(box.starts, box.sizes).assign(piece);
    return all;
  };
  return Tensor::deferred(pieces[0].dtype(), shape, pieces, assemble)
      .slice(wanted.starts, wanted.sizes);
}

} // namespace lathe::tf
