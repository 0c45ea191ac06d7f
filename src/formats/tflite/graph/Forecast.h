#pragma once

#include "format/Placement.h"
#include "formats/tflite/graph/Graph.h"
#include "lathe/Report.h"

namespace lathe::tflite::writer {

/// XNNPACK's partitions, and the operators outside them.
Placement placeOnXnnpack(const Graph &model);

/// The same, with the peak of its activations.
Forecast forecastExecution(const Graph &model);

} // namespace lathe::tflite::writer
