#pragma once

#include "ir/rewrite/Rewrite.h"
#include "mlir/Pass/Pass.h"

namespace lathe {

/// A pass that calls `run` on the program, and turns a Refusal into a diagnostic. `flag` names it
/// in `lathe opt` and in what --verify reports.
std::unique_ptr<mlir::Pass> createProgramPass(StringRef flag, StringRef description,
                                              std::function<void(mlir::Operation *)> run);

/// The same where `run` says whether it may have changed anything. If not, the next pass has less
/// to do.
std::unique_ptr<mlir::Pass> createReportingPass(StringRef flag, StringRef description,
                                                bool (*run)(mlir::Operation *));

/// A pass that applies one rule, and merges equal ops, until nothing changes. It must outlive the
/// passes made from it.
struct RulePass {
  std::unique_ptr<mlir::Pass> create() const;
  /// Gives `lathe opt` its flag.
  void makeKnown() const;

  StringRef flag, description;
  Replacement (*rule)(mlir::Operation *);
  /// What needs the whole program in view, whenever `rule` has no more to do. It returns whether it
  /// changed anything.
  bool (*overAll)(mlir::Operation *root) = nullptr;
};

} // namespace lathe
