#pragma once

#include "formats/ncnn/Net.h"
#include "ir/build/Build.h"

namespace lathe::ncnn {

struct LayerWeights {
  /// Flat, and in the order of the file.
  SmallVector<Tensor, 0> arrays;
  /// Set if not all could be read.
  std::string whyNoMore;
};

/// A layer as its formula sees it. A blob is a tensor with the blob's own axes.
class Node {
public:
  explicit Node(const Layer &layer, Vals inputs = {}, LayerWeights weights = {})
      : layer(layer), inputs(std::move(inputs)), stored(std::move(weights)) {}

  Val operator[](size_t index) const;
  bool has(int id) const { return layer.params.contains(id); }
  double number(int id, double otherwise = 0) const;
  int64_t integer(int id, int64_t otherwise = 0) const;
  /// At least 1, as a size or a divisor must be.
  int64_t count(int id, int64_t otherwise = 0) const;
  ArrayRef<double> numbers(int id) const;
  Ints ints(int id) const;
  /// The sizes that are given, from the outermost in.
  Ints shape() const;
  /// Without those of 0, which are axes that stored data lacks.
  Ints storedShape() const;
  /// Refuses the layer if any of these is set to anything but zero.
  void forbid(std::initializer_list<int> ids) const;

  /// The next array of weights, as float32 or as int8 levels.
  Val weights(IntsRef shape) const;
  /// The steps that the next `count` scales stand for.
  Val steps(int64_t count) const;

  const Layer &layer;
  Vals inputs;

private:
  Tensor nextArray() const;

  LayerWeights stored;
  mutable size_t taken = 0;
};

using Formulas = llvm::StringMap<std::function<Vals(const Node &)>>;

void addPlainLayers(Formulas &formulas);
void addWeightedLayers(Formulas &formulas);

/// The activation that a layer's parameters 9 and 10 ask for.
Val activated(const Node &node, Val x);
/// Runs a formula on images over a blob with its channels first.
Val onImage(Val blob, int64_t spatialRank, function_ref<Val(Val)> formula);

} // namespace lathe::ncnn
