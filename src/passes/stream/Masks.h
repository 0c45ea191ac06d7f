// Proves which pairs of a query and a key a mask hides.
#pragma once

#include "passes/stream/Picker.h"

namespace lathe::stream {

/// What a hidden element is.
enum class Hidden : uint8_t {
  /// Zero, or false.
  Zero,
  True,
  /// So far below zero that a softmax gives it no weight.
  Dropped
};

/// All is hidden but the keys from `behind` rows before a query to `ahead` rows after it.
struct Reach {
  static constexpr int64_t kAll = INT32_MAX;
  int64_t behind = kAll, ahead = kAll;
  /// Whether nothing within is hidden or changed: it is 1 or true for Zero, and else 0 or false.
  bool isExact = false;
  /// Whether some query may see no key at all.
  bool hasEmptyRows = false;
};

/// What is known of constant masks, which all steps of a model share. The key is the position of an
/// op in the source, the two places, and the kind.
using Proofs = std::map<std::tuple<int64_t, Place, Place, Hidden>, Reach>;

class Masks {
public:
  /// `isConstant` says whether a value depends on no input.
  Masks(mlir::Block &body, Proofs &proofs, std::function<bool(Val)> isConstant);

  /// An absent place is an axis that `x` broadcasts.
  Reach reachOf(Val x, std::optional<Place> query, std::optional<Place> key, Hidden kind);
  /// Whether the inputs may drop every score of a row of `x`, such that the later rows are no lower
  /// than the others.
  bool mayHideRows(Val x) const;

private:
  Reach throughOp(mlir::Operation *op, const Place &query, const Place &key, Hidden kind);

  Proofs &proofs;
  std::function<bool(Val)> isConstant;
  llvm::DenseMap<mlir::Operation *, int64_t> positions;
  int64_t depth = 0;
};

} // namespace lathe::stream
