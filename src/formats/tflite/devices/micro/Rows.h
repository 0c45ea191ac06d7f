// Operators that can compute some rows of their result from some rows of their operands.
#pragma once

#include "formats/tflite/graph/Sliding.h"

namespace lathe::tflite::writer::micro {

struct Rows {
  int64_t count() const { return end - first; }
  bool operator==(const Rows &) const = default;

  int64_t first = 0, end = 0;
};

/// An operator with its own options on the rows that it `reads` gives the rows `written`. Those at
/// the edges may have met padding in place of the image, and so be wrong.
struct Cut {
  Rows reads, written;
};

class RowLayer {
public:
  /// Nothing unless `op` works on one image. The rows of an image of height 1 are its columns.
  static std::optional<RowLayer> of(const Operator &op, const Subgraph &graph);

  /// One that gets the `wanted` rows right.
  Cut cutFor(Rows wanted) const;
  /// `op` for `cut`, still with its old operands and result.
  Operator adapted(Operator op, const Cut &cut, Subgraph &graph) const;

  int64_t axis = 1, operandRows = 0, resultRows = 0;
  /// The positions of the operands that it takes rows of.
  Ints operands;

private:
  Cut cutOfWindows(Rows wanted) const;
  Cut cutOfSpreading(Rows wanted) const;

  enum class Kind : uint8_t { Same, Slides, Spreads, Pads } kind = Kind::Same;
  Sliding window;
  int64_t padding = 0;
};

} // namespace lathe::tflite::writer::micro
