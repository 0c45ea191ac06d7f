#pragma once

#include "formats/tflite/graph/Graph.h"
#include "lathe/Report.h"

namespace lathe::tflite::writer {

/// The peak of its activations, XNNPACK's partitions, and the operators outside them.
Forecast forecastExecution(const Graph &model);

} // namespace lathe::tflite::writer
