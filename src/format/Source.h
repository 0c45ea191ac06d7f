#pragma once

#include "format/Outline.h"
#include "format/Selection.h"
#include "ir/dialect/Program.h"
#include "ir/rewrite/Unsupported.h"
#include "support/OutputFiles.h"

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
  /// The ops that the file has for the one chosen signature, whatever the selection cuts off.
  virtual Outline outline(const Selection &selection) = 0;
};

} // namespace lathe
