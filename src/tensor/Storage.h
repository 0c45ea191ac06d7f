// What the views of one tensor share. Only this folder sees it.
#pragma once

#include "tensor/Tensor.h"

namespace lathe {

struct Tensor::Storage {
  /// The recipe of `view`'s storage over the same view of each source, if it is one by element
  /// and there are such views.
  static std::optional<Tensor> narrowed(const Tensor &view);
  /// `view` with the recipes computed that cannot be computed in parts.
  static Tensor divisible(const Tensor &view);
  /// Part of a `divisible` tensor, in memory.
  static Tensor part(const Tensor &whole, IntsRef starts, IntsRef shape);
  /// The longest step in bytes that `whole` or a source takes through a mapped file, and its axis.
  static std::pair<int64_t, int64_t> longestMappedStep(const Tensor &whole);
  /// The same as `part`, read a few steps along `axis` at a time, whose pages are then dropped.
  static Tensor gathered(const Tensor &whole, IntsRef starts, IntsRef shape, int64_t axis,
                         int64_t stepBytes);
  /// Drops the mapped pages behind a part of a `divisible` tensor.
  static void evictPart(const Tensor &whole, IntsRef starts, IntsRef shape);

  char *data = nullptr;
  int64_t bytes = 0;
  /// Of the stored tensors that these elements derive from: all, and the largest.
  int64_t sourceBytes = 0, largestSourceBytes = 0;
  std::unique_ptr<char[]> owned;
  FileRef file;
  std::function<Tensor(ArrayRef<Tensor>)> recipe;
  DType recipeType = DType::F32;
  std::vector<Tensor> sources;
  int64_t recipes = 0;
  /// For a recipe by element, its shape, which all of its sources have too.
  std::optional<Ints> commonShape;
};

} // namespace lathe
