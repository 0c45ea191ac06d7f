#include "formulas/GeneralProducts.h"

#include "formulas/GeneralIndexing.h"

namespace lathe {
namespace {

/// Groups of the batch as groups of channels.
Val batchToChannels(Val x, int64_t groups) {
  Sizes shape = x.sizes().with(0, x.size(0) / groups);
  x = moveAxis(reshape(x, join(Sizes{groups}, shape)), 0, x.rank() - 1);
  return reshape(x, shape.with(-1, shape.back() * groups));
}

Val slide(Val x, Val filter, Window window, IntsRef spreads, const Sizes &low, const Sizes &high,
          int64_t groups) {
  auto allAre = [](IntsRef steps, int64_t value) {
    return llvm::count(steps, value) == steps.size();
  };
  Ints amounts = llvm::map_to_vector<6>(join(low, high), std::mem_fn(&Size::value));
  bool isStatic = !llvm::is_contained(amounts, kUnknown);
  Ints spatial = range(1, x.rank() - 1);
  if (!allAre(spreads, 1) && allAre(window.strides, 1) && isStatic && filter.isStatic()) {
    for (int64_t axis : range(window.rank())) {
      int64_t full = window.reach(axis, filter.shape()[axis + 1]) - 1;
      window.low[axis] = full - low[axis].value();
      window.high[axis] = full - high[axis].value();
    }
    window.strides.assign(spreads.begin(), spreads.end());
    return convTranspose(x, reverse(filter, spatial), window, groups);
  }
  if (allAre(spreads, 1) && *llvm::min_element(amounts) >= 0) {
    window.low.assign(amounts.begin(), amounts.begin() + window.rank());
    window.high.assign(amounts.begin() + window.rank(), amounts.end());
  } else {
    Ints gaps(x.rank());
    for (int64_t axis : spatial)
      gaps[axis] = spreads[axis - 1] - 1;
    x = padAndSpread(x, scalarOf(x.dtype(), 0), join(Sizes{0}, low, Sizes{0}),
                     join(Sizes{0}, high, Sizes{0}), gaps);
  }
  return conv(x, filter, window, groups);
}

} // namespace

Val productIn(DType result, Val a, Val b, function_ref<Val(Val, Val)> product) {
  DType dtype = result == DType::Bool ? DType::I32 : result;
  for (Val x : {a, b})
    if (isFloat(dtype) && isFloat(x.dtype()) && !holdsAllOf(dtype, x.dtype()))
      dtype = x.dtype() == DType::F64 ? DType::F64 : DType::F32;
  return cast(product(cast(a, dtype), cast(b, dtype)), result);
}

Val dotGeneral(Val a, Val b, const DotAxes &axes) {
  Ints aPaired = join(axes.aBatch, axes.aSummed), bPaired = join(axes.bBatch, axes.bSummed);
  requireAxes(aPaired, a.rank(), "the left batching and contracting dimensions");
  requireAxes(bPaired, b.rank(), "the right batching and contracting dimensions");
  LATHE_REQUIRE(axes.aBatch.size() == axes.bBatch.size() &&
                    axes.aSummed.size() == axes.bSummed.size(),
                "the batching and contracting dimensions do not pair up");
  Ints bLabels = range(a.rank(), a.rank() + b.rank());
  for (auto [left, right] : llvm::zip(aPaired, bPaired))
    bLabels[right] = left;
  return contract(
      a, range(a.rank()), b, bLabels,
      join(axes.aBatch, otherAxes(aPaired, a.rank()), pick(bLabels, otherAxes(bPaired, b.rank()))));
}

Val GeneralConv::operator()(Val x, Val kernel) const {
  for (auto [order, tensor] :
       {std::pair(axes.input, "input"), {axes.kernel, "kernel"}, {axes.output, "output"}})
    LATHE_REQUIRE(order.size() == x.rank() && isPermutation(order),
                  "the dimension numbers do not name each axis of the {0} once", tensor);
  int64_t rank = x.rank() - 2, groups = featureGroups * batchGroups;
  LATHE_REQUIRE(std::min(featureGroups, batchGroups) == 1,
                "one group count must be 1, and none less");
  for (IntsRef steps : {IntsRef(strides), IntsRef(inputDilations), IntsRef(kernelDilations)})
    LATHE_REQUIRE(steps.size() == rank &&
                      llvm::all_of(steps, [](int64_t step) { return step > 0; }),
                  "it needs a positive stride and dilations for each of {0} axes", rank);
  x = transpose(x, axes.input);
  x = batchGroups == 1 ? x : batchToChannels(x, batchGroups);
  kernel = reverse(transpose(kernel, axes.kernel), reversed);
  Window window{strides, kernelDilations, Ints(rank), Ints(rank)};
  Val y = rank > 0
              ? slide(x, kernel, window, inputDilations, padding.low, padding.high, groups)
              : squeeze(conv(expandAxes(x, {1}), expandAxes(kernel, {1}), Window::plain(1), groups),
                        {1});
  return transpose(y, inversePermutation(axes.output));
}

} // namespace lathe
