#pragma once

#include "format/Target.h"
#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

/// The peak of its activations, XNNPACK's partitions, and the operators outside them.
Forecast forecastExecution(const Graph &model);

} // namespace lathe::tflite::writer
