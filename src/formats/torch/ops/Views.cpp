// Ops whose results share the storage of their first argument, and writing through them.
#include "formats/torch/IntegerKernels.h"
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"
#include "formulas/Indexing.h"
#include "formulas/Rearranging.h"
#include "formulas/StridedSlice.h"
#include "ir/build/Bounds.h"

namespace lathe::torch {
namespace {

/// x[..., start:end:step], or x[..., index] for `select`.
StridedSlice cutOf(const Node &n) {
  int64_t rank = n[0].rank(), axis = normalizeAxis(n.integer("dim"), rank);
  int64_t bit = int64_t{1} << axis, all = (int64_t{1} << rank) - 1;
  StridedSlice cut = {Ints(rank), Ints(rank), Ints(rank, 1), all, all};
  if (n.has("index")) {
    cut.begin[axis] = n.size("index");
    cut.beginMask ^= bit, cut.shrinkMask = bit;
    return cut;
  }
  cut.strides[axis] = n.size("step");
  if (n.has("start"))
    cut.begin[axis] = n.size("start"), cut.beginMask ^= bit;
  if (n.has("end") && n.size("end") != kMaxSize)
    cut.end[axis] = n.size("end"), cut.endMask ^= bit;
  return cut;
}

Val narrowed(const Node &n) {
  return sliceAxis(n[0], n.axis(), Size(fromFront(n.size("start").val(), n[0].size(n.axis()))),
                   n.size("length"));
}

Val flattened(const Node &n) {
  Sizes sizes = raiseRank(n[0], 1).sizes();
  int64_t first = n.axis("start_dim"), end = n.axis("end_dim") + 1;
  LATHE_REQUIRE(first < end, "its axes are out of order");
  return reshape(n[0],
                 join(sizes.sub(0, first), Sizes{sizes.sub(first, end).product()}, sizes.sub(end)));
}

Val unflattened(const Node &n) {
  Sizes sizes = n[0].sizes(), parts = n.sizes("sizes");
  int64_t axis = normalizeAxis(n.integer("dim"), n[0].rank());
  if (auto *open = llvm::find(parts, Size(-1)); open != parts.end())
    *open = sizes[axis] / parts.with(open - parts.begin(), 1).product();
  return reshape(n[0], join(sizes.sub(0, axis), parts, sizes.sub(axis + 1)));
}

/// An unknown size was not 1 in the trace. Where it is fixed as 1, the declared shape refuses.
Val squeezed(const Node &n) {
  Val x = n[0];
  bool namesAxes = n.call.overload != "default";
  Ints axes =
      namesAxes ? normalizeAxes(n.ints("dim"), std::max<int64_t>(x.rank(), 1)) : range(x.rank());
  llvm::erase_if(axes, [&](int64_t axis) { return axis >= x.rank() || x.shape()[axis] != 1; });
  return squeeze(x, axes);
}

Val swapped(Val x, int64_t a, int64_t b) {
  Ints order = range(x.rank());
  if (x.rank() > 1)
    std::swap(order[normalizeAxis(a, x.rank())], order[normalizeAxis(b, x.rank())]);
  return transpose(x, order);
}

Ints orderOf(const Node &n) {
  return llvm::map_to_vector<6>(n.ints(1),
                                [&](int64_t axis) { return normalizeAxis(axis, n[0].rank()); });
}

Val moved(const Node &n) {
  Val x = n[0];
  Ints from = n.ints(1), to = n.ints(2), order(x.rank(), -1);
  LATHE_REQUIRE(from.size() == to.size(), "it needs a place for each axis");
  if (x.rank() == 0)
    return x;
  for (auto [axis, place] : llvm::zip(from, to))
    order[normalizeAxis(place, x.rank())] = normalizeAxis(axis, x.rank());
  for (int64_t axis : range(x.rank()))
    if (auto *open = llvm::find(order, -1); open != order.end() && !llvm::is_contained(order, axis))
      *open = axis;
  return transpose(x, order);
}

Val diagonalIn(const Node &n, Val x) {
  return diagonalOf(x, n.integer("offset"), n.integer("dim1"), n.integer("dim2"));
}

Val expanded(const Node &n) {
  Sizes shape = n.sizes(1);
  Val x = raiseRank(n[0], std::ssize(shape));
  for (auto [size, own] : llvm::zip(shape, x.sizes()))
    size = size == -1 ? own : size;
  return broadcast(x, shape);
}

Vals parts(const Split &split, const Node &n) {
  return llvm::map_to_vector(range(std::ssize(n.call.outputs)), split);
}

/// All but the last are `each` long.
Vals partsOf(const Node &n, const Size &each) {
  int64_t others = std::max<int64_t>(std::ssize(n.call.outputs) - 1, 0);
  Sizes lengths;
  lengths.assign(others, each);
  lengths.push_back(n[0].size(n.axis()) - each * others);
  return parts(Split::byLengths(n[0], n.axis(), lengths), n);
}

Vals divided(const Node &n) {
  if (n.call.overload == "Tensor")
    return partsOf(n, n.size(1));
  LATHE_REQUIRE(n.sizes(1).size() == n.call.outputs.size(), "it needs a length for each result");
  return parts(Split::byLengths(n[0], n.axis(), n.sizes(1)), n);
}

Vals chunked(const Node &n) {
  LATHE_REQUIRE(n.integer(1) > 0, "it needs chunks");
  return partsOf(n, ceilDiv(n[0].size(n.axis()), n.integer(1)));
}

/// Into parts whose lengths differ by at most 1, or at the places that Python's slices would take.
Vals cutAlong(const Node &n, int64_t axis) {
  LATHE_REQUIRE(n.has("sections") || n.has("indices") || n.call.outputs.size() == 1,
                "places in a tensor are not supported");
  int64_t count = std::ssize(n.call.outputs);
  Size length = n[0].size(axis);
  Sizes ends = {0};
  for (int64_t at : range(1, n.has("sections") ? count : 0))
    ends.push_back(length / count * at + smaller(length % count, at));
  for (int64_t place : n.ints("indices"))
    ends.push_back(place < 0 ? larger(length + place, 0) : smaller(length, place));
  ends.push_back(length);
  return llvm::map_to_vector(range(std::ssize(ends) - 1), [&](int64_t at) {
    return sliceAxis(n[0], axis, ends[at], larger(ends[at + 1] - ends[at], 0));
  });
}

/// Windows along an axis, whose elements lie along a new last one.
Val windows(const Node &n) {
  int64_t axis = n.axis("dimension"), step = n.integer("step");
  LATHE_REQUIRE(step > 0, "its step must be positive");
  Size size = n.size("size"), count = (n[0].size(axis) - size) / step + 1;
  return moveAxis(gather(n[0], iota(count, 0, 2) * step + iota(size), axis), axis + 1, -1);
}

Val dropped(const Node &n) {
  bool drops = n.real("p") > 0;
  requireEvaluation(n.flag("train") && drops);
  return n[0];
}

Val converted(const Node &n) {
  n.passOver("other");
  return convertedTo(n[0], n.dtype);
}

Val reshaped(const Node &n) {
  if (n.call.overload == "dtype") {
    LATHE_REQUIRE(byteWidth(n.dtype) == byteWidth(n[0].dtype()) && !isComplex(n.dtype),
                  "a view as a type of another width is not supported");
    return bitcast(n[0], n.dtype);
  }
  return reshape(n[0], n.has("other") ? n["other"].sizes() : n.sizes(1));
}

} // namespace

Val diagonalOf(Val x, int64_t offset, int64_t rows, int64_t columns) {
  Ints own = {normalizeAxis(rows, x.rank()), normalizeAxis(columns, x.rank())};
  LATHE_REQUIRE(own[0] != own[1], "it needs two axes");
  x = transpose(x, join(otherAxes(own, x.rank()), own));
  Size height = x.size(-2), width = x.size(-1), top = std::max<int64_t>(-offset, 0),
       left = std::max<int64_t>(offset, 0);
  Val places = iota(larger(smaller(height - top, width - left), 0)) * (width + 1).val() +
               (top * width + left).val();
  return gather(reshape(x, join(x.sizes().sub(0, x.rank() - 2), Sizes{height * width})), places,
                -1);
}

Val scatteredBack(Val base, Val value, function_ref<Val(Val)> viewOf) {
  Val places = viewOf(reshape(iota(base.sizes().product()), base.sizes()));
  return reshape(scatter(Combiner::Replace, flatten(base), expandAxes(flatten(places), 1),
                         flatten(value), {.inRange = true}),
                 base.sizes());
}

static bool overlaps(const TensorInfo &info) {
  SmallVector<std::pair<int64_t, int64_t>> axes;
  for (auto [stride, size] : llvm::zip(info.strides, info.sampleShape))
    if (size > 1)
      axes.emplace_back(stride, size);
  llvm::sort(axes);
  int64_t span = 0;
  return llvm::any_of(axes, [&](auto axis) {
    return std::exchange(span, llvm::SaturatingMultiplyAdd<uint32_t>(axis.first, axis.second - 1,
                                                                     span)) >= axis.first;
  });
}

Val writtenBack(const Node &n, Val value, function_ref<Val(Val)> viewOf) {
  Val base = n[0];
  StringRef op = n.call.op;
  LATHE_REQUIRE(value.dtype() == base.dtype() && op != "unfold" &&
                    !(isComplex(base.dtype()) && op.ends_with("conj")),
                "writing through it is not supported");
  bool repeats = op.starts_with("expand") || op == "broadcast_to" || op == "as_strided";
  LATHE_REQUIRE(!repeats || !overlaps(n.infoOf(n.call.outputs[0])),
                "writing through a view whose elements overlap is not supported");
  if (op == "slice" || op == "select")
    return cutOf(n).write(base, value);
  if (op == "permute")
    return transpose(value, inversePermutation(orderOf(n)));
  if (op == "transpose" || op == "t" || op == "mT")
    return viewOf(value);
  if (rowFor(n.call)->kind != Row::Views || op.starts_with("view") || op.contains("squeeze") ||
      op.contains("dropout") || op.starts_with("detach") || op == "alias")
    return reshape(value, base.sizes());
  return scatteredBack(base, value, viewOf);
}

Rows viewRows() {
  using enum Row::Kind;
  return {
      {"alias detach lift_fresh positive", [](const Node &n) { return n[0]; }, Views},
      {"dropout feature_dropout alpha_dropout feature_alpha_dropout", dropped, Views},
      {"to type_as contiguous", converted, ViewsIfSame},
      {"resolve_conj resolve_neg", converted, MayShare},
      {"view view_as _unsafe_view", reshaped, Views},
      {"reshape reshape_as", reshaped, ViewsIfItCan},
      {"flatten", flattened, ViewsIfItCan},
      {"unflatten", unflattened, Views},
      {"squeeze", squeezed, Views},
      {"unsqueeze", [](const Node &n) { return expandAxes(n[0], n.integer("dim")); }, Views},
      {"permute", [](const Node &n) { return transpose(n[0], orderOf(n)); }, Views},
      {"transpose swapaxes swapdims",
       [](const Node &n) { return swapped(n[0], n.integer(1), n.integer(2)); }, Views},
      {"t mT", [](const Node &n) { return swapped(n[0], -1, -2); }, Views},
      {"numpy_T",
       [](const Node &n) { return transpose(n[0], Ints(llvm::reverse(range(n[0].rank())))); },
       Views},
      {"movedim moveaxis", moved, Views},
      {"ravel", [](const Node &n) { return flatten(n[0]); }, ViewsIfItCan},
      {"diagonal linalg_diagonal", [](const Node &n) { return diagonalIn(n, n[0]); }, Views},
      {"diagonal_scatter",
       [](const Node &n) {
         return scatteredBack(n[0], n.typed(1), [&](Val x) { return diagonalIn(n, x); });
       },
       Exact},
      {"tensor_split", [](const Node &n) { return cutAlong(n, n.axis()); }, Views},
      {"vsplit", [](const Node &n) { return cutAlong(n, 0); }, Views},
      {"hsplit", [](const Node &n) { return cutAlong(n, n[0].rank() > 1); }, Views},
      {"dsplit", [](const Node &n) { return cutAlong(n, 2); }, Views},
      {"expand broadcast_to", expanded, Views},
      {"expand_as", [](const Node &n) { return broadcast(n[0], n[1].sizes()); }, Views},
      {"slice select", [](const Node &n) { return cutOf(n).read(n[0]); }, Views},
      {"narrow", narrowed, Views},
      {"split split_with_sizes unsafe_split unsafe_split_with_sizes", divided, Views},
      {"chunk unsafe_chunk", chunked, Views},
      {"unbind",
       [](const Node &n) {
         return parts(Split::unstacked(n[0], n.axis(), std::ssize(n.call.outputs)), n);
       },
       Views},
      {"unfold", windows, Views},
      {"slice_scatter select_scatter",
       [](const Node &n) { return cutOf(n).write(n[0], n.typed(1)); }, Exact},
  };
}

} // namespace lathe::torch
