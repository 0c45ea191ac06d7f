// Which files hold samples, and of what kind.
#pragma once

#include "support/LLVM.h"

#include <vector>

namespace lathe::samples {

enum class Kind : uint8_t { Arrays, Image, Sound, Table };

struct File {
  std::string path;
  Kind kind;
  /// The signature whose folder it lies in, if any.
  std::string signature;
};

/// `path` itself, or the files in it, by name and with 2 before 10. Of a folder, only one kind is
/// taken: the arrays that lie directly in it, or else the kind that it has most of, at any depth.
/// If it has folders that are named after `signatures`, it is theirs that count.
std::vector<File> findFiles(const std::string &path, ArrayRef<std::string> signatures);

} // namespace lathe::samples
