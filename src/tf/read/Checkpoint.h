#pragma once

#include "tensor/Tensor.h"
#include "tf/read/Checksum.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::tf {

namespace proto {
class BundleEntry;
} // namespace proto

/// A tensor bundle: PREFIX.index, and shards named as in PREFIX.data-00000-of-00002.
class Checkpoint {
public:
  explicit Checkpoint(std::string prefix);

  /// A tensor, mapped from its shard. `part` is empty, or names a slice as RestoreV2 does: the
  /// whole shape, and then "start,length" or "-" for each axis, joined by ":".
  Tensor read(StringRef key, StringRef part);
  /// Refuses if a tensor that has been read fails its checksum.
  void check() const;

private:
  proto::BundleEntry entry(StringRef key, StringRef name) const;
  Tensor stored(const proto::BundleEntry &entry, StringRef name);

  std::string prefix;
  FileRef index;
  llvm::StringMap<std::string> entries;
  int shardCount = 0;
  std::map<int, FileRef> shards;
  /// What has been read, and the name and checksum that the index gives each.
  std::vector<FilePart> readParts;
  std::vector<std::pair<std::string, uint32_t>> claims;
};

} // namespace lathe::tf
