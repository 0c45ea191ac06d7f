// The formats that can be written.
#pragma once

#include "driver/Options.h"
#include "ir/Format.h"

namespace lathe {

struct TargetKind {
  /// What --to calls it, and the suffix of an output that stands for it, if any.
  StringRef name, suffix;
  std::unique_ptr<Target> (*create)(const ConvertOptions &);
  /// Reads an output that is not committed yet.
  std::unique_ptr<Source> (*reopen)(OutputFiles &, StringRef path);
  bool hasCollectives = false;
};

ArrayRef<TargetKind> targetKinds();
const TargetKind &chooseTarget(const ConvertOptions &options);

/// Makes an optimized program legal for `target`, or refuses. Returns the initial values of the
/// state that has become the last inputs and outputs.
std::vector<NamedTensor> prepareFor(Target &target, mlir::ModuleOp program);

/// The size of the file that will become `path`.
uint64_t stagedBytes(OutputFiles &files, StringRef path);

} // namespace lathe
