// Which operators of a subgraph must be read.
#pragma once

#include "formats/tflite/read/ModelFile.h"

namespace lathe::tflite::reading {

/// The part of a subgraph between some of its tensors.
struct Part {
  static Part whole(const schema::SubGraph &subgraph);

  const schema::SubGraph *subgraph;
  Ints inputs, outputs;
  /// Whether operators that only have effects belong to it, even if the outputs read no state.
  bool keepsEffects = true;
};

using Operators = std::vector<const schema::Operator *>;

/// The operators that `part` needs, in the order in which they run.
Operators neededOperators(const ModelFile &file, const Part &part);

/// The indices of the subgraphs that `op` runs.
Ints calledSubgraphs(const ModelFile &file, const schema::Operator &op);

} // namespace lathe::tflite::reading
