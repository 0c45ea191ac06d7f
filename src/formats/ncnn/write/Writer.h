#pragma once

#include "formats/ncnn/write/Layout.h"
#include "ir/dialect/Ops.h"
#include "passes/legalize/Ranges.h"

namespace lathe::ncnn {

/// Builds a net, and knows the blobs that hold each tensor. All elements are float32, flags as 0
/// and 1. A layer may be added on the chance that it is needed, since unused ones are dropped.
class Writer {
public:
  explicit Writer(Function function) : wishes(wishedLayouts(function)) {}

  /// Says what the next layers are for.
  void start(StringRef name, const Needs &needs = {});
  Blob add(StringRef type, ArrayRef<Blob> bottoms, Params params = {},
           ArrayRef<Weight> weights = {});
  /// Gives the last layer one more top.
  Blob addTop();
  /// A blob of the shape `from` in the shape `to`. With several unknown sizes, only 1s may differ.
  Blob reshaped(Blob blob, IntsRef from, IntsRef to);

  void place(Val y, Blob blob, IntsRef layout);
  bool isPlaced(Val y) const { return places.contains(y); }
  /// The layout that `x` was computed in.
  Ints layoutOf(Val x) const;
  /// The one to compute `y` in from operands that broadcast to it, or are parts of it along
  /// `needed`.
  Ints layoutFor(Val y, ArrayRef<Val> operands, IntsRef needed = {}) const;
  /// `x` in `layout`, which is permuted or reshaped from another if need be.
  Blob blob(Val x, IntsRef layout);
  /// `x` in `layout`'s order, but in a blob of `shape`.
  Blob blob(Val x, IntsRef layout, IntsRef shape);

  Net net;
  Ranges ranges;
  /// The flat int32 blobs of inputs.
  llvm::DenseMap<mlir::Value, Blob> integers;

private:
  struct Place {
    Blob blob;
    Ints layout;
  };
  Place permuted(Val x, const Place &from, IntsRef layout);
  /// A place of `x` whose bytes are those of `layout`.
  Place ordered(Val x, IntsRef layout);

  /// The blob that a Reshape read, and its shape.
  llvm::DenseMap<Blob, std::pair<Blob, Ints>> unreshaped;
  llvm::DenseMap<mlir::Value, Ints> wishes;
  llvm::DenseMap<mlir::Value, SmallVector<Place, 1>> places;
  std::string name;
  Needs needs;
  /// Whether an operand of the op at hand has.
  bool hasFourAxes = false;
};

Params shapeParams(IntsRef shape, int64_t unknown);

} // namespace lathe::ncnn
