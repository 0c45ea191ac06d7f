// LiteRT sizes a SLICE of a tensor of unknown size only as it runs, and so too a FILL whose shape
// comes from a SLICE. The GPU accelerator then rejects the file, and up to LiteRT 2.1 a loop is
// much slower.
#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

/// Makes such slices STRIDED_SLICE, which is sized beforehand, in a file with regions whose inputs
/// lack only a batch. Another unknown size may be too short at the 1 with which a file is loaded.
void sizeSlicesEarly(Graph &graph);

} // namespace lathe::tflite::writer
