#include "spmd/Resharding.h"

#include "ir/dialect/MeshOps.h"
#include "spmd/Blocks.h"
#include "spmd/Cost.h"

namespace lathe::spmd {

Val padToMultiple(Val x, int64_t axis, int64_t count) {
  return padAxis(x, axis, 0, llvm::mod(-x.shape()[axis], count));
}

Resharding::Resharding(const Mesh &mesh, IntsRef shape, Layout from, const Layout &to)
    : mesh(mesh), shape(shape), now(std::move(from)) {
  while (addStep(to)) {
  }
}

/// Whether the blocks along `axis` over the mesh axes `all` lie within those over `outer`.
bool Resharding::nests(int64_t axis, IntsRef outer, IntsRef all) const {
  return all.take_front(outer.size()) == outer &&
         (outer.empty() || outer == all || shape[axis] % mesh.count(all) == 0);
}

void Resharding::add(Kind kind, int64_t split, int64_t joined, IntsRef axes, Layout after) {
  if (kind != Kind::Slice)
    moved += static_cast<double>(elementCount(mesh.localShape(shape, after))) *
             (kind == Kind::Permute ? 1 : shareOfOthers(mesh.count(axes)));
  steps.push_back({kind, split, joined, Ints(axes), now, after});
  now = std::move(after);
}

/// Adds the cheapest kind of step that gets closer.
bool Resharding::addStep(const Layout &to) {
  if (now == to)
    return false;
  Ints used = axesOf(now), all = range(shape.size());
  auto with = [](Layout layout, int64_t axis, IntsRef axes) {
    layout[axis].assign(axes);
    return layout;
  };
  for (int64_t axis : all) {
    if (now[axis] == to[axis] || !nests(axis, now[axis], to[axis]))
      continue;
    IntsRef added = IntsRef(to[axis]).drop_front(now[axis].size());
    if (std::ranges::find_first_of(added, used) == added.end())
      return add(Kind::Slice, axis, 0, added, with(now, axis, to[axis])), true;
  }
  if (llvm::equal(now, to, [&](IntsRef a, IntsRef b) { return mesh.count(a) == mesh.count(b); }))
    return add(Kind::Permute, 0, 0, range(mesh.sizes.size()), to), true;

  // What each axis must give up: all from where it differs, or all of it if blocks would not nest.
  auto keptOf = [&](int64_t axis) {
    IntsRef kept = IntsRef(now[axis]).take_front(std::ranges::mismatch(now[axis], to[axis]).in1 -
                                                 now[axis].begin());
    return nests(axis, kept, now[axis]) && nests(axis, kept, to[axis]) ? kept : IntsRef();
  };
  llvm::erase_if(all, [&](int64_t axis) { return keptOf(axis).size() == now[axis].size(); });
  for (int64_t joined : all) {
    IntsRef kept = keptOf(joined), leaving = IntsRef(now[joined]).drop_front(kept.size());
    for (int64_t split : otherAxes(joined, shape.size()))
      if (Ints grown = join(now[split], leaving);
          nests(split, now[split], grown) && nests(split, grown, to[split]))
        return add(Kind::AllToAll, split, joined, leaving,
                   with(with(now, joined, kept), split, grown)),
               true;
  }
  IntsRef kept = keptOf(all.front());
  add(Kind::Gather, 0, all.front(), IntsRef(now[all.front()]).drop_front(kept.size()),
      with(now, all.front(), kept));
  return true;
}

double Resharding::cost(DType dtype) const {
  // A slice costs only the arithmetic that finds its start.
  constexpr double kSlicing = 2;
  double cost = moved * static_cast<double>(byteWidth(dtype));
  for (const Step &step : steps)
    cost += step.kind == Kind::Slice ? kSlicing : kLatency;
  return cost;
}

bool Resharding::gathers() const {
  return llvm::any_of(steps, [](const Step &step) { return step.kind == Kind::Gather; });
}

/// The n-th device that needs a block gets it from the n-th that has it.
Ints Resharding::sourcesFor(const Step &step) const {
  Ints sources(mesh.devices());
  for (auto [holders, takers] :
       llvm::zip(mesh.groups(axesOf(step.before)), mesh.groups(axesOf(step.after))))
    for (auto [holder, taker] : llvm::zip(holders, takers))
      sources[taker] = holder;
  return sources;
}

Val Resharding::emit(Val x) const {
  for (const Step &step : steps) {
    Ints local = mesh.localShape(shape, step.after);
    if (step.kind == Kind::Slice || step.kind == Kind::AllToAll)
      x = padToMultiple(x, step.split, mesh.count(step.axes));
    switch (step.kind) {
    case Kind::Slice:
      x = sliceAxis(x, step.split, Size(positionAlong(mesh, step.axes) * local[step.split]),
                    local[step.split]);
      break;
    case Kind::Gather:
      x = allGather(x, step.joined, mesh, step.axes);
      break;
    case Kind::AllToAll:
      x = allToAll(x, step.split, step.joined, mesh, step.axes);
      break;
    case Kind::Permute:
      x = permute(x, sourcesFor(step), mesh, step.axes);
      break;
    }
    x = slice(x, Ints(local.size()), local);
  }
  return x;
}

} // namespace lathe::spmd
