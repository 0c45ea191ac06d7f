// The inputs and outputs of what is read: a signature's, or those that the user chose.
#pragma once

#include "format/Selection.h"
#include "formats/tflite/read/Pruning.h"
#include "ir/dialect/Program.h"

namespace lathe::tflite::reading {

struct Boundary {
  std::string signature;
  Part part;
  std::vector<Port> inputs;
  std::vector<std::string> outputs;
};

/// In the order of their subgraphs. A file without signatures has one, for its first subgraph and
/// with its tensors' names.
std::vector<std::string> signatureKeys(const ModelFile &file);

/// One for each chosen signature. Refuses a name that none of them has.
std::vector<Boundary> chooseBoundaries(const ModelFile &file, const Selection &selection);

} // namespace lathe::tflite::reading
