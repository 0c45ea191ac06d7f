#pragma once

#include "formats/ncnn/Net.h"
#include "ir/build/Build.h"

namespace lathe::ncnn {

/// The .bin file, of which each layer takes its weights in turn.
struct WeightStream {
  Tensor take(IntsRef shape, bool isTagged, bool areLevels = false);

  FileRef file;
  StringRef rest;
};

/// A layer as its formula sees it. A blob is a tensor with the blob's own axes.
class Node {
public:
  Node(const Layer &layer, Vals inputs, WeightStream &stream)
      : layer(layer), inputs(std::move(inputs)), stream(stream) {}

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
  /// Refuses the layer if any of these is set to anything but zero.
  void forbid(std::initializer_list<int> ids) const;

  Val tagged(IntsRef shape) const { return cast(constant(stream.take(shape, true)), DType::F32); }
  Val untagged(IntsRef shape) const { return constant(stream.take(shape, false)); }
  /// Int8 levels if the parameter `int8Id` is set, and else tagged floats.
  Val weights(IntsRef shape, int int8Id) const {
    return integer(int8Id) ? constant(stream.take(shape, true, true)) : tagged(shape);
  }
  /// The steps that the next `count` scales stand for.
  Val steps(int64_t count) const;

  const Layer &layer;
  Vals inputs;

private:
  WeightStream &stream;
};

using Formulas = llvm::StringMap<std::function<Vals(const Node &)>>;

void addPlainLayers(Formulas &formulas);
void addWeightedLayers(Formulas &formulas);

/// The activation that a layer's parameters 9 and 10 ask for.
Val activated(const Node &node, Val x);
/// Runs a formula on images over a blob with its channels first.
Val onImage(Val blob, int64_t spatialRank, function_ref<Val(Val)> formula);

} // namespace lathe::ncnn
