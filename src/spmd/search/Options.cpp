#include "spmd/search/Options.h"

#include "ir/dialect/Ops.h"
#include "spmd/Blocks.h"
#include "spmd/Resharding.h"

namespace lathe::spmd {

/// The sets of mesh axes that go to a dimension together. The options grow as a power of their
/// number, so axes after the third go with it.
static SmallVector<Ints> unitsOf(const Mesh &mesh) {
  constexpr size_t kMostUnits = 3;
  SmallVector<Ints> units;
  for (auto [axis, size] : llvm::enumerate(mesh.sizes))
    if (size > 1)
      (units.size() < kMostUnits ? units.emplace_back() : units.back()).push_back(axis);
  return units;
}

/// Of tensors and ops of a high rank, only so many of the largest dimensions are divided.
static Ints largestOf(IntsRef sizes) {
  constexpr size_t kMostDimensions = 6;
  Ints places = range(sizes.size());
  llvm::erase_if(places, [&](int64_t place) { return sizes[place] <= 1; });
  std::ranges::sort(places, {}, [&](int64_t place) { return std::pair(-sizes[place], place); });
  places.truncate(std::min(places.size(), kMostDimensions));
  llvm::sort(places);
  return places;
}

Family::Family(const Mesh &mesh, Val member) : mesh(mesh), member(member) {
  numberOf(Layout(member.rank()));
  for (const Ints &unit : unitsOf(mesh))
    for (size_t index : llvm::seq(layouts.size()))
      for (int64_t dimension : largestOf(member.shape())) {
        Layout layout = layouts[index];
        layout[dimension].append(unit);
        numberOf(layout);
      }
  usual = static_cast<int32_t>(layouts.size());
}

int32_t Family::numberOf(const Layout &layout) {
  auto [entry, isNew] = numbers.try_emplace(layout, layouts.size());
  if (isNew) {
    layouts.push_back(layout);
    bytes.push_back(static_cast<double>(bytesOf(member, mesh, layout)));
    changes.emplace_back();
  }
  return entry->second;
}

double Family::costOfChange(int32_t from, int32_t to) {
  std::vector<double> &row = changes[from];
  while (row.size() <= to)
    row.push_back(
        Resharding(mesh, member.shape(), layouts[from], layouts[row.size()]).cost(member.dtype()));
  return row[to];
}

std::vector<Division> divisionsOf(Computation op, const Mesh &mesh, const Layouts &given) {
  const Division whole(op, mesh);
  auto tensors = join(whole.factors.results, whole.factors.operands);
  // A factor that leads no axis divides no tensor.
  Ints sizes(whole.axes.size());
  for (const Factors::Axes &tensor : tensors)
    for (const Factors::Axis &axis : tensor)
      if (!axis.empty())
        sizes[axis.front()] = whole.factors.factors[axis.front()].size.value();
  std::vector<Division> all = {whole};
  for (const Ints &unit : unitsOf(mesh))
    for (size_t index : llvm::seq(all.size()))
      for (int64_t factor : largestOf(sizes))
        if (Division finer = all[index]; finer.append(factor, unit))
          all.push_back(std::move(finer));

  Division following = whole;
  for (auto [tensor, value] :
       llvm::zip(tensors, join(Vals(op->getResults()), Vals(op->getOperands()))))
    following.adopt(tensor, given[value]);
  if (llvm::none_of(all, [&](const Division &one) { return one.axes == following.axes; }))
    all.push_back(following);
  return all;
}

} // namespace lathe::spmd
