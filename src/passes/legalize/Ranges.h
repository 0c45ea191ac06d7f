// What each tensor may hold, for any inputs. It decides where a layer needs a guard.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// A float holds every integer up to this.
constexpr double kLargestExact = 1 << 24;
constexpr double kLargestFloat = std::numeric_limits<float>::max();

struct Range {
  /// The largest magnitude.
  double peak() const { return std::max(-low, high); }
  bool mayBeZero() const { return low <= 0 && high >= 0; }
  bool mayBeInfinite() const { return peak() > kLargestFloat; }
  bool isFinite() const { return !mayBeNan && !mayBeInfinite(); }

  double low = 0, high = 0;
  bool mayBeNan = false;
  /// For integers: whether the op that gives them may wrap, and whether their floats may be off.
  bool mayWrap = false, mayBeRounded = false;
};

/// A float input may hold anything. Weights are taken to be finite, and so are sums and products
/// of finite numbers. The ops that have been asked about must outlive it.
class Ranges {
public:
  Range of(Val x);
  /// The same, if products too are taken to be finite. Guards for NaN and infinities ask this, so
  /// that a network's activations stay one layer each.
  Range pastLayers(Val x);
  /// Bounds an input, before anything is asked that depends on it.
  void limit(Val input, const Range &range) { known[input] = range; }

private:
  /// From those of the operands, which are known.
  Range derive(Val y) const;
  Range withRounding(Val y, Range range) const;

  llvm::DenseMap<mlir::Value, Range> known;
  bool trustsLayers = false;
  std::unique_ptr<Ranges> trusting;
};

/// Whether only products read `x`. What they make of NaN and infinities is left to ncnn.
bool feedsOnlyLayers(Val x);

} // namespace lathe
