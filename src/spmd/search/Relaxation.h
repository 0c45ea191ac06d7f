#pragma once

#include "spmd/search/Choices.h"

namespace lathe::spmd {

struct Relaxed {
  Solution solution;
  /// For each node, how much of the gap between the cost and the bound lies at it.
  Costs slack;
};

/// Bounds the cost by the linear relaxation, and rounds that to picks. It stops once the bound
/// reaches `enough`. Each edge must lead to a later node. This is Kolmogorov's sequential
/// tree-reweighted message passing.
Relaxed relax(const Choices &choices, double enough, Effort &effort);

} // namespace lathe::spmd
