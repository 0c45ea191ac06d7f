// Chooses the operators that a TFLite output has as they are. Spelled out in the dialect and
// lowered again, most would come back as several, with guards that their kernels never had.
#pragma once

#include "formats/tflite/read/Node.h"

namespace lathe::tflite::reading {

/// `results` are what `node` was lowered to, as they are stored. They are passed through a kept op,
/// unless the optimizer is to see through the operator, or the writer could not repeat it.
Vals keepOperator(const Node &node, Vals results);

} // namespace lathe::tflite::reading
