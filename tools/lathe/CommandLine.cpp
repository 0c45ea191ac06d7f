#include "CommandLine.h"

#include "Completion.h"
#include "Mistakes.h"
#include "compat/Mlir2Ncnn.h"
#include "compat/TfliteConvert.h"
#include "driver/Convert.h"
#include "support/InputFiles.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cmath>
#include <sstream>

namespace lathe {

namespace {

constexpr const char *kExamples = R"(Examples:
  lathe convert saved_model/ -o model.tflite --verify
  lathe convert frozen.pb --input image=1x224x224x3 --output scores -o model.tflite
  lathe convert exported.mlir -o model.tflite --report report.json
  lathe run model.tflite --inputs in.npz -o out.npz
  lathe inspect saved_model/

The exit status is 0 on success, 1 for a model that is refused, and 2 for a wrong command line.)";

/// An option that may be given several times, with one value each time.
template <typename T, typename Parse>
void addList(CLI::App &command, const std::string &name, const std::string &value,
             const std::string &help, std::vector<T> &list, Parse parse) {
  auto take = [&list, parse](const std::vector<std::string> &words) {
    llvm::transform(words, std::back_inserter(list), parse);
  };
  command.add_option_function<std::vector<std::string>>(name, take, help)
      ->type_name(value)
      ->allow_extra_args(false);
}

CLI::App &addCommand(CLI::App &app, const std::string &name, const std::string &help,
                     ModelOptions &options) {
  CLI::App &command = *app.add_subcommand(name, help);
  Selection &selection = options.selection;
  command.add_option("MODEL", options.model, "A SavedModel, GraphDef, TFLite, MLIR or HLO file")
      ->required();
  addList(command, "--input", "NAME[=1x?x3]", "Fix an input's shape, or cut the graph at a tensor",
          selection.inputs, parseInput);
  addList(command, "--output", "NAME", "End the graph at a tensor", selection.outputs,
          std::identity());
  addList(command, "--signature", "KEY", "Choose a signature", selection.signatures,
          std::identity());
  addList(command, "--tag", "TAG", "Choose a SavedModel's graph by its tags", selection.tags,
          std::identity());
  addList(command, "--constant", "NAME=1,2,3", "Give an input its value at compile time",
          options.constants, std::identity());
  addList(command, "--state", "IN=OUT", "Feed an output back to an input at each call",
          selection.state, parseStateEdge);
  command.add_flag("--allow-custom-ops", selection.allowCustomOps,
                   "Keep unknown ops as custom ops");
  CLI::Option *mesh =
      command.add_option("--mesh", options.mesh, "Partition over devices")->type_name("x=2,y=4");
  command
      .add_option("--shard", options.shards, "Lay a tensor out on the mesh, or search with 'auto'")
      ->type_name("NAME=x,_")
      ->allow_extra_args(false)
      ->needs(mesh);
  command
      .add_option_function<uint64_t>(
          "--memory",
          [&](uint64_t bytes) { options.memory = std::min<uint64_t>(bytes, INT64_MAX); },
          "What a device may hold, as in 512MB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("BYTES")
      ->needs(mesh);
  command.add_option("--weights", options.weights, "Store divided weights in a folder")
      ->type_name("DIR")
      ->needs(mesh);
  return command;
}

/// An option whose value is one of the names in `choices`.
template <typename Field, typename Choices>
void addChoice(CLI::App &command, const std::string &name, const std::string &help, Field &field,
               const Choices &choices) {
  std::vector<std::string> names;
  for (const auto &choice : choices)
    names.push_back(choice.first.str());
  auto take = [&field, &choices](const std::string &word) {
    field = llvm::find_if(choices, [&](const auto &row) { return row.first == word; })->second;
  };
  command.add_option_function<std::string>(name, take, help)->check(CLI::IsMember(names));
}

void addQuantization(CLI::App &command, quant::Options &options) {
  static constexpr std::pair<StringRef, quant::Io> kPorts[] = {{"float", quant::Io::Float},
                                                               {"int8", quant::Io::Int8},
                                                               {"uint8", quant::Io::Uint8},
                                                               {"int16", quant::Io::Int16}};
  addChoice(command, "--quantize", "Store and compute in smaller types", options.mode,
            quant::kModes);
  command
      .add_option("--calibration", options.calibration, "Sample inputs: a .npz file or a folder")
      ->type_name("PATH");
  addChoice(command, "--io", "Make inputs and outputs integers too", options.io, kPorts);
  addChoice(command, "--input-io", "The type of the inputs alone", options.inputIo, kPorts);
  addChoice(command, "--output-io", "The type of the outputs alone", options.outputIo, kPorts);
  static constexpr std::pair<StringRef, quant::PerTensor> kLayers[] = {
      {"dense", quant::PerTensor::Dense}, {"all", quant::PerTensor::All}};
  addChoice(command, "--per-tensor", "Give these layers one scale for all their channels",
            options.perTensor, kLayers);
  command.add_flag("--int8-if-trained", options.followsTraining,
                   "Take int8 in place of dynamic if training has given the ranges");
  command.add_flag("--all-integer", options.isAllInteger, "Refuse an op that would stay in float");
  command.add_option_function<double>(
      "--max-error", [&](double error) { options.maxError = error; },
      "The relative error that an output may have; ops stay in float to meet it");
}

void addConvert(CLI::App &app, ConvertOptions &options, VerifyOptions &checks,
                const Caller &caller) {
  CLI::App &command = addCommand(app, "convert", "Write a model in another format", options);
  command
      .add_option("-o", options.output, "The output: .tflite, .param, .mlir, .mlirbc or .hlo.pb")
      ->required();
  command.add_option("--to", options.to, "The format; by default, the suffix's")
      ->type_name("{tflite,ncnn,stablehlo,hlo,mlir}");
  command.add_option("--report", options.report,
                     "Describe the result in a JSON file, or chart quantization in a .html page");
  addQuantization(command, options.quantization);
  command.add_flag_callback(
      "--no-optimize", [&] { options.optimize = false; }, "Skip the optimizer");
  command.add_flag("--allow-narrowing", options.allowNarrowing,
                   "Compute in float32 where the target lacks a type, even if digits are lost");
  command.add_flag("--all-signatures", options.allSignatures, "Convert every signature");
  command.add_flag("--tensorflow-order", options.tensorFlowOrder,
                   "Order signatures, inputs and outputs as TensorFlow's converter does");
  command.add_option("--passes", options.passes, "Run these passes too, as in 'cse,canonicalize'");
  command
      .add_option_function<std::string>(
          "--random", [&](const std::string &how) { options.customRandom = how == "custom"; },
          "How TFLite's random ops are written")
      ->check(CLI::IsMember({"builtin", "custom"}));
  CLI::Option *verify =
      command.add_flag("--verify")->description("Run the result against the original");
  command.add_option("--inputs", checks.inputs, "A .npz file to verify with")->needs(verify);
  command.add_option("--tolerance", checks.tolerance, "The error that --verify allows")
      ->needs(verify)
      ->check(CLI::NonNegativeNumber);
  command.callback([&, verify] {
    if (std::isnan(checks.tolerance))
      throw UsageError("--tolerance takes a number");
    if (verify->as<bool>())
      options.verify = checks;
    options.quantization.nextSample = caller.nextSample;
    options.model = caller.readable(options.model);
    caller.out << convert(options);
  });
}

void addRun(CLI::App &app, RunOptions &options, const Caller &caller) {
  CLI::App &command = addCommand(app, "run", "Run a model in the interpreter", options);
  command.add_option("--inputs", options.inputs, "A .npz file with an array for each input");
  command.add_option("-o", options.output, "The .npz file for the outputs")->required();
  command.callback([&] {
    options.model = caller.readable(options.model);
    caller.out << run(options);
  });
}

void addInspect(CLI::App &app, ModelOptions &options, bool &asJson, const Caller &caller) {
  CLI::App &command =
      addCommand(app, "inspect", "Describe a model, and say which targets take it", options);
  command.add_flag("--json", asJson, "Print JSON");
  command.callback([&] {
    std::string given = std::exchange(options.model, caller.readable(options.model));
    std::string text = inspect(options, asJson);
    // An exported model goes by the name that it was given.
    StringRef rest = text;
    if (rest.consume_front(printable(options.model) + ": "))
      caller.out << printable(given) << ": ";
    caller.out << rest;
  });
}

void addCompletion(CLI::App &app, llvm::raw_ostream &out) {
  app.add_subcommand("completion", "Print the lines that make a shell complete this command")
      ->add_option_function<std::string>(
          "SHELL", [&](const std::string &shell) { out << completionScript(shell); })
      ->check(CLI::IsMember({"bash", "zsh"}))
      ->required();
}

/// The shell passes words of the line as arguments too, so these must not be parsed.
void complete(CLI::App &app, llvm::raw_ostream &out) {
  for (const std::string &flag : tfliteConvertFlags())
    app.get_subcommand("tflite_convert")->add_flag(flag);
  std::string line = llvm::sys::Process::GetEnv("COMP_LINE").value_or("");
  size_t cursor = line.size();
  llvm::to_integer(llvm::sys::Process::GetEnv("COMP_POINT").value_or(""), cursor);
  out << completions(app, StringRef(line).take_front(cursor));
}

int runCommand(int argc, char **argv, const Caller &caller) {
  // These have parsers of their own.
  constexpr std::pair<StringRef, void (*)(ArrayRef<StringRef>, const Caller &)> kDropIns[] = {
      {"tflite_convert", runTfliteConvert}, {"mlir2ncnn", runMlir2Ncnn}};
  StringRef program = llvm::sys::path::filename(argv[0]), first = argc > 1 ? argv[1] : "";
  for (auto [name, run] : kDropIns)
    if (program == name || first == name) {
      run(SmallVector<StringRef>(argv + (program == name ? 1 : 2), argv + argc), caller);
      return 0;
    }
  if (first == "opt")
    return optMain(argc - 1, argv + 1);

  CLI::App app("Tensorlathe compiles TensorFlow, JAX and TFLite models for LiteRT, ncnn and XLA.",
               "lathe");
  app.set_version_flag("--version", "lathe " LATHE_VERSION);
  app.footer(kExamples);
  app.require_subcommand(0, 1);

  ConvertOptions conversion;
  VerifyOptions checks;
  RunOptions running;
  ModelOptions inspected;
  bool asJson = false;
  llvm::raw_ostream &out = caller.out;
  addConvert(app, conversion, checks, caller);
  addRun(app, running, caller);
  addInspect(app, inspected, asJson, caller);
  app.add_subcommand("ops", "List the ops that are read")
      ->callback([&] { out << listOps(asJson); })
      ->add_flag("--json", asJson, "Print JSON");
  app.add_subcommand("opt", "Run passes over MLIR text, with mlir-opt's flags");
  app.add_subcommand("tflite_convert", "Convert with the flags of TensorFlow's tflite_convert");
  app.add_subcommand("mlir2ncnn", "Convert with the arguments of ncnn's mlir2ncnn");
  addCompletion(app, out);
  if (first == "complete") {
    complete(app, out);
    return 0;
  }
  if (argc > 1)
    requireCommand(app, first);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &done) {
    std::ostringstream help;
    app.exit(done, help);
    out << help.str();
    return 0;
  } catch (const CLI::ParseError &error) {
    explain(app, error);
  }
  if (app.get_subcommands().empty())
    throw UsageError("no command is given\nnote: lathe --help lists them");
  return 0;
}

/// A reader that has left, as `head` does, needs no message.
int flushStandardOutput(int status) {
  llvm::outs().flush();
  std::error_code error = llvm::outs().error();
  llvm::outs().clear_error();
  LATHE_REQUIRE(!error || error == std::errc::broken_pipe,
                "cannot write to the standard output: {0}", error.message());
  return error ? 1 : status;
}

} // namespace

int runCommandLine(MutableArrayRef<char *> words, const Caller &caller) {
  // Libraries quote a model's text in their messages as it is.
  auto fail = [&](int status, const llvm::Twine &message) {
    std::string text = ("error: " + message).str();
    for (StringRef line : llvm::split(text, '\n'))
      caller.errors << printable(line) << '\n';
    return status;
  };
  try {
    InputFiles inputFiles;
    int status = runCommand(words.size(), words.data(), caller);
    return &caller.out == &llvm::outs() ? flushStandardOutput(status) : status;
  } catch (const UsageError &error) {
    return fail(2, error.what());
  } catch (const Refusal &refusal) {
    return fail(1, refusal.what());
  } catch (const std::bad_alloc &) {
    return fail(1, kNoMemory);
  } catch (const std::exception &fault) {
    return fail(1, llvm::Twine("internal error: ") + fault.what());
  }
}

} // namespace lathe
