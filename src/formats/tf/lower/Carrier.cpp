#include "formats/tf/lower/Carrier.h"

namespace lathe::tf {

Carrier::Carrier(const Item &first, ArrayRef<Val> outside)
    : outside(outside), isList(first.as<List>()) {
  if (isList)
    declared = first.as<List>()->declared;
  admit(first);
}

std::optional<std::pair<Val, int64_t>> Carrier::sourceOf(const Dim &dim) const {
  for (Val tensor : outside)
    for (auto [axis, candidate] : llvm::enumerate(tensor.dims()))
      if (candidate == dim)
        return std::pair(tensor, axis);
  return std::nullopt;
}

Carrier::Fit Carrier::admit(const Item &item) {
  const List *list = item.as<List>();
  if (isList ? !list : !item.as<Val>())
    return Fit::Impossible;
  Val tensor = list ? list->rows : *item.as<Val>();
  if (tensor && spec && (tensor.dtype() != spec.dtype || tensor.rank() != spec.rank()))
    return Fit::Impossible;

  auto before = std::tuple(spec.isPresent, declared, ragged);
  if (tensor && !spec)
    spec = tensor.spec();
  if (list) {
    mayBeBlank |= list->isBlank();
    ragged |= list->ragged;
    if (declared.shape != list->declared.shape)
      declared.shape = {};
    if (declared.sizes != list->declared.sizes)
      declared.sizes.reset();
    for (int64_t axis = 1; mayBeBlank && axis < spec.rank(); ++axis)
      if (!spec.dim(axis).isStatic() && !sourceOf(spec.dim(axis)))
        ragged.set(axis - 1);
  }
  return before == std::tuple(spec.isPresent, declared, ragged) ? Fit::Fits : Fit::Widened;
}

void Carrier::expect(const Carrier &earlier) {
  if (!isList || !earlier.isList || !earlier.spec || (spec && spec.rank() != earlier.spec.rank()))
    return;
  for (int64_t axis = 1; axis < earlier.spec.rank(); ++axis)
    if (Dim dim = earlier.spec.dim(axis);
        !dim.isStatic() && !sourceOf(dim) && !earlier.ragged[axis - 1])
      return;
  spec = spec ? spec : earlier.spec;
  ragged |= earlier.ragged;
  if (!earlier.declared.shape)
    declared.shape = {};
  if (!earlier.declared.sizes)
    declared.sizes.reset();
}

void Carrier::pack(const Item &item, Vals &tensors) const {
  if (!isList)
    return tensors.push_back(*item.as<Val>());
  List list = *item.as<List>();
  if (!spec)
    return tensors.push_back(list.reserved.val());
  if (list.isBlank()) {
    Sizes element;
    for (const Dim &dim : llvm::drop_begin(spec.shape)) {
      auto source = sourceOf(dim);
      element.push_back(dim.isStatic() ? dim.value()
                        : source       ? source->first.size(source->second)
                                       : 0);
    }
    list = list.allocated(spec.dtype, element, ragged);
  }
  tensors.push_back(list.rows);
  if (ragged.any())
    tensors.push_back(list.raggedAlong(ragged).extents);
}

Item Carrier::unpack(ArrayRef<Val> &tensors) const {
  Val first = tensors.consume_front();
  if (!isList)
    return first;
  if (!spec)
    return List::blank(Size(first), declared);
  return List{.declared = declared,
              .rows = first,
              .extents = ragged.any() ? tensors.consume_front() : Val(),
              .ragged = ragged};
}

Vals tensorsAround(const Walk &walk, const Items &items) {
  Vals tensors = walk.inputs;
  for (const Item &item : items)
    if (Val tensor = item.as<List>()  ? item.as<List>()->rows
                     : item.as<Val>() ? *item.as<Val>()
                                      : Val())
      tensors.push_back(tensor);
  return tensors;
}

Item truthOf(const Visit &visit, const Item &condition) {
  Item item = visit.walk.valueOf(condition);
  const Val *x = item.as<Val>();
  if (!x)
    return item.failure() ? item.failure() : visit.walk.fail(visit, "its condition is no tensor");
  if (x->rank() > 0)
    return greater(x->sizes().product().val(), 0);
  return x->dtype() == DType::Bool ? *x : notEqual(*x, 0);
}

std::optional<int64_t> knownScalar(const Item &item) {
  Tensor tensor = item.as<Val>() ? item.as<Val>()->constant() : Tensor();
  return tensor && tensor.size() == 1 ? std::optional(tensor.toVector<int64_t>()[0]) : std::nullopt;
}

} // namespace lathe::tf
