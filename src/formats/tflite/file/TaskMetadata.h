// --labels and --normalize: what MediaPipe's tasks need to know of a model.
#pragma once

#include "formats/tflite/graph/Graph.h"
#include "ir/dialect/Program.h"
#include "lathe/Options.h"

namespace lathe::tflite::writer {

/// Refuses labels that cannot be read.
void checkTaskOptions(const ConvertOptions &options);

/// Whether each signature takes only an image of float32, with its channels last.
bool takesOneImage(mlir::ModuleOp program);
/// Whether `normalizeInside` changes the program.
bool takesPixels(const ConvertOptions &options);

/// MediaPipe applies only one mean and one deviation, and only to floats. Any other normalization
/// becomes the first step of `program`, which then takes the pixels as they are.
void normalizeInside(mlir::ModuleOp program, const ConvertOptions &options);
/// `wanted`, with an image whose levels are its pixels.
quant::Options withPixelLevels(quant::Options wanted, const ConvertOptions &options);

/// Describes the ports of the first subgraph, and returns lines for the report.
std::vector<std::string> describeForTasks(Graph &graph, const ConvertOptions &options);

} // namespace lathe::tflite::writer
