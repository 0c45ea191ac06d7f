// Makes a model over a whole sequence into one that is fed a few rows at a time.
#pragma once

#include "ir/dialect/Program.h"
#include "lathe/Options.h"

namespace lathe::stream {

/// What a target's runtime is good at.
struct Style {
  /// Whether a file holds several functions that share their state. If not, there is one step.
  bool hasSignatures = false;
  bool hasBranches = false, hasIntegerState = false;
  /// Whether sizes may change from call to call, so that attention can skip a cache's empty rows.
  bool cutsCaches = false;
};

struct Outcome {
  /// How many rows a sequence may have, if there is a limit.
  std::optional<int64_t> room;
  /// The source's length, and the axis of the sequence in each of its inputs that has one.
  int64_t length = 0;
  std::vector<std::optional<int64_t>> inputAxes;
  /// Where the sequence lies in an output, as in `Track`. It is absent in a summary of all rows.
  struct Along {
    int64_t axis, outer;
  };
  std::vector<std::optional<Along>> outputs;
  /// The rows that each function takes, in order. It is 0 for `reset`, and negative for a prompt.
  Ints steps;
};

/// Throws a UsageError for options that do not fit each other or `style`.
void check(const StreamOptions &options, const Style &style);

/// Gives the streamed inputs the length `options.room`, and an unknown batch the size 1.
void fixSizes(mlir::ModuleOp program, const StreamOptions &options);

/// Replaces the one function of `program`, whose shapes are static, by its steps. Quantization
/// makes masks shallow, so a quantized program `isProved` causal by deriving its float form first.
Outcome derive(mlir::ModuleOp program, const StreamOptions &options, const Style &style,
               bool isProved = false);

} // namespace lathe::stream
