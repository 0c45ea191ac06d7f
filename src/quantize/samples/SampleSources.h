// Where samples come from: files, a folder of them, or the caller.
#pragma once

#include "quantize/Options.h"
#include "samples/Sources.h"

namespace lathe::quant {

using SampleSource = samples::Source;

/// In the order in which they run.
std::vector<SampleSource> findSampleSources(const Options &options, mlir::ModuleOp program);

} // namespace lathe::quant
