#pragma once

#include "support/LLVM.h"
#include "llvm/Support/raw_ostream.h"

#include <memory>

struct archive;

namespace lathe {

/// Writes a zip file whose entries are stored as they are, so that a reader can map them. The same
/// entries give the same bytes. The file is whole once this is gone.
class ZipWriter {
public:
  explicit ZipWriter(llvm::raw_ostream &out);

  /// The entry holds `parts`, one after the other. `name` is UTF-8.
  void add(StringRef name, ArrayRef<StringRef> parts);

private:
  std::unique_ptr<archive, int (*)(archive *)> writer;
};

} // namespace lathe
