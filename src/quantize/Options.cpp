#include "quantize/Options.h"

#include "support/Refusal.h"

#include <cmath>

namespace lathe::quant {

static bool fits(Io io, const Options &options) {
  return io == Io::Float || options.mode == (io == Io::Int16 ? Mode::Int16 : Mode::Int8);
}

void check(const Options &options) {
  bool hasSamples = options.hasSamples();
  bool hasIntegers = options.mode && hasIntegerActivations(*options.mode);
  bool receivesIntegers = !hasIntegers && !options.inputGrids.empty();
  const std::pair<bool, const char *> faults[] = {
      {!options.mode && (hasSamples || options.maxError),
       "--calibration and --max-error need --quantize"},
      {options.nextSample && !options.calibration.empty(),
       "samples come from a path or from a function, and not from both"},
      {!(receivesIntegers || fits(options.inputType(), options)) ||
           !fits(options.outputType(), options),
       "--io needs --quantize int8 for int8 or uint8, and --quantize int16 for int16"},
      {options.isAllInteger && !hasIntegers,
       "a model without floats needs --quantize int8 or int16"},
      {!hasSamples && options.maxError, "--max-error needs samples, from --calibration"},
      {options.perTensor != PerTensor::None &&
           (!options.mode || options.mode == Mode::Float16 || options.mode == Mode::Weights4),
       "--per-tensor needs --quantize dynamic, weights8, int8 or int16"},
      {options.followsTraining && options.mode != Mode::Dynamic,
       "--int8-if-trained needs --quantize dynamic"},
      {options.extraBytes && (!options.mode || !hasSamples),
       "--extra-bytes needs --quantize, and samples from --calibration"},
      {options.extraBytes && options.forbidsFloat(),
       "--extra-bytes keeps layers in float, which a model of integers only cannot have"},
      {options.extraBytes && options.maxError && std::isfinite(*options.maxError),
       "give one budget: --extra-bytes or --max-error"},
      {options.maxError && !(*options.maxError >= 0), "--max-error cannot be below 0"},
  };
  for (auto [holds, message] : faults)
    if (holds)
      throw UsageError(message);
}

} // namespace lathe::quant
