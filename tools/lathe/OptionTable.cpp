#include "OptionTable.h"

#include "driver/Tools.h"
#include "format/Devices.h"
#include "quantize/Options.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/StringExtras.h"

#include <CLI/CLI.hpp>

namespace lathe {
namespace {

using Text = Take<std::string>;

Option flag(const char *name, const char *help, bool &field, bool value = true) {
  return {name, "", help, Take<>([&field, value] { field = value; })};
}

Option text(const char *name, std::string value, const char *help, auto &field) {
  return {name, value, help, Text([&field](std::string given) { field = std::move(given); })};
}

template <typename T>
Option list(const char *name, const char *value, const char *help, std::vector<T> &field) {
  return {name, value, help, Take<T>([&field](T item) { field.push_back(std::move(item)); }), true};
}

/// Completion reads the names from this.
std::string braced(const auto &names) { return "{" + llvm::join(names, ",") + "}"; }

/// Its value is one of the names in `choices`.
Option choice(const char *name, const char *help, auto &field, const auto &choices) {
  std::string names = braced(llvm::make_first_range(choices));
  return {name, names, help, Text([=, &field, &choices](const std::string &word) {
            auto row = llvm::find_if(choices, [&](const auto &row) { return row.first == word; });
            if (row == std::end(choices))
              throw UsageError(format("{0}: {1} not in {2}", name, printable(word), names));
            field = row->second;
          })};
}

int64_t parseBytes(const char *flag, std::string text) {
  try {
    CLI::AsSizeValue(/*kb_is_1000=*/true)(text);
  } catch (const CLI::Error &error) {
    throw UsageError(format("{0}: {1}", flag, error.what()));
  }
  return std::min<uint64_t>(std::stoull(text), INT64_MAX);
}

std::vector<double> parseNumbers(const char *flag, StringRef list) {
  std::vector<double> numbers;
  for (StringRef item : llvm::split(list, ','))
    if (item.trim().getAsDouble(numbers.emplace_back()))
      throw UsageError(format("{0} takes numbers, not {1}", flag, quoted(item)));
  return numbers;
}

std::vector<int64_t> parseCounts(const char *flag, StringRef list) {
  std::vector<int64_t> counts;
  for (StringRef word : llvm::split(list, ','))
    if (!llvm::to_integer(word.trim(), counts.emplace_back(), 10))
      throw UsageError(
          format("{0} takes whole numbers with commas between, not {1}", flag, quoted(list)));
  return counts;
}

Option sampleRate(Take<int64_t> take) {
  return {"--sample-rate", "HZ", "The rate of sound that the model takes; WAV files are resampled",
          Text([=](StringRef word) {
            int64_t rate = 0;
            if (!llvm::to_integer(word, rate, 10))
              throw UsageError(format("--sample-rate takes a whole number, not {0}", quoted(word)));
            take(rate);
          })};
}

constexpr const char *kSamples = "[NAME=]PATH";

constexpr std::pair<StringRef, quant::Io> kPorts[] = {{"float", quant::Io::Float},
                                                      {"int8", quant::Io::Int8},
                                                      {"uint8", quant::Io::Uint8},
                                                      {"int16", quant::Io::Int16}};
constexpr std::pair<StringRef, quant::PerTensor> kLayers[] = {{"dense", quant::PerTensor::Dense},
                                                              {"all", quant::PerTensor::All}};
constexpr std::pair<StringRef, bool> kRandomOps[] = {{"builtin", false}, {"custom", true}};

std::vector<Option> afterModelOptions(ModelOptions &options, ArrayRef<Option> own) {
  std::vector<Option> table = optionTable(options);
  llvm::append_range(table, own);
  return table;
}

} // namespace

std::vector<Option> optionTable(ModelOptions &options) {
  Selection &selection = options.selection;
  return {
      list("--input", "NAME[=1x?x3]", "Fix an input's shape, or cut the graph at a tensor",
           selection.inputs),
      list("--output", "NAME", "End the graph at a tensor", selection.outputs),
      list("--signature", "KEY", "Choose a signature", selection.signatures),
      list("--tag", "TAG", "Choose a SavedModel's graph by its tags", selection.tags),
      list("--constant", "NAME=1,2,3", "Give an input its value at compile time",
           options.constants),
      list("--state", "IN=OUT", "Feed an output back to an input at each call", selection.state),
      flag("--allow-custom-ops", "Keep unknown ops as custom ops", selection.allowCustomOps),
      text("--mesh", "x=2,y=4", "Partition over devices", options.mesh),
      list("--shard", "NAME=x,_", "Lay a tensor out on the mesh, or search with 'auto'",
           options.shards),
      {"--memory", "BYTES", "What a microcontroller or a device of the mesh may hold, as in 256kB",
       Text([&](const std::string &bytes) { options.memory = parseBytes("--memory", bytes); })},
      text("--weights", "DIR", "Store the mesh's divided weights in a folder", options.weights),
  };
}

std::vector<Option> optionTable(ConvertOptions &options) {
  quant::Options &quantization = options.quantization;
  auto verifying = [&](const char *flag) -> VerifyOptions & {
    if (!options.verify)
      throw UsageError(format("{0} requires --verify", flag));
    return *options.verify;
  };
  auto streaming = [&]() -> StreamOptions & {
    return options.stream ? *options.stream : options.stream.emplace();
  };
  const Option own[] = {
      text("--to", braced(targetNames()), "The format; by default, the suffix's", options.to),
      choice("--device", "Where the whole TFLite file must run", options.device, kDevices),
      text("--labels", "FILE", "Pack the names of the classes for MediaPipe", options.labels),
      {"--normalize", "MEAN,STD", "How an image's pixels are scaled, for samples and for MediaPipe",
       Text([&](const std::string &list) {
         options.normalize = parseNumbers("--normalize", list);
       })},
      {"--opset", "N", "The version of ONNX's operators", Text([&](const std::string &number) {
         if (!llvm::to_integer(number, options.opset.emplace(), 10))
           throw UsageError(format("--opset takes a whole number, not {0}", quoted(number)));
       })},
      {"--max-file-size", "BYTES", "Put an ONNX model's weights beside it if it would be larger",
       Text([&](const std::string &bytes) {
         options.maxFileBytes = parseBytes("--max-file-size", bytes);
       })},
      {"--report", "FILE", "Describe the result as JSON, or in a page if FILE ends in .html",
       Text([&](StringRef path) {
         bool isPage = path.ends_with_insensitive(".html") || path.ends_with_insensitive(".htm");
         if (!std::exchange(isPage ? options.page : options.report, path.str()).empty())
           throw UsageError("--report takes at most one JSON file and one .html page");
       }),
       true},
      choice("--quantize", "Store and compute in smaller types", quantization.mode, quant::kModes),
      list("--calibration", kSamples, "Sample inputs: arrays, images, sounds, tables, or folders",
           quantization.calibration.paths),
      choice("--io", "Make inputs and outputs integers too", quantization.io, kPorts),
      choice("--input-io", "The type of the inputs alone", quantization.inputIo, kPorts),
      choice("--output-io", "The type of the outputs alone", quantization.outputIo, kPorts),
      choice("--per-tensor", "Give these layers one scale for all their channels",
             quantization.perTensor, kLayers),
      flag("--int8-if-trained", "Take int8 in place of dynamic if training has given the ranges",
           quantization.followsTraining),
      flag("--all-integer", "Refuse an op that would stay in float", quantization.isAllInteger),
      {"--max-error", "FLOAT",
       "The relative error that an output may have; ops stay in float to meet it",
       Take<double>([&](double error) { quantization.maxError = error; })},
      {"--extra-bytes", "BYTES",
       "What wider weights for the layers that lose most may add, as in 2MB",
       Text([&](const std::string &bytes) {
         quantization.extraBytes = parseBytes("--extra-bytes", bytes);
       })},
      {"--stream", "NAME:AXIS", "Feed this input's axis a few rows at a time",
       Text([=](StringRef word) {
         auto [name, number] = word.rsplit(':');
         if (!llvm::to_integer(number, streaming().inputs.emplace_back(name, 0).second, 10))
           throw UsageError(format("--stream takes NAME:AXIS, not {0}", quoted(word)));
       }),
       true},
      {"--steps", "1,64", "The rows that a streamed call takes",
       Text([=](StringRef list) { streaming().steps = parseCounts("--steps", list); })},
      {"--prompt-steps", "64", "The same for calls that only fill the state",
       Text(
           [=](StringRef list) { streaming().promptSteps = parseCounts("--prompt-steps", list); })},
      {"--room", "ROWS", "The longest sequence, if the model leaves that open",
       Text([=](StringRef word) {
         if (!llvm::to_integer(word, streaming().room.emplace(), 10))
           throw UsageError(format("--room takes a whole number, not {0}", quoted(word)));
       })},
      {"--litert-lm", "", "Give a streamed language model the signatures that LiteRT-LM calls",
       Take<>([=] { streaming().forLiteRtLm = true; })},
      flag("--no-optimize", "Skip the optimizer", options.optimize, false),
      flag("--allow-narrowing",
           "Compute in float32 where the target lacks a type, even if digits are lost",
           options.allowNarrowing),
      flag("--channels-last", "Move the channels of input and output images to the end",
           options.channelsLast),
      flag("--all-signatures", "Convert every signature", options.allSignatures),
      flag("--tensorflow-order",
           "Order signatures, inputs and outputs as TensorFlow's converter does",
           options.tensorFlowOrder),
      text("--passes", "TEXT", "Run these passes too, as in 'cse,canonicalize'", options.passes),
      choice("--random", "How TFLite's random ops are written", options.customRandom, kRandomOps),
      {"--verify", "", "Run the result against the original",
       Take<>([&] { options.verify.emplace(); })},
      {"--inputs", kSamples, "The inputs to verify with", Text([=](const std::string &path) {
         std::get<SampleFiles>(verifying("--inputs").inputs).paths.push_back(path);
       }),
       true},
      sampleRate([&](int64_t rate) {
        quantization.calibration.sampleRate = rate;
        if (options.verify)
          std::get<SampleFiles>(options.verify->inputs).sampleRate = rate;
      }),
      {"--tolerance", "FLOAT", "The error that --verify allows",
       Take<double>([=](double error) { verifying("--tolerance").tolerance = error; })},
  };
  return afterModelOptions(options, own);
}

std::vector<Option> optionTable(RunOptions &options) {
  return afterModelOptions(options, optionTable(std::get<SampleFiles>(options.inputs)));
}

std::vector<Option> optionTable(CompareOptions &options) {
  std::vector<Option> table = optionTable(static_cast<ModelOptions &>(options));
  // The interpreter runs neither custom ops nor, here, a mesh.
  table.erase(std::ranges::find(table, "--allow-custom-ops", &Option::flag), table.end());
  llvm::append_range(table, optionTable(std::get<SampleFiles>(options.inputs)));
  const Option own[] = {
      {"--seed", "N", "Draw other random inputs", Text([&](StringRef word) {
         if (!llvm::to_integer(word, options.seed, 10))
           throw UsageError(format("--seed takes a whole number, not {0}", quoted(word)));
       })},
      {"--pair", "NAME=NAME", "Match an input or output of A with one of B",
       Text([&](StringRef word) {
         auto [first, second] = word.split('=');
         if (first.empty() || second.empty())
           throw UsageError(format("--pair takes NAME=NAME, and not {0}", quoted(word)));
         options.pairs.emplace_back(first, second);
       }),
       true},
      {"--tolerance", "FLOAT", "The error that any one element may have, as in --verify",
       Take<double>([&](double bound) { options.tolerance = bound; })},
      {"--max-error", "FLOAT",
       "The relative error of a whole output, or its share of wrong classes",
       Take<double>([&](double bound) { options.maxError = bound; })},
  };
  llvm::append_range(table, own);
  return table;
}

std::vector<Option> optionTable(SampleFiles &files) {
  return {
      list("--inputs", kSamples, "Arrays, images, sounds, tables, or folders of them", files.paths),
      {"--normalize", "MEAN,STD", "Scale an image's pixels to (pixel - MEAN) / STD",
       Text([&](StringRef list) { files.normalize = parseNumbers("--normalize", list); })},
      sampleRate([&](int64_t rate) { files.sampleRate = rate; }),
  };
}

std::vector<int64_t> parseShape(StringRef text) {
  std::string lower = text.lower();
  StringRef list = StringRef(lower).trim("()[] ");
  SmallVector<StringRef> items;
  if (list.consume_back(","); !list.empty())
    list.split(items, list.contains(',') ? ',' : 'x');
  std::vector<int64_t> shape;
  for (StringRef item : items) {
    int64_t size = kUnknownSize;
    bool isOpen = llvm::is_contained({"?", "-1", "none"}, item.trim());
    if (!isOpen && (item.trim().getAsInteger(10, size) || !llvm::isUInt<31>(size)))
      throw UsageError(format("{0} is not a size, in the shape {1}\n"
                              "note: write it as 1x224x224x3, with ? for an unknown size",
                              quoted(item), quoted(text)));
    shape.push_back(size);
  }
  return shape;
}

} // namespace lathe
