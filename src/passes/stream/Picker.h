// Computes some rows of a tensor, from the same rows of what it is made of.
#pragma once

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"

namespace lathe::stream {

/// Which rows of a sequence are meant.
struct Rows {
  enum Kind : uint8_t {
    /// Those that a step brings.
    Now,
    /// Those that come before the first step's.
    Before,
    /// Those that a cache holds.
    Kept,
    Other
  };
  Kind kind;
  /// Their int32 numbers.
  Val positions;
  /// The number of the first step's first row.
  int64_t lead = 0;
  /// For Kept: how many rows a query must see, how many a step adds, and how many fit.
  int64_t window = 0, added = 0, room = 0;
  /// Whether their numbers have gone into a value, which may not hold past the source's length.
  bool areCounted = false;

  Size count() const { return positions.size(0); }
};

/// An axis that holds `outer` runs of a sequence, one after another.
struct Place {
  int64_t axis, outer = 1;
  auto operator<=>(const Place &) const = default;
};

/// Where `place` of a tensor lies after a reshape, if that is within one axis.
std::optional<Place> reshaped(const Place &place, IntsRef from, IntsRef to);

/// `count` rows from `first` on, in each run of `place`.
Val rowsWithin(Val x, const Place &place, int64_t first, int64_t count);
/// The rows of `a` and then those of `b`, in each run of `place`.
Val joinedRows(Val a, Val b, const Place &place);

struct Pick : Place {
  Rows *rows;
  auto operator<=>(const Pick &) const = default;
};
using Picks = std::vector<Pick>;

/// The picks of each operand that give `picks` of the first result. Nothing if the op does not
/// treat the rows of each alike and apart, though it may need `whole` whole.
std::optional<SmallVector<Picks>> picksOfOperands(mlir::Operation *op, const Picks &picks,
                                                  const Rows *whole = nullptr);

/// `shape` with the counts of `picks`.
Sizes shapeFor(Sizes shape, const Picks &picks);

class Picker {
public:
  virtual ~Picker() = default;

  Val at(Val x, const Picks &picks);
  /// Emits `op` for `picks` of its result, given those of its operands. `given`, unless it is null,
  /// stands for the operand `replaced`.
  Vals emit(mlir::Operation *op, const Picks &picks, ArrayRef<Picks> ofOperands, Val given = {},
            unsigned replaced = 0);
  /// From the whole of `x`.
  static Val gathered(Val x, const Picks &picks);

protected:
  /// By default, `x` depends on no input.
  virtual Val compute(Val x, const Picks &picks);

private:
  std::map<std::pair<const void *, Picks>, Val> known;
  int64_t depth = 0;
};

} // namespace lathe::stream
