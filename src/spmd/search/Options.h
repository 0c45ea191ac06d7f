// The layouts and the divisions among which the search chooses.
#pragma once

#include "spmd/Division.h"
#include "spmd/Propagate.h"

namespace lathe::spmd {

/// The layouts of the tensors of one type, by number, and the costs of changing between them.
class Family {
public:
  Family(const Mesh &mesh, Val member);

  int32_t numberOf(const Layout &layout);
  double costOfChange(int32_t from, int32_t to);

  std::vector<Layout> layouts;
  /// Of a device's block in each.
  std::vector<double> bytes;
  /// How many of the first are offered to every member.
  int32_t usual;

private:
  const Mesh &mesh;
  Val member;
  std::map<Layout, int32_t> numbers;
  std::vector<std::vector<double>> changes;
};

/// Each way to give the mesh's axes to the op's factors, and the way that follows `given`.
std::vector<Division> divisionsOf(Computation op, const Mesh &mesh, const Layouts &given);

} // namespace lathe::spmd
