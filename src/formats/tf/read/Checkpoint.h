#pragma once

#include "formats/tf/read/Checksum.h"
#include "tensor/Tensor.h"
#include "llvm/ADT/StringMap.h"

#include <future>

namespace lathe::tf {

namespace proto {
class BundleEntry;
} // namespace proto

/// A file that belongs to the one at `model`. Refuses a link that leads elsewhere.
FileRef openInModel(StringRef model, const std::string &path, StringRef kind);

/// A SavedModel's tensor bundle: PREFIX.index, and shards named as in PREFIX.data-00000-of-00002.
class Checkpoint {
public:
  /// `model` is the path of the saved_model.pb.
  explicit Checkpoint(StringRef model);

  /// A tensor, mapped from its shard. `part` is empty, or names a slice as RestoreV2 does: the
  /// whole shape, and then "start,length" or "-" for each axis, joined by ":".
  Tensor read(StringRef key, StringRef part);
  /// Starts on the checksums of what has been read, beside the caller's own work.
  void startChecking();
  /// Refuses if a tensor that has been read fails its checksum.
  void check();

private:
  FileRef open(const std::string &path, StringRef kind) const;
  proto::BundleEntry entry(StringRef key, StringRef name) const;
  Tensor stored(const proto::BundleEntry &entry, StringRef name);

  std::string model, prefix;
  FileRef index;
  llvm::StringMap<std::string> entries;
  int shardCount = 0;
  std::map<int, FileRef> shards;

  /// Tensors that have been read, and the name and checksum that the index gives each.
  struct Claims {
    void check() const;

    std::vector<FilePart> parts;
    std::vector<std::pair<std::string, uint32_t>> sums;
  };
  Claims unchecked;
  /// It reads the shards, so it must end before they do.
  std::future<void> checking;
};

} // namespace lathe::tf
