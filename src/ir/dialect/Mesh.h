// A mesh of devices, and how a tensor lies on it.
#pragma once

#include "support/LLVM.h"

#include <vector>

namespace lathe {

/// For each axis of a tensor, the mesh axes that divide it, major first. A size of n over k devices
/// has blocks of ceil(n / k), and what pads the last ones may hold anything.
using Layout = SmallVector<Ints, 4>;

/// All mesh axes in `layout`, in its order.
Ints axesOf(const Layout &layout);

/// Devices are numbered in row-major order.
struct Mesh {
  /// From "x=2,y=4". Refuses anything else.
  static Mesh parse(StringRef text);
  std::string text() const;

  int64_t devices() const;
  /// How many devices differ only along `axes`.
  int64_t count(IntsRef axes) const;
  /// The place of `device` among them.
  int64_t position(int64_t device, IntsRef axes) const;
  /// All such sets of devices, each in the order of `position`.
  std::vector<Ints> groups(IntsRef axes) const;

  /// From "x+y,_". "4@2" stands for the axes along which 4 devices are 2 apart. Refuses,
  /// naming `tensor`, an axis that is unknown or used twice, and another rank.
  Layout parseLayout(StringRef text, int64_t rank, StringRef tensor) const;
  std::string layoutText(const Layout &layout) const;
  /// The same in the form "4@2", which any mesh of these devices can read.
  std::string runsText(const Layout &layout) const;
  /// The mesh with the same order of devices in which each "4@2" of a layout is whole axes, if
  /// there is one. An axis x that is split becomes x.0 and x.1, for both of which x still stands.
  Mesh splitFor(StringRef layout) const;

  /// The shape of each device's block of a tensor.
  Ints localShape(IntsRef shape, const Layout &layout) const;

  std::vector<std::string> names;
  Ints sizes;
};

} // namespace lathe
