#include "compat/QuantizationFlags.h"

#include <cmath>

namespace lathe {

using quant::Io;
using quant::Mode;

quant::Options QuantizationFlags::choose(std::vector<std::string> &notes) const {
  Io output = type.value_or(Io::Float);
  bool hasSamples = !calibration.empty();
  if (quantizesWeights && output != Io::Float && !hasSamples && !integerOps) {
    notes.emplace_back("--post_training_quantize makes --inference_type FLOAT, as in TensorFlow");
    output = Io::Float;
  }
  Io input = inputType.value_or(output);
  quant::Options options{.calibration = calibration, .inputIo = input, .outputIo = output};
  require(quantizesWeights || !toFloat16, "--quantize_to_float16 needs --post_training_quantize");
  bool hasIntegers = integerOps || output != Io::Float || (hasSamples && !toFloat16);
  require(!toFloat16 || !hasIntegers,
          "--quantize_to_float16 needs --inference_type FLOAT, and no integer --target_ops");
  if (hasIntegers)
    options.mode = integerOps.value_or(Mode::Int8);
  else if (quantizesWeights)
    options.mode = toFloat16 ? Mode::Float16 : Mode::Dynamic;
  options.isAllInteger = integerOps ? !allowsFloatOps : output != Io::Float;

  Io stored = input == Io::Float ? output : input;
  require(options.mode != Mode::Int16 || stored == Io::Float,
          "with 16-bit activations, --inference_type and --inference_input_type must be FLOAT");
  require(means.size() == deviations.size() &&
              (!means.empty() || stored == Io::Float || (hasSamples && hasIntegers)),
          "an integer type needs --mean_values and --std_dev_values for each input");
  if (stored == Io::Float && !means.empty())
    notes.emplace_back("--mean_values and --std_dev_values do nothing, as all types are FLOAT");
  int least = stored == Io::Int8 ? INT8_MIN : 0;
  if (stored != Io::Float)
    for (auto [mean, deviation] : llvm::zip(means, deviations)) {
      require(mean >= least && mean <= least + UINT8_MAX && deviation > 1e-30,
              "--mean_values must fit the inputs' type, and --std_dev_values be above 0");
      options.inputGrids.emplace_back(1 / deviation, std::lround(mean));
    }

  require(lows.size() == highs.size() && lows.size() <= 1 && lows <= highs,
          "--default_ranges_min and --default_ranges_max take one number each, the lower first");
  if (!lows.empty() && hasIntegers)
    options.defaultRange.emplace(lows[0], highs[0]);
  else if (!lows.empty())
    notes.emplace_back("the default ranges do nothing, as the model computes in float");
  return options;
}

} // namespace lathe
