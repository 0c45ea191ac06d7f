// Ops that look at how a tensor lay in memory when it was traced.
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"
#include "ir/rewrite/Fold.h"

namespace lathe::torch {
namespace {

const TensorInfo &layoutOf(const Node &n) {
  LATHE_REQUIRE(n.has(0), "it needs a tensor");
  const TensorInfo &info = n.infoOf(n.atoms(0)[0]);
  LATHE_REQUIRE(info.formulas.empty() || (info.isContiguous() && info.offset == 0),
                "with unknown sizes, its tensor must be contiguous; call contiguous() on it");
  return info;
}

/// The elements of `x` that lie at the places in the storage that `n` describes.
Val strided(const Node &n, Val x) {
  const TensorInfo &info = layoutOf(n);
  Sizes shape = n.sizes("size"), strides = n.sizes("stride");
  LATHE_REQUIRE(shape.size() == strides.size(), "it needs a stride for each axis");
  Val offsets = (n.has("storage_offset") ? n.size("storage_offset") - info.offset : 0).val();
  for (int64_t axis : range(std::ssize(shape)))
    offsets = offsets + iota(shape[axis], axis, std::ssize(shape)) * strides[axis].val();
  Val places = offsets;
  if (info.formulas.empty()) {
    Ints order = range(x.rank()), plain = rowMajorStrides(info.shape);
    llvm::erase_if(order,
                   [&](int64_t axis) { return info.strides[axis] == 0 || info.shape[axis] < 2; });
    llvm::sort(order, [&](int64_t a, int64_t b) {
      return std::pair(-info.strides[a], a) < std::pair(-info.strides[b], b);
    });
    places = zeros(DType::I32, shape);
    for (int64_t axis : order) {
      Val index = clamp(offsets / info.strides[axis], 0, static_cast<double>(info.shape[axis] - 1));
      offsets = offsets - index * info.strides[axis], places = places + index * plain[axis];
    }
    Tensor strays = constantValue(reduce(Combiner::Max, flatten(notEqual(offsets, 0)), 0));
    LATHE_REQUIRE(strays && !strays.toVector<uint8_t>()[0],
                  "it may reach outside the elements of its tensor");
    Tensor same =
        constantValue(reduce(Combiner::Min, equal(flatten(places), iota(shape.product())), 0));
    if (same && same.toVector<uint8_t>()[0])
      return reshape(sliceAxis(flatten(x), 0, 0, shape.product()), shape);
  }
  return gather(flatten(x), places);
}

Val strideOf(const Node &n) {
  const TensorInfo &info = layoutOf(n);
  return (info.formulas.empty() && n[0].rank() > 0 ? info.strides[n.axis()]
                                                   : n[0].sizes().sub(n.axis() + 1).product())
      .val(DType::I64);
}

Val resized(const Node &n) {
  Sizes shape = n.sizes("size");
  Size count = shape.product(), own = n[0].sizes().product();
  LATHE_REQUIRE(layoutOf(n).isContiguous() && smaller(count, own) == count,
                "only a contiguous tensor that does not grow is supported");
  return reshape(sliceAxis(flatten(n[0]), 0, 0, count), shape);
}

} // namespace

Rows storageRows() {
  using enum Row::Kind;
  return {
      {"as_strided", [](const Node &n) { return strided(n, n[0]); }, Views},
      {"as_strided_scatter",
       [](const Node &n) {
         return scatteredBack(n[0], n.typed(1), [&](Val x) { return strided(n, x); });
       },
       Exact},
      {"resize", resized, Views},
      {"sym_stride", strideOf, Exact},
      {"sym_storage_offset", [](const Node &n) { return scalarOf(DType::I64, layoutOf(n).offset); },
       Exact},
      {"sym_is_contiguous",
       [](const Node &n) {
         LATHE_REQUIRE(n.call.inputs.size() == 1, "only the usual memory format is supported");
         return scalarOf(DType::Bool, layoutOf(n).isContiguous());
       },
       Exact},
  };
}

} // namespace lathe::torch
