#include "formats/hlo/bounds/Padded.h"

#include "formats/hlo/bounds/Intervals.h"

namespace lathe::hlo {

int64_t boundOf(const Size &size, std::optional<int64_t> limit) {
  double most = intervalOf(size).high;
  if (limit)
    most = std::min(most, static_cast<double>(*limit));
  LATHE_REQUIRE(limit || size.isStatic() || most <= kLargestBound,
                "the size of its result depends on the data, and has no bound at compile time");
  return static_cast<int64_t>(std::max(most, 0.0));
}

Val fitted(Val x, IntsRef shape) {
  Ints more;
  for (auto [wanted, size] : llvm::zip_equal(shape, x.shape()))
    more.push_back(wanted - size);
  return x.shape() == shape ? x : pad(x, Ints(x.rank()), more);
}

Padded::Padded(Val data, const Sizes &sizes) : sizes(sizes) {
  Ints shape(data.shape());
  for (auto [bound, size] : llvm::zip_equal(shape, sizes))
    bound = size.isStatic() ? size.value() : bound;
  this->data = fitted(data, shape);
}

Val Padded::masked(const Operand &fill, IntsRef axes) const {
  Val x = data;
  for (int64_t axis : axes)
    if (isPadded(axis))
      x = select(less(places(axis), sizes[axis].val()), x, fill);
  return x;
}

Padded Padded::resized(int64_t axis, const Size &size, int64_t bound) const {
  Ints shape(data.shape());
  shape[axis] = size.isStatic() ? size.value() : bound;
  return {fitted(data, shape), sizes.with(axis, size)};
}

Padded Padded::taken(int64_t axis, Val from, const Size &size) const {
  Ints shape(data.shape());
  shape[axis] = std::max<int64_t>(shape[axis], 1);
  return {gather(fitted(data, shape), clamp(from, 0, shape[axis] - 1), axis),
          sizes.with(axis, size)};
}

} // namespace lathe::hlo
