// All that the driver knows of a format. src/formats/CMakeLists.txt lists them, and the folder NAME
// defines `const Format NAMEFormat`.
#pragma once

#include "format/Target.h"

namespace lathe {

struct TargetKind {
  /// What --to calls it.
  StringRef name;
  /// Those of an output that stands for it.
  std::array<StringRef, 2> suffixes;
  std::unique_ptr<Target> (*create)(const ConvertOptions &);
  /// Whether it follows --device.
  bool hasDevices = false;
  /// One more suffix of its outputs, which no reader takes.
  StringRef sourceSuffix;
};

template <typename T> std::unique_ptr<Target> create(const ConvertOptions &options) {
  return std::make_unique<T>(options);
}

/// Any field may be left out.
struct Format {
  /// The model at a path that looks like its own, and null for any other.
  std::unique_ptr<Source> (*open)(StringRef path) = nullptr;
  /// Beside those of its targets, the suffixes by which its models are found in an archive.
  std::array<StringRef, 2> suffixes;
  ArrayRef<TargetKind> targets;
  /// Whether its files are archives, which `open` is offered before any is unpacked.
  bool isArchive = false;

  /// For `lathe ops`: a key in JSON, a heading, and the ops that `open` reads.
  StringRef key, title;
  std::vector<std::string> (*supportedOps)() = nullptr;
  /// Markdown to follow that list.
  std::string (*remarksOnOps)() = nullptr;

  /// For `lathe opt` and --passes.
  void (*registerDialects)(mlir::DialectRegistry &) = nullptr;
  void (*registerPasses)() = nullptr;
  /// MLIR text in today's spelling of its dialects. Lines keep their numbers.
  std::string (*modernizeText)(StringRef) = nullptr;
};

} // namespace lathe
