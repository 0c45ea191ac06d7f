// The choice of a grid for a tensor, from its values and from what its readers make of them.
#pragma once

#include "quantize/calibrate/Statistics.h"

namespace lathe::quant {

/// What a reader makes of an element x: function(clamp(x + shift, low, high)), where a negative
/// argument is first multiplied by `leak`.
struct Curve {
  double operator()(double x) const;
  bool operator==(const Curve &) const = default;

  double (*function)(double) = nullptr;
  double shift = 0, leak = 1;
  double low = -std::numeric_limits<double>::infinity(), high = -low;
};

/// What the ops around a tensor ask of its grid.
struct Demands {
  bool operator==(const Demands &) const = default;

  SmallVector<Curve, 1> curves{Curve()};
  /// No input can take a value beyond these.
  double least = -std::numeric_limits<double>::infinity(), most = -least;
  bool keepsGreatest = false;
};

/// The grid with the least squared error in what the readers compute, from rounding and clipping
/// together, on the samples and on inputs like them. `seen` must have a range.
Grid leastErrorGrid(const Statistics &seen, DType dtype, const Demands &demands = {});

/// The squared error that `grid` causes in what the readers compute, over the square of that.
double noiseOf(const Grid &grid, const Statistics &seen, const Demands &demands = {});

} // namespace lathe::quant
