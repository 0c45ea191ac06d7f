// What the driver asks of a format.
#pragma once

#include "format/Selection.h"
#include "ir/dialect/Program.h"
#include "ir/rewrite/Unsupported.h"
#include "support/OutputFiles.h"
#include "llvm/Support/JSON.h"

namespace lathe {

/// A model on disk. A format's `open` gives one for a path that looks like its own, and null for
/// any other.
class Source {
public:
  virtual ~Source() = default;

  /// For people, as in "TensorFlow SavedModel".
  virtual std::string kind() const = 0;
  virtual std::vector<std::string> signatures() const { return {kDefaultSignature.str()}; }
  /// The chosen part as a program, with no optimization but what emitting does.
  virtual Program read(const Selection &selection, mlir::MLIRContext *context) = 0;
};

/// A format to write.
class Target {
public:
  virtual ~Target() = default;

  /// For people, as in "TFLite".
  virtual std::string name() const = 0;
  /// If not, the driver makes state into inputs and outputs first.
  virtual bool keepsState() const { return false; }
  /// Rewrites an optimized program into ops that `write` takes, and returns those with no route.
  virtual Unsupported legalize(mlir::ModuleOp program) = 0;
  /// Writes `path` and any files beside it. `report` holds the contract's common fields, and may
  /// be added to. Returns lines for the summary, the first of them as in "54 operators".
  virtual std::vector<std::string> write(mlir::ModuleOp program, StringRef path, OutputFiles &files,
                                         llvm::json::Object &report) = 0;
};

} // namespace lathe
