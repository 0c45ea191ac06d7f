// Layers with weights, and the scales and shifts that can be folded into them.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe {

/// Whether `value` is a constant that is cheap to read, and holds no infinity or NaN.
bool isSmallAndFinite(Val value);

/// The op that computes `value` for `user` alone, and as often as `user` runs.
mlir::Operation *privateSource(Val value, mlir::Operation *user);

/// Half floats have too little range to take a scale in another order.
inline bool isWide(Val x) { return bitWidth(x.dtype()) >= 32; }

/// Whether `shift` may subtract a mean that is far from zero. That is exact near the mean, and
/// would not be with another constant merged into it.
bool isFar(Val shift);

/// input * scale + shift, with the shape of the input. Either constant may be null.
struct Affine {
  /// For an op that adds, subtracts, multiplies or divides by a constant. `op` may be null.
  static std::optional<Affine> of(mlir::Operation *op);

  /// This function of what `inner` gives.
  Affine after(const Affine &inner) const;
  Val emit() const;
  Vals constants() const;
  int64_t largestConstant() const;
  bool isPerChannel() const;

  Val input, scale, shift;
};

/// A constant that varies along its last axis at most, as a vector.
Val perChannel(Val c, const Size &channels);

/// A convolution or a dense layer. Its operands are the input, the weights and perhaps a bias.
struct Layer {
  static bool is(mlir::Operation *op) { return op && op->hasTrait<HasWeights>(); }
  /// Whether `op` is a layer with weights that `isScalable`, and no bias but a constant one.
  static bool isFixed(mlir::Operation *op);

  Val input() const { return op->getOperand(0); }
  Val weights() const { return op->getOperand(1); }
  Val bias() const { return op->getNumOperands() > 2 ? Val(op->getOperand(2)) : Val(); }
  int64_t inputs() const { return weights().shape().back(); }
  int64_t outputs() const { return weights().shape().front(); }
  /// Scaling weights that others share would store them twice.
  bool isScalable() const {
    return weights().constant() && weights().hasOneUse() && isWide(input());
  }
  /// Whether each result is a sum over all channels of some places, none of which is padding.
  bool seesOnlyInput() const;
  /// Whether it multiplies the channels at each place by one matrix.
  bool isPointwise() const;

  Val with(Val input, Val weights, Val bias) const {
    return reemit(op, bias ? Vals{input, weights, bias} : Vals{input, weights})[0];
  }
  /// The weights with a scale for each channel of the input, whose number must be static.
  Val weightsAfter(Val scale) const;

  mlir::Operation *op;
};

} // namespace lathe
