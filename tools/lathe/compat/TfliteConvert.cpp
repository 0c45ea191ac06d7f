#include "compat/TfliteConvert.h"

#include "OptionTable.h"
#include "compat/QuantizationFlags.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/raw_ostream.h"

#include <array>
#include <cmath>
#include <map>

namespace lathe {

namespace {

constexpr StringRef kInt16Ops = "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8";

struct Command : QuantizationFlags {
  ConvertOptions options;
  bool readsKeras = false, isV1 = false;
  std::optional<double> maxError;
  std::string savedModel, graphDef, kerasFile;
  std::vector<std::string> inputs;
  std::optional<std::string> shapes;
};

/// The items of a list with commas. Empty ones do not count.
std::vector<std::string> itemsOf(StringRef list) {
  SmallVector<StringRef> items;
  list.split(items, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  return {items.begin(), items.end()};
}

/// A switch stands alone or has "=true" or "=false". A boolean's value may be the next word too.
enum class Form : uint8_t { Value, Switch, Boolean };

/// Applies a value, which is "true" or "false" unless the form is Value. Returns why it cannot be
/// applied, or nothing.
using Apply = StringRef (*)(Command &, StringRef);

struct Flag {
  StringRef name;
  Form form;
  /// Empty for a flag that only its default value gets past.
  StringRef help;
  Apply apply;
};

StringRef alwaysHolds(Command &, StringRef) { return ""; }

StringRef takeType(std::optional<quant::Io> &type, StringRef value) {
  type = llvm::StringSwitch<std::optional<quant::Io>>(value.upper())
             .Case("FLOAT", quant::Io::Float)
             .Case("INT8", quant::Io::Int8)
             .Cases({"UINT8", "QUANTIZED_UINT8"}, quant::Io::Uint8)
             .Default(std::nullopt);
  return type ? "" : "it takes FLOAT, INT8, UINT8 or QUANTIZED_UINT8";
}

StringRef takeNumbers(std::vector<double> &numbers, StringRef list) {
  for (StringRef item : itemsOf(list))
    if (item.trim().getAsDouble(numbers.emplace_back()) || !(std::abs(numbers.back()) < 1e30))
      return "it takes numbers";
  return "";
}

StringRef quantizesWeights(Command &c, StringRef on) {
  c.quantizesWeights |= on == "true";
  return "";
}

StringRef operatorSets(Command &c, StringRef value) {
  for (const std::string &set : itemsOf(value)) {
    if (set == "TFLITE_BUILTINS_INT8" || set == kInt16Ops)
      c.integerOps =
          set == kInt16Ops ? quant::Mode::Int16 : c.integerOps.value_or(quant::Mode::Int8);
    else if (set != "TFLITE_BUILTINS" && set != "SELECT_TF_OPS")
      return "it takes TFLITE_BUILTINS, TFLITE_BUILTINS_INT8, SELECT_TF_OPS and "
             "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8";
  }
  c.allowsFloatOps = llvm::is_contained(itemsOf(value), "TFLITE_BUILTINS");
  return c.allowsFloatOps || c.integerOps
             ? ""
             : "lathe writes builtins and no Flex ops; add TFLITE_BUILTINS";
}

constexpr StringRef kNoGraphviz = "lathe draws no graphs; `lathe convert --to mlir` prints one";

StringRef keep(auto &field, auto value) {
  field = std::move(value);
  return "";
}

const Flag kFlags[] = {
    {"output_file", Form::Value, "The TFLite file to write",
     [](Command &c, StringRef path) { return keep(c.options.output, path.str()); }},
    {"saved_model_dir", Form::Value, "The SavedModel to convert",
     [](Command &c, StringRef path) { return keep(c.savedModel, path.str()); }},
    {"graph_def_file", Form::Value, "The frozen GraphDef to convert",
     [](Command &c, StringRef path) { return keep(c.graphDef, path.str()); }},
    {"keras_model_file", Form::Value, "The Keras file to convert, with the Python package's lathe",
     [](Command &c, StringRef path) -> StringRef {
       return c.readsKeras ? keep(c.kerasFile, path.str())
                           : "only the lathe of the Python package runs Keras; or save the model "
                             "with model.export(DIR), and pass --saved_model_dir DIR";
     }},
    {"saved_model_tag_set", Form::Value, "The tags of the SavedModel's graph, with commas",
     [](Command &c, StringRef tags) { return keep(c.options.selection.tags, itemsOf(tags)); }},
    {"saved_model_signature_key", Form::Value, "The signatures to convert, with commas",
     [](Command &c, StringRef keys) {
       return keep(c.options.selection.signatures, itemsOf(keys));
     }},
    {"input_arrays", Form::Value, "The names of the inputs, with commas",
     [](Command &c, StringRef names) { return keep(c.inputs, itemsOf(names)); }},
    {"input_shapes", Form::Value, "Their shapes, as in 1,224,224,3:1,10",
     [](Command &c, StringRef shapes) { return keep(c.shapes, shapes.str()); }},
    {"output_arrays", Form::Value, "The names of the outputs, with commas",
     [](Command &c, StringRef names) { return keep(c.options.selection.outputs, itemsOf(names)); }},
    {"allow_custom_ops", Form::Boolean, "Write unknown ops as custom ops",
     [](Command &c, StringRef on) {
       return keep(c.options.selection.allowCustomOps, on == "true");
     }},
    {"target_ops", Form::Value, "TFLITE_BUILTINS, TFLITE_BUILTINS_INT8 or both", operatorSets},
    {"enable_v1_converter", Form::Switch, "Convert only the default signature, unless one is named",
     [](Command &c, StringRef on) { return keep(c.isV1, on == "true"); }},
    {"drop_control_dependency", Form::Switch,
     "Take graphs with control dependencies, as lathe always does", alwaysHolds},

    {"post_training_quantize", Form::Switch, "Store weights as int8", quantizesWeights},
    {"quantize_weights", Form::Switch, "The same", quantizesWeights},
    {"quantize_to_float16", Form::Switch, "With --post_training_quantize, store them as float16",
     [](Command &c, StringRef on) { return keep(c.toFloat16, on == "true"); }},
    {"inference_type", Form::Value, "FLOAT, or INT8 or UINT8 for a model that is all integer",
     [](Command &c, StringRef type) { return takeType(c.type, type); }},
    {"inference_input_type", Form::Value, "The inputs' type, if it is not --inference_type",
     [](Command &c, StringRef type) { return takeType(c.inputType, type); }},
    {"mean_values", Form::Value, "Each integer input's zero point, with commas",
     [](Command &c, StringRef list) { return takeNumbers(c.means, list); }},
    {"std_dev_values", Form::Value, "Each integer input's steps per unit, with commas",
     [](Command &c, StringRef list) { return takeNumbers(c.deviations, list); }},
    {"default_ranges_min", Form::Value, "The low end of the ranges that training did not give",
     [](Command &c, StringRef low) { return takeNumbers(c.lows, low); }},
    {"default_ranges_max", Form::Value, "Their high end",
     [](Command &c, StringRef high) { return takeNumbers(c.highs, high); }},

    {"calibration", Form::Value,
     "Sample inputs for an integer model; TensorFlow's has no such flag",
     [](Command &c, StringRef path) { return keep(c.calibration, path.str()); }},
    {"max_error", Form::Value, "The relative error that an output may have; lathe's own too",
     [](Command &c, StringRef error) -> StringRef {
       return error.getAsDouble(c.maxError.emplace()) ? "it takes a number" : "";
     }},
    {"allow_narrowing", Form::Switch,
     "Compute float64 in float32, even if digits are lost; the same",
     [](Command &c, StringRef on) { return keep(c.options.allowNarrowing, on == "true"); }},
    {"reorder_across_fake_quant", Form::Switch,
     "Allow fake quantization to be moved, which lathe never needs to", alwaysHolds},
    {"change_concat_input_ranges", Form::Boolean,
     "Either way, the inputs of a concatenation are brought to its range", alwaysHolds},
    {"experimental_new_quantizer", Form::Boolean, "Either way, lathe's one quantizer runs",
     alwaysHolds},

    {"output_format", Form::Value, "",
     [](Command &, StringRef name) -> StringRef {
       if (name.upper() == "GRAPHVIZ_DOT")
         return kNoGraphviz;
       return name.upper() == "TFLITE" ? "" : "it takes TFLITE";
     }},
    {"dump_graphviz_dir", Form::Value, "", [](Command &, StringRef) { return kNoGraphviz; }},
    {"dump_graphviz_video", Form::Switch, "",
     [](Command &, StringRef on) { return on == "true" ? kNoGraphviz : ""; }},
    {"conversion_summary_dir", Form::Value, "",
     [](Command &, StringRef) -> StringRef {
       return "lathe writes no such logs; `lathe convert --report FILE` describes the result";
     }},
    {"custom_opdefs", Form::Value, "",
     [](Command &, StringRef) -> StringRef {
       return "lathe reads no op definitions; --allow_custom_ops works from the graph alone";
     }},
    {"experimental_select_user_tf_ops", Form::Value, "",
     [](Command &, StringRef) -> StringRef {
       return "lathe writes no Flex ops; --allow_custom_ops writes unknown ops as custom ops";
     }},
    {"experimental_new_converter", Form::Boolean, "",
     [](Command &, StringRef on) -> StringRef {
       return on == "true" ? "" : "lathe has one converter, and it is not TOCO";
     }},
};

/// Flags as TOCO or `lathe convert` spells them, and as they are spelled here.
constexpr std::pair<StringRef, StringRef> kRenamed[] = {
    {"max-error", "max_error"},       {"allow-narrowing", "allow_narrowing"},
    {"input_file", "graph_def_file"}, {"savedmodel_directory", "saved_model_dir"},
    {"std_value", "std_dev_values"},  {"std_values", "std_dev_values"},
    {"batch_size", "input_shapes"},
};

const Flag *exactFlag(StringRef name) {
  const Flag *found = llvm::find_if(kFlags, [&](const Flag &flag) { return flag.name == name; });
  return found == std::end(kFlags) ? nullptr : found;
}

/// As in argparse, the start of a name will do if no other has it.
const Flag &findFlag(StringRef name) {
  if (const Flag *flag = exactFlag(name))
    return *flag;
  for (auto [old, current] : kRenamed)
    require(name != old, "use --{0} in place of --{1}", current, old);
  std::vector<std::string> matches;
  for (const Flag &flag : kFlags)
    if (flag.name.starts_with(name))
      matches.push_back(flag.name.str());
  require(!matches.empty(), "there is no flag {0}\nnote: --help lists them",
          quoted("--" + name.str()));
  require(matches.size() == 1, "{0} could be any of {1}", quoted("--" + name.str()),
          quotedList(matches));
  return *exactFlag(matches[0]);
}

/// Takes one flag and its value from the front of `words`.
std::pair<const Flag *, std::string> takeFlag(ArrayRef<StringRef> &words) {
  StringRef word = words.consume_front();
  require(word.starts_with("--"), "{0} is not a flag, and follows none that takes a value",
          quoted(word));
  auto [name, value] = word.drop_front(2).split('=');
  bool hasValue = word.contains('=');
  if (const Flag *negated = name.starts_with("no") ? exactFlag(name.drop_front(2)) : nullptr;
      negated && negated->form != Form::Value && !hasValue)
    return {negated, "false"};

  const Flag &flag = findFlag(name);
  if (!hasValue && flag.form != Form::Switch && !words.empty() && !words[0].starts_with("--")) {
    value = words.consume_front();
    hasValue = true;
  }
  if (flag.form == Form::Value) {
    require(hasValue, "--{0} needs a value", flag.name);
    return {&flag, value.str()};
  }
  std::string truth = hasValue ? value.lower() : "true";
  require(truth == "true" || truth == "false", "--{0} takes true or false, and not {1}", flag.name,
          quoted(value));
  return {&flag, truth};
}

std::vector<InputChoice> chooseInputs(const Command &command) {
  std::vector<InputChoice> inputs;
  for (const std::string &name : command.inputs)
    inputs.push_back({name});
  if (command.shapes.value_or("").empty())
    return inputs;
  SmallVector<StringRef> shapes;
  StringRef(*command.shapes).split(shapes, ':');
  require(shapes.size() == inputs.size(),
          "--input_shapes has {0} shapes, and --input_arrays {1} names", shapes.size(),
          inputs.size());
  for (auto [input, shape] : llvm::zip(inputs, shapes))
    input.shape = parseShape(shape);
  return inputs;
}

ConvertOptions parse(ArrayRef<StringRef> words, const Caller &caller,
                     std::vector<std::string> &notes) {
  // The last value of a flag is the one that counts.
  std::map<const Flag *, std::string> given;
  while (!words.empty()) {
    auto [flag, value] = takeFlag(words);
    given[flag] = value;
  }
  Command command;
  command.readsKeras = caller.exportModel != nullptr;
  std::vector<std::string> refusals;
  for (const auto &[flag, value] : given)
    if (StringRef reason = flag->apply(command, value); !reason.empty())
      refusals.push_back(format("--{0} is refused: {1}", flag->name, reason));
  require(refusals.empty(), "{0}", llvm::join(refusals, "\nerror: "));

  ConvertOptions options = command.options;
  Selection &selection = options.selection;
  selection.inputs = chooseInputs(command);
  require(!options.output.empty(), "--output_file is required");
  std::array models = {command.savedModel, command.graphDef, command.kerasFile};
  require(llvm::count(models, "") == 2,
          "give one of --saved_model_dir, --graph_def_file and --keras_model_file");
  if (!command.graphDef.empty()) {
    require(!selection.inputs.empty() && !selection.outputs.empty(),
            "--graph_def_file needs --input_arrays and --output_arrays");
    require(selection.tags.empty() && selection.signatures.empty(),
            "--graph_def_file takes no tags or signature keys");
  }
  options.to = "tflite";
  options.tensorFlowOrder = true;
  options.allSignatures = !command.isV1 && selection.inputs.empty() && selection.outputs.empty();
  options.quantization = command.choose(notes);
  options.quantization.maxError = command.maxError;
  options.model = llvm::join(models, "");
  return options;
}

void printHelp(llvm::raw_ostream &out) {
  out << "Converts a TensorFlow model to TFLite, with the flags of tflite_convert.\n\n";
  for (const Flag &flag : kFlags)
    if (!flag.help.empty())
      out << format("  --{0,-27} {1}\n", flag.name, flag.help);
  out << "\nThese are refused, with a reason, unless they have their default value:\n";
  for (const Flag &flag : kFlags)
    if (flag.help.empty())
      out << format("  --{0}\n", flag.name);
}

} // namespace

void runTfliteConvert(ArrayRef<StringRef> words, const Caller &caller) {
  if (llvm::is_contained(words, "--help") || llvm::is_contained(words, "-h")) {
    printHelp(llvm::outs());
    return;
  }
  std::vector<std::string> notes;
  caller.convert(parse(words, caller, notes));
  for (const std::string &note : notes)
    llvm::outs() << format("  note: {0}\n", note);
}

std::vector<std::string> tfliteConvertFlags() {
  std::vector<std::string> names;
  for (const Flag &flag : kFlags)
    if (!flag.help.empty())
      names.push_back("--" + flag.name.str());
  return names;
}

} // namespace lathe
