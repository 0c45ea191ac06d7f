#include "formulas/Diagonals.h"

namespace lathe {
namespace {

Sizes batchOf(Val a, int64_t innerAxes = 2) { return a.sizes().sub(0, a.rank() - innerAxes); }

Size longest(const Band &band, const Size &rows, const Size &columns) {
  return smaller(rows + smaller(band.high, 0), columns - larger(band.low, 0));
}

/// How far into its packed row each of the diagonals `d` starts.
Val offsets(const Band &band, Val d, const Size &rows, const Size &columns) {
  Val slack =
      longest(band, rows, columns).val() - min(rows.val() + min(d, 0), columns.val() - max(d, 0));
  return slack * select(greater(d, 0), Size(band.upperAtEnd).val(), int{band.lowerAtEnd});
}

} // namespace

Val Band::read(Val a, const Operand &padding) const {
  Size rows = a.size(-2), columns = a.size(-1), length = longest(*this, rows, columns);
  Val d = high > low ? high - iota(high - low + 1, 0, 2) : Size(high).val();
  Val along = iota(length) - offsets(*this, d, rows, columns);
  Val i = along - min(d, 0), j = along + max(d, 0);
  Val flat = reshape(a, join(batchOf(a), Sizes{rows * columns}));
  if (high == low)
    return gather(flat, i * columns.val() + j, -1);
  Val isInside = greaterEqual(along, 0) & less(i, rows.val()) & less(j, columns.val());
  return select(isInside, gather(flat, select(isInside, i * columns.val() + j, 0), -1), padding);
}

Val Band::write(Val packed, const Size &rows, const Size &columns, const Operand &elsewhere) const {
  Size length = packed.size(-1);
  unify(length.dim(), longest(*this, rows, columns).dim(), "the length of a diagonal");
  Val i = iota(rows, 0, 2), j = iota(columns), d = j - i;
  if (low == 0 && high == 0) {
    Val byRow = rows == length ? packed : padAxis(packed, -1, 0, rows - length);
    return select(equal(i, j), expandAxes(byRow, {-1}), elsewhere);
  }
  Val isInside = greaterEqual(d, low) & lessEqual(d, high);
  Val places = (high - d) * length.val() + min(i, j) + offsets(*this, d, rows, columns);
  Val flat =
      reshape(packed, join(batchOf(packed, high > low ? 2 : 1), Sizes{length * (high - low + 1)}));
  return select(isInside, gather(flat, select(isInside, places, 0), -1), elsewhere);
}

Val diagonal(Val a) {
  Size n = a.size(-1);
  return gather(reshape(a, join(batchOf(a), Sizes{n * n})), iota(n) * (n + 1).val(), -1);
}

Val bandPart(Val a, Val below, Val above) {
  Val d = iota(a.size(-1)) - iota(a.size(-2), 0, 2);
  auto within = [](Val distance, Val width) {
    return less(width, 0) | lessEqual(cast(distance, width.dtype()), width);
  };
  return select(within(-d, below) & within(d, above), a, 0);
}

} // namespace lathe
