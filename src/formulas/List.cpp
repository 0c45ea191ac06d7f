#include "formulas/List.h"

#include "ir/dialect/Ops.h"

namespace lathe {

ListDeclaration ListDeclaration::of(Val shape) {
  Spec spec = shape.spec();
  if (spec.rank() != 1 || !spec.isTrackable())
    return {};
  Ints sizes = valuesOf(spec.elements());
  for (int64_t &size : sizes)
    size = size < 0 ? kUnknown : size;
  return {shape, sizes};
}

Val shapeOperand(std::optional<Ints> sizes) {
  if (!sizes)
    return scalarOf(DType::I32, -1);
  llvm::replace(*sizes, kUnknown, int64_t{-1});
  return intsConstant(*sizes);
}

/// `elements`, one a row, with the sizes that were declared static.
static Val asDeclared(Val elements, const ListDeclaration &declared) {
  LATHE_REQUIRE(elements.rank() > 0, "a scalar cannot be made into a list");
  if (!declared.sizes)
    return elements;
  Spec element(elements.dtype(), ArrayRef<Dim>(elements.dims()).drop_front());
  LATHE_REQUIRE(element.fits(Spec::of(element.dtype, *declared.sizes)),
                "a list of {0} elements cannot hold {1}", shapeText(*declared.sizes),
                typeText(element));
  for (auto [axis, size] : llvm::enumerate(*declared.sizes))
    if (size != kUnknown && !element.shape[axis].isStatic())
      elements = reshape(elements, elements.sizes().with(axis + 1, size));
  return elements;
}

/// The `extents` of a list that holds just `elements`.
static Val extentsOf(Val elements) {
  return broadcast(elements.sizes().sub(1).vector(), {elements.size(0), elements.rank() - 1});
}

static Sizes originOf(Val x) { return Ints(x.rank(), 0); }

/// `elements` padded so that each has at least `sizes`.
static Val paddedTo(Val elements, const Sizes &sizes) {
  Sizes high{0};
  for (auto [has, needs] : llvm::zip(elements.sizes().sub(1), sizes))
    high.push_back(has == needs ? 0 : larger(needs - has, 0));
  return pad(elements, originOf(elements), high);
}

static void requireLength(const Size &length) {
  LATHE_REQUIRE(!length.isStatic() || length.value() >= 0, "a list cannot have {0} elements",
                length.value());
}

static void requireInRange(const Size &index, const Size &length) {
  if (index.isStatic())
    LATHE_REQUIRE(index.value() >= 0 && (!length.isStatic() || index.value() < length.value()),
                  "the list has no element {0}", index.value());
}

/// Whether `indices` is proved to be 0, 1, ... `length` - 1.
static bool countsUpTo(Val indices, const Size &length) {
  if (!(indices.size(0) == length))
    return false;
  std::optional<Ints> known = indices.ints();
  return known ? isIdentity(*known) : static_cast<bool>(indices.getDefiningOp<IotaOp>());
}

List List::blank(const Size &length, ListDeclaration declared) {
  requireLength(length);
  return {.declared = std::move(declared), .reserved = length};
}

List List::of(Val rows, ListDeclaration declared) {
  rows = asDeclared(rows, declared);
  return {.declared = std::move(declared), .rows = rows};
}

List List::split(Val whole, Val lengths, ListDeclaration declared) {
  LATHE_REQUIRE(whole.rank() > 0 && lengths.rank() == 1, "cannot split {0} by lengths of type {1}",
                typeText(whole.spec()), typeText(lengths.spec()));
  Size count = lengths.size(0);
  Sizes rest = whole.sizes().sub(1);
  if (std::optional<Ints> known = lengths.ints(); known && !known->empty() && all_equal(*known))
    return of(reshape(whole, join(Sizes{count, known->front()}, rest)), std::move(declared));

  lengths = cast(lengths, DType::I32);
  Size longest = larger(Size(reduce(Combiner::Max, lengths, {0})), 0);
  Val places = expandAxes(scan(Combiner::Sum, lengths, 0, true), {1}) + iota(longest);
  Val rows = gather(whole, min(places, (whole.size(0) - 1).val()));
  return {.declared = std::move(declared),
          .rows = rows,
          .extents = updateSlice(extentsOf(rows), expandAxes(lengths, {1}), {0, 0}),
          .ragged = 1};
}

List List::allocated(DType dtype, const Sizes &element, Axes axes) const {
  List list{.declared = declared, .ragged = axes};
  list.rows = zeros(dtype, join(Sizes{reserved}, element));
  if (axes.any())
    list.extents = broadcast(scalarOf(DType::I32, -1), {reserved, element.size()});
  return list;
}

List List::readable(DType dtype, Val shape) const {
  if (!isBlank())
    return *this;
  // Each source gives -1 for what it does not know, so the largest of them is the size.
  std::optional<Sizes> element;
  auto learn = [&](const Sizes &sizes) {
    if (!element)
      element = sizes;
    LATHE_REQUIRE(element->size() == sizes.size(), "the list's elements are given two ranks");
    for (auto [size, other] : llvm::zip(*element, sizes))
      if (!size.isStatic() || size.value() < 0)
        size = other.isStatic() ? (other.value() < 0 ? size : other)
                                : (size.isStatic() ? other : larger(size, other));
  };
  for (Val source : {shapeOperand(declared.sizes), declared.shape, shape})
    if (source && source.rank() == 1)
      learn(source);
  auto isUnknown = [](const Size &size) { return size.isStatic() && size.value() < 0; };
  LATHE_REQUIRE(element && llvm::none_of(*element, isUnknown),
                "nothing was written to the list, and the shape of its elements is not declared");
  return allocated(dtype, *element);
}

List List::raggedAlong(Axes axes) const {
  List list = *this;
  list.ragged |= axes;
  if (list.ragged.any() && !extents)
    list.extents = extentsOf(rows);
  return list;
}

/// This list, with rows that can hold those of `elements`.
List List::withRoomFor(Val elements) const {
  Sizes sizes = elements.sizes().sub(1);
  if (isBlank())
    return allocated(elements.dtype(), sizes);
  LATHE_REQUIRE(elements.dtype() == rows.dtype() && elements.rank() == rows.rank(),
                "a list's elements must have one type and rank, but its rows are {0} and {1}",
                typeText(rows.spec()), typeText(elements.spec()));
  Axes unequal;
  for (int64_t axis = 1; axis < rows.rank(); ++axis)
    unequal[axis - 1] = !(rows.dim(axis) == elements.dim(axis));
  List list = raggedAlong(unequal);
  if (unequal.any())
    list.rows = paddedTo(rows, sizes);
  return list;
}

List List::grownTo(const Size &length) const {
  List list = *this;
  if (isBlank()) {
    list.reserved = larger(reserved, length);
    return list;
  }
  Size added = larger(length - rows.size(0), 0);
  list.rows = padAxis(rows, 0, 0, added);
  if (extents)
    list.extents = padAxis(extents, 0, 0, added, -1);
  return list;
}

List List::resized(const Size &length) const {
  if (isBlank())
    return blank(length, declared);
  requireLength(length);
  List list = grownTo(length);
  list.rows = sliceAxis(list.rows, 0, 0, length);
  if (extents)
    list.extents = sliceAxis(list.extents, 0, 0, length);
  return list;
}

List List::with(const Size &index, Val element) const {
  Val row = asDeclared(expandAxes(element, {0}), declared);
  requireInRange(index, length());
  if (length() == 1)
    return of(row, declared);
  List list = withRoomFor(row);
  list.rows = updateSlice(list.rows, row, originOf(row).with(0, index));
  if (list.extents)
    list.extents = updateSlice(list.extents, extentsOf(row), {index, 0});
  return list;
}

List List::scattered(Val indices, Val elements) const {
  LATHE_REQUIRE(indices.rank() == 1, "the indices must be a vector, not {0}",
                typeText(indices.spec()));
  elements = asDeclared(elements, declared);
  if (countsUpTo(indices, length()) ||
      (declared.grows && length() == 0 && countsUpTo(indices, indices.size(0))))
    return of(elements, declared);
  List list =
      declared.grows ? grownTo(larger(Size(reduce(Combiner::Max, indices, {0})), -1) + 1) : *this;
  list = list.withRoomFor(elements);
  Val places = expandAxes(indices, {1});
  if (list.extents) {
    list.extents = scatter(Combiner::Replace, list.extents, places, extentsOf(elements));
    elements = paddedTo(elements, list.rows.sizes().sub(1));
  }
  list.rows = scatter(Combiner::Replace, list.rows, places, elements);
  return list;
}

List List::followedBy(const List &other) const {
  if (other.isBlank())
    return grownTo(length() + other.reserved);
  if (length() == 0)
    return other;
  List list = withRoomFor(other.rows).raggedAlong(other.ragged);
  Val tail = other.rows;
  if (list.extents) {
    list.extents = concat({list.extents, other.raggedAlong(list.ragged).extents}, 0);
    tail = paddedTo(tail, list.rows.sizes().sub(1));
  }
  list.rows = concat({list.rows, tail}, 0);
  return list;
}

/// `rows` cut along `axes` to the longest element that is set.
Val List::trimmed(Axes axes) const {
  if (axes.none())
    return rows;
  Val longest = reduce(Combiner::Max, extents, {0});
  Sizes cut = select(less(longest, 0), rows.sizes().sub(1).vector(), longest);
  Sizes sizes = rows.sizes();
  for (auto [axis, size] : llvm::enumerate(cut))
    if (axes[axis])
      sizes[axis + 1] = size;
  return slice(rows, originOf(rows), sizes);
}

Val List::at(const Size &index) const {
  requireInRange(index, length());
  if (extents)
    return squeeze(gathered(index.vector()).stacked(), {0});
  return index.isStatic() ? pickAt(rows, 0, index) : gather(rows, index.val());
}

List List::gathered(Val indices) const {
  LATHE_REQUIRE(indices.rank() == 1, "the indices must be a vector, not {0}",
                typeText(indices.spec()));
  List list = *this;
  if (countsUpTo(indices, length()))
    return list;
  list.rows = gather(rows, indices);
  if (extents)
    list.extents = gather(extents, indices);
  return list;
}

Val List::stacked() const { return trimmed(ragged); }

Vals List::concatenated(DType dtype, Val shape) const {
  if (isBlank()) {
    // With no elements, their first size does not matter.
    List list = *this;
    if (reserved == 0 && shape && shape.rank() == 1)
      shape = Sizes(shape).with(0, 0).vector();
    if (reserved == 0 && declared.sizes && !declared.sizes->empty())
      list.declared.sizes->front() = 0;
    return list.readable(dtype, shape).concatenated(dtype, shape);
  }
  LATHE_REQUIRE(rows.rank() > 1, "scalars cannot be concatenated");
  Val padded = trimmed(Axes(ragged).reset(0));
  Sizes sizes = padded.sizes();
  Val flat = reshape(padded, join(Sizes{sizes[0] * sizes[1]}, sizes.sub(2)));
  if (!ragged[0])
    return {flat, broadcast(sizes[1].val(DType::I64), {sizes[0]})};
  Val lengths = pickAt(extents, 1, 0);
  lengths = select(less(lengths, 0), sizes[1].val(), lengths);
  Val isUsed = less(iota(sizes[1]), expandAxes(lengths, {1}));
  Val places = squeeze(nonzero(reshape(isUsed, {flat.size(0)})), {1});
  return {gather(flat, places), cast(lengths, DType::I64)};
}

} // namespace lathe
