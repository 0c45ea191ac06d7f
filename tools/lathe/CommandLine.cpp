#include "CommandLine.h"

#include "Completion.h"
#include "Mistakes.h"
#include "OptionTable.h"
#include "compat/Mlir2Ncnn.h"
#include "compat/TfliteConvert.h"
#include "driver/Tools.h"
#include "lathe/Lathe.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <CLI/CLI.hpp>
#include <sstream>

namespace lathe {

namespace {

constexpr const char *kExamples = R"(Examples:
  lathe convert saved_model/ -o model.tflite --verify
  lathe convert frozen.pb --input image=1x224x224x3 --output scores -o model.tflite
  lathe convert exported.mlir -o model.tflite --report report.html
  lathe run model.tflite --inputs in.npz -o out.npz
  lathe run model.onnx --inputs photos/ --normalize 0,255 -o out.npz
  lathe inspect saved_model/
  lathe compare model.onnx model.tflite

The exit status is 0 on success, 1 for a model that is refused, 2 for a wrong command line, and 3
for compared models that differ.)";

/// "NAME" or "NAME=SHAPE".
InputChoice parseInput(StringRef text) {
  auto [name, shape] = text.rsplit('=');
  if (name.empty())
    throw UsageError(format("--input takes NAME or NAME=SHAPE, and not {0}", quoted(text)));
  return {name.str(), text.contains('=') ? std::optional(parseShape(shape)) : std::nullopt};
}

/// "IN=OUT".
StateEdge parseStateEdge(StringRef text) {
  auto [input, output] = text.split('=');
  if (input.empty() || output.empty())
    throw UsageError(format("--state takes IN=OUT, and not {0}", quoted(text)));
  return {input.str(), output.str()};
}

void addOption(CLI::App &command, const Option &row, const Take<> &take) {
  command.add_flag_callback(row.flag, take, row.help);
}

void addOption(CLI::App &command, const Option &row, const Take<double> &take) {
  command.add_option_function<double>(row.flag, take, row.help)->type_name(row.value);
}

void addOption(CLI::App &command, const Option &row, const Take<std::string> &take) {
  auto takeEach = [take](const std::vector<std::string> &words) { llvm::for_each(words, take); };
  (row.repeats ? command.add_option_function<std::vector<std::string>>(row.flag, takeEach, row.help)
               : command.add_option_function<std::string>(row.flag, take, row.help))
      ->type_name(row.value)
      ->allow_extra_args(false);
}

void addOption(CLI::App &command, const Option &row, const Take<InputChoice> &take) {
  addOption(command, row, Take<std::string>([take](StringRef word) { take(parseInput(word)); }));
}

void addOption(CLI::App &command, const Option &row, const Take<StateEdge> &take) {
  addOption(command, row,
            Take<std::string>([take](StringRef word) { take(parseStateEdge(word)); }));
}

/// Each of several is "KEY=PATH", or takes its key from its name.
void takeModels(ArrayRef<std::string> words, ModelOptions &options) {
  for (StringRef word : words) {
    auto [key, path] = word.split('=');
    if (!llvm::sys::fs::exists(word) && llvm::sys::fs::exists(path))
      options.models.push_back({key.str(), path.str()});
    else if (words.size() == 1)
      options.model = word;
    else if (llvm::sys::fs::exists(word))
      options.models.push_back({llvm::sys::path::stem(word.rtrim('/')).str(), word.str()});
    else
      throw UsageError(
          format("{0} is no option, and there is no model of that name", quoted(word)));
  }
}

void addOptions(CLI::App &command, ArrayRef<Option> table) {
  for (const Option &row : table)
    std::visit([&](const auto &take) { addOption(command, row, take); }, row.take);
}

/// `output` is the help of -o, if the command has one.
CLI::App &addCommand(CLI::App &app, const std::string &name, const std::string &help, auto &options,
                     const char *output = nullptr) {
  CLI::App &command = *app.add_subcommand(name, help);
  command
      .add_option_function<std::vector<std::string>>(
          "MODEL",
          [&options, &command](const std::vector<std::string> &words) {
            // Else some of them are the values of an unknown option, which is reported next.
            if (command.remaining().empty())
              takeModels(words, options);
          },
          "A SavedModel, or a .pt2, ONNX, TFLite, GraphDef, MLIR or HLO file. Several become "
          "signatures")
      ->required();
  if constexpr (requires { options.output; })
    command.add_option("-o", options.output, output)->required();
  addOptions(command, optionTable(options));
  return command;
}

CLI::App &addCompare(CLI::App &app, CompareOptions &options) {
  CLI::App &command = *app.add_subcommand(
      "compare", "Run two models on the same inputs, and say where they differ");
  command.add_option("A", options.model, "The model that is taken to be right")->required();
  command.add_option("B", options.other, "The other one, of any format")->required();
  addOptions(command, optionTable(options));
  command.footer(
      "A name that starts with A/ or B/, as in --input B/x=1x8, is for that model alone.");
  return command;
}

/// So that a shell's pattern, as in photos/*.jpg, can follow the flags of samples.
void takeSeveralPaths(CLI::App &app) {
  for (CLI::App *command : app.get_subcommands(nullptr))
    for (const char *flag : {"--calibration", "--inputs"})
      if (CLI::Option *option = command->get_option_no_throw(flag))
        option->allow_extra_args();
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

  CLI::App app("Tensorlathe compiles trained models for LiteRT, ncnn, ONNX Runtime and XLA.",
               "lathe");
  app.set_version_flag("--version", "lathe " LATHE_VERSION);
  app.footer(kExamples);
  app.require_subcommand(0, 1);

  ConvertOptions conversion;
  RunOptions running;
  ModelOptions inspected;
  CompareOptions comparing;
  bool asJson = false;
  int status = 0;
  llvm::raw_ostream &out = llvm::outs();
  addCommand(app, "convert", "Write a model in another format", conversion,
             "The output: .tflite, .param, .onnx, .mlir, .mlirbc or .hlo.pb")
      .callback([&] { caller.convert(conversion); });
  addCommand(app, "run", "Run a model in the interpreter", running, "The .npz file for the outputs")
      .callback([&] {
        LATHE_REQUIRE(!running.output.empty(), "cannot write '': it is not a regular file");
        caller.prepare(running);
        out << toText(run(running));
      });
  addCommand(app, "inspect", "Describe a model, and say which targets take it", inspected)
      .callback([&] {
        caller.prepare(inspected);
        Inspection inspection = inspect(inspected);
        out << (asJson ? toJson(inspection) : toText(inspection));
      })
      ->add_flag("--json", asJson, "Print JSON");
  addCompare(app, comparing)
      .callback([&] {
        caller.prepare(comparing);
        Difference difference = compare(comparing);
        out << (asJson ? toJson(difference) : toText(difference));
        status = difference.agrees ? 0 : 3;
      })
      ->add_flag("--json", asJson, "Print JSON");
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
  // A model that comes later would be taken for one of the paths.
  if (argc > 2 && argv[2][0] != '-')
    takeSeveralPaths(app);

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
  return status;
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

std::string currentErrorText() {
  std::string text;
  try {
    throw;
  } catch (const Refusal &refusal) {
    text = refusal.what();
  } catch (const std::bad_alloc &) {
    text = kNoMemory;
  } catch (const std::exception &fault) {
    text = format("internal error: {0}", fault.what());
  }
  // Libraries quote a model's text in their messages as it is.
  SmallVector<StringRef> lines(llvm::split(text, '\n'));
  return llvm::join(llvm::map_range(lines, printable), "\n");
}

int runCommandLine(MutableArrayRef<char *> words, const Caller &caller) {
  try {
    return flushStandardOutput(runCommand(words.size(), words.data(), caller));
  } catch (const Interrupted &) {
    // Whoever has asked for it knows.
    return 1;
  } catch (const std::exception &error) {
    llvm::errs() << "error: " + currentErrorText() + "\n";
    return dynamic_cast<const UsageError *>(&error) ? 2 : 1;
  }
}

} // namespace lathe
