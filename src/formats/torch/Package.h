// A .pt2 file: a zip file of one program, and of the storages that its tensors view.
#pragma once

#include "formats/torch/Export.h"
#include "support/MappedFile.h"
#include "support/archive/ZipDirectory.h"

namespace lathe::torch {

class Package {
public:
  static bool recognizes(const MappedFile &file);
  explicit Package(FileRef file);

  /// A parameter, a buffer or a constant, mapped in place.
  Tensor stored(StringRef name) const;
  /// Whether another of them views its storage.
  bool isShared(StringRef name) const;

  Export program;

private:
  StringRef bytesOf(StringRef name) const;

  FileRef file;
  /// By their names within the top folder.
  llvm::StringMap<ZipEntry> entries;
  llvm::StringMap<Payload> payloads;
};

} // namespace lathe::torch
