#include "ir/dialect/Mesh.h"

#include "ir/dialect/MeshLimits.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "tensor/Shape.h"

namespace lathe {

Ints axesOf(const Layout &layout) {
  Ints all;
  for (const Ints &axes : layout)
    all.append(axes);
  return all;
}

static bool isAxisName(StringRef name) {
  return !name.empty() && name != "_" && !llvm::isDigit(name.front()) &&
         llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

Mesh Mesh::parse(StringRef text) {
  Mesh mesh;
  for (StringRef item : llvm::split(text, ',')) {
    auto [name, number] = item.split('=');
    int64_t size = 0;
    LATHE_REQUIRE(isAxisName(name.trim()) && !number.trim().getAsInteger(10, size) && size > 0,
                  "the mesh {0} is not of the form x=2,y=4", quoted(text));
    LATHE_REQUIRE(!llvm::is_contained(mesh.names, name.trim()), "the mesh has two axes named {0}",
                  quoted(name.trim()));
    LATHE_REQUIRE(size <= limits::kDevices / mesh.devices(), "the mesh has more than {0} devices",
                  limits::kDevices);
    LATHE_REQUIRE(mesh.sizes.size() < limits::kRank, "the mesh has more than {0} axes",
                  limits::kRank);
    mesh.names.push_back(name.trim().str());
    mesh.sizes.push_back(size);
  }
  return mesh;
}

std::string Mesh::text() const {
  std::vector<std::string> items;
  for (auto [name, size] : llvm::zip(names, sizes))
    items.push_back(format("{0}={1}", name, size));
  return llvm::join(items, ",");
}

int64_t Mesh::devices() const { return elementCount(sizes); }

int64_t Mesh::count(IntsRef axes) const { return elementCount(pick(sizes, axes)); }

int64_t Mesh::position(int64_t device, IntsRef axes) const {
  Ints strides = rowMajorStrides(sizes);
  int64_t place = 0;
  for (int64_t axis : axes)
    place = place * sizes[axis] + device / strides[axis] % sizes[axis];
  return place;
}

std::vector<Ints> Mesh::groups(IntsRef axes) const {
  Ints others = otherAxes(axes, sizes.size());
  std::vector<Ints> all(count(others), Ints(count(axes)));
  for (int64_t device : range(devices()))
    all[position(device, others)][position(device, axes)] = device;
  return all;
}

/// The blocks and the stride of "4@2".
static std::optional<std::pair<int64_t, int64_t>> parseRun(StringRef text) {
  int32_t blocks = 0, stride = 0;
  auto [first, second] = text.trim(" ?").split('@');
  if (llvm::to_integer(first, blocks, 10) && llvm::to_integer(second, stride, 10) && stride > 0)
    return std::pair(blocks, stride);
  return std::nullopt;
}

Mesh Mesh::splitFor(StringRef layout) const {
  Mesh finer = *this;
  auto splitAt = [&](int64_t stride) {
    for (auto [axis, step] : llvm::enumerate(rowMajorStrides(finer.sizes))) {
      int64_t size = finer.sizes[axis], minor = stride / step;
      if (stride % step != 0 || minor <= 1 || minor >= size || size % minor != 0)
        continue;
      finer.names.insert(finer.names.begin() + axis + 1, finer.names[axis] + ".1");
      finer.names[axis] += ".0";
      finer.sizes.insert(finer.sizes.begin() + axis + 1, minor);
      finer.sizes[axis] = size / minor;
      return;
    }
  };
  for (StringRef item : llvm::split(layout, ','))
    for (StringRef part : llvm::split(item, '+'))
      if (auto run = parseRun(part)) {
        splitAt(run->second);
        splitAt(run->second * run->first);
      }
  return finer;
}

Layout Mesh::parseLayout(StringRef text, int64_t rank, StringRef tensor) const {
  Layout layout;
  Ints used;
  auto take = [&](int64_t axis) {
    LATHE_REQUIRE(!llvm::is_contained(used, axis), "the layout of {0} uses the axis {1} twice",
                  quoted(tensor), quoted(names[axis]));
    used.push_back(axis);
    layout.back().push_back(axis);
  };
  auto takeRun = [&](int64_t blocks, int64_t stride) {
    int64_t before = count(layout.back());
    Ints steps = rowMajorStrides(sizes);
    for (auto [axis, step] : llvm::enumerate(steps))
      if (sizes[axis] > 1 && step % stride == 0 && step / stride < blocks)
        take(axis);
    LATHE_REQUIRE(
        count(layout.back()) / before == blocks,
        "the model cuts {0} into {1} blocks on devices {2} apart, which the mesh {3} cannot",
        quoted(tensor), blocks, stride, this->text());
  };
  auto takeNamed = [&](StringRef name) {
    if (auto run = parseRun(name))
      return takeRun(run->first, run->second);
    size_t before = used.size();
    for (auto [axis, own] : llvm::enumerate(names))
      if (StringRef part = own; part.consume_front(name) && (part.empty() || part.front() == '.'))
        take(axis);
    LATHE_REQUIRE(used.size() > before,
                  "the layout of {0} names the axis {1}, but the mesh has {2}", quoted(tensor),
                  quoted(name), quotedList(names));
  };
  SmallVector<StringRef> items;
  if (!text.trim().empty())
    text.split(items, ',');
  for (StringRef item : items) {
    layout.emplace_back();
    if (item.trim() != "_")
      for (StringRef name : llvm::split(item, '+'))
        takeNamed(name.trim());
  }
  LATHE_REQUIRE(std::ssize(layout) == rank, "the layout {0} is for rank {1}, but {2} has rank {3}",
                quoted(text), layout.size(), quoted(tensor), rank);
  return layout;
}

std::string Mesh::layoutText(const Layout &layout) const {
  auto item = [&](const Ints &axes) {
    return axes.empty() ? "_" : llvm::join(pick(names, axes), "+");
  };
  return llvm::join(llvm::map_range(layout, item), ",");
}

std::string Mesh::runsText(const Layout &layout) const {
  Mesh runs = {.sizes = sizes};
  for (auto [size, stride] : llvm::zip(sizes, rowMajorStrides(sizes)))
    runs.names.push_back(format("{0}@{1}", size, stride));
  return runs.layoutText(layout);
}

Ints Mesh::localShape(IntsRef shape, const Layout &layout) const {
  Ints local(shape);
  for (auto [size, axes] : llvm::zip(local, layout))
    size = llvm::divideCeilSigned(size, count(axes));
  return local;
}

} // namespace lathe
