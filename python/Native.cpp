// The module tensorlathe._native: the library, and the command, within Python's process.
#include "CommandLine.h"
#include "OptionTable.h"
#include "lathe/Lathe.h"
#include "support/Refusal.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace lathe {
namespace {

/// A path, or else what `str` gives, in the file system's encoding.
std::string encoded(nb::handle value) {
  bool isPath = nb::isinstance<nb::bytes>(value) || nb::hasattr(value, "__fspath__");
  PyObject *bytes = nullptr;
  if (!PyUnicode_FSConverter((isPath ? nb::borrow(value) : nb::str(value)).ptr(), &bytes))
    throw nb::python_error();
  return nb::steal<nb::bytes>(bytes).c_str();
}

/// A model's names need not be UTF-8.
nb::object decoded(const std::string &text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

nb::object decodedPath(const std::string &path) {
  return nb::module_::import_("os").attr("fsdecode")(nb::bytes(path.data(), path.size()));
}

nb::tuple decodedAll(ArrayRef<std::string> texts) {
  nb::list all;
  for (const std::string &text : texts)
    all.append(decoded(text));
  return nb::tuple(all);
}

// In Python, an array is its name, NumPy's name for its type, its shape and its row-major bytes.
std::vector<Array> toArrays(nb::handle packed) {
  using Packed = std::tuple<std::string, std::string, std::vector<int64_t>, nb::bytes>;
  std::vector<Array> arrays;
  for (const auto &[name, dtype, shape, bytes] : nb::cast<std::vector<Packed>>(packed)) {
    auto *start = static_cast<const std::byte *>(bytes.data());
    arrays.push_back({name, dtype, shape, {start, start + bytes.size()}});
  }
  return arrays;
}

nb::list fromArrays(ArrayRef<Array> arrays) {
  nb::list packed;
  for (const auto &[name, dtype, shape, bytes] : arrays)
    packed.append(
        nb::make_tuple(decoded(name), dtype, shape, nb::bytearray(bytes.data(), bytes.size())));
  return packed;
}

void give(const Take<> &take, nb::handle value) {
  if (nb::bool_(value))
    take();
}

void give(const Take<double> &take, nb::handle value) {
  take(static_cast<double>(nb::float_(value)));
}
void give(const Take<std::string> &take, nb::handle value) { take(encoded(value)); }
void requirePair(nb::handle pair, const char *example) {
  if (nb::isinstance<nb::str>(pair))
    throw UsageError(std::string("a mapping is needed, as in ") + example);
}

void give(const Take<StateEdge> &take, nb::handle pair) {
  requirePair(pair, "state={'h': 'next_h'}");
  take({encoded(pair[0]), encoded(pair[1])});
}

void give(const Take<InputChoice> &take, nb::handle pair) {
  requirePair(pair, "shapes={'x': (1, None)}");
  InputChoice choice{encoded(pair[0])};
  if (nb::object shape = pair[1]; nb::isinstance<nb::str>(shape)) {
    choice.shape = parseShape(encoded(shape));
  } else if (!shape.is_none()) {
    choice.shape.emplace();
    for (nb::handle size : shape) {
      int64_t known = size.is_none() ? -1 : nb::cast<int64_t>(size);
      choice.shape->push_back(known == -1 ? kUnknownSize : known);
    }
  }
  take(std::move(choice));
}

/// `settings` has a list of values for each flag.
void giveAll(ArrayRef<Option> table, const nb::dict &settings) {
  for (const Option &row : table) {
    nb::object values = settings.attr("get")(row.flag, nb::list());
    if (nb::len(values) > 1 && !row.repeats)
      throw UsageError(format("{0} takes one value", row.flag));
    for (nb::handle value : values) {
      try {
        std::visit([&](const auto &take) { give(take, value); }, row.take);
      } catch (const Refusal &) {
        throw;
      } catch (const std::exception &) {
        throw UsageError(format("{0} cannot take {1}", row.flag, encoded(nb::repr(value))));
      }
    }
  }
}

/// Python's side of one call. It is made and destroyed under the GIL.
class Bridge {
public:
  /// Calls Python. An exception there stops the compiler, and is kept.
  auto inPython(auto step) {
    nb::gil_scoped_acquire gil;
    try {
      return step();
    } catch (const nb::python_error &) {
      raised = std::current_exception();
      throw Interrupted();
    }
  }

  bool shouldStop() {
    nb::gil_scoped_acquire gil;
    if (!raised && PyErr_CheckSignals() != 0)
      raised = std::make_exception_ptr(nb::python_error());
    return raised != nullptr;
  }

  /// Calls the compiler without the GIL, and raises what Python has raised meanwhile.
  auto outsidePython(auto step) {
    try {
      auto result = (nb::gil_scoped_release(), step());
      if (!raised)
        return result;
    } catch (const std::exception &) {
      if (!raised)
        throw;
    }
    std::rethrow_exception(raised);
  }

  template <typename Options> Options options(nb::handle source, const nb::dict &settings) {
    Options options;
    giveAll(optionTable(options), settings);
    auto originOf = [](nb::handle one) {
      nb::object original = one.attr("original");
      return original.is_none() ? std::string() : encoded(original);
    };
    options.model = encoded(source.attr("path"));
    options.origin = originOf(source);
    for (auto [key, part] : nb::cast<nb::dict>(source.attr("parts")))
      options.models.push_back({encoded(key), encoded(part.attr("path")), originOf(part),
                                !nb::cast<nb::frozenset>(part.attr("tensors")).empty()});
    options.shouldStop = [this] { return shouldStop(); };
    return options;
  }

  void follow(nb::handle progress, std::string_view task, int64_t done, int64_t total) {
    nb::gil_scoped_acquire gil;
    try {
      if (!raised)
        progress(task, done, total);
    } catch (const nb::python_error &) {
      raised = std::current_exception();
    }
  }

  std::optional<quant::Sample> nextSample(nb::handle samples) {
    return inPython([&] {
      nb::object next = nb::builtins()["next"](samples, nb::none());
      return next.is_none() ? std::nullopt
                            : std::optional(quant::Sample{encoded(next[0]), toArrays(next[1])});
    });
  }

  RuntimeCall load(nb::handle runtime, const std::string &path, const std::string &signature) {
    return keep([&] { return runtime(decodedPath(path), decoded(signature)); });
  }

  std::optional<FoundRuntime> findRuntime(nb::handle runtimes, const StagedModel &model) {
    return inPython([&]() -> std::optional<FoundRuntime> {
      nb::list files;
      for (const auto &[path, staged] : model.files)
        files.append(nb::make_tuple(decodedPath(path), decodedPath(staged)));
      found = runtimes(model.format, model.device, decoded(model.report), files);
      if (found.is_none())
        return std::nullopt;
      return FoundRuntime{encoded(found[0]), [this](const std::string &signature) {
                            return keep([&] { return found[1](decoded(signature)); });
                          }};
    });
  }

private:
  RuntimeCall keep(function_ref<nb::object()> loadSignature) {
    inPython([&] { loaded = loadSignature(); });
    return [this](const std::vector<Array> &inputs) {
      return inPython([&] { return toArrays(loaded(fromArrays(inputs))); });
    };
  }

  std::exception_ptr raised;
  /// The runtime and the signature that are being verified.
  nb::object found, loaded;
};

nb::tuple convertModel(nb::handle source, nb::handle output, const nb::dict &settings,
                       nb::handle samples, nb::handle inputs, nb::handle runtime,
                       nb::handle runtimes, nb::handle progress) {
  Bridge bridge;
  auto options = bridge.options<ConvertOptions>(source, settings);
  options.output = encoded(output);
  if (!samples.is_none())
    options.quantization.nextSample = std::bind_front(&Bridge::nextSample, &bridge, samples);
  if (!inputs.is_none())
    options.verify.value().inputs = toArrays(inputs);
  if (!runtime.is_none())
    options.verify.value().runtime = std::bind_front(&Bridge::load, &bridge, runtime);
  if (options.verify)
    options.verify->findRuntime = std::bind_front(&Bridge::findRuntime, &bridge, runtimes);
  if (!progress.is_none())
    options.onProgress = std::bind_front(&Bridge::follow, &bridge, progress);
  Report report = bridge.outsidePython([&] { return convert(options); });
  return nb::make_tuple(decoded(toText(report)), decoded(toJson(report)), decodedAll(report.notes),
                        decodedAll(report.warnings));
}

nb::list runModel(nb::handle source, const nb::dict &settings, nb::handle inputs) {
  Bridge bridge;
  auto options = bridge.options<RunOptions>(source, settings);
  if (!inputs.is_none())
    options.inputs = toArrays(inputs);
  return fromArrays(bridge.outsidePython([&] { return run(options); }).outputs);
}

nb::object inspectModel(nb::handle source, const nb::dict &settings) {
  Bridge bridge;
  auto options = bridge.options<ModelOptions>(source, settings);
  return decoded(toJson(bridge.outsidePython([&] { return inspect(options); })));
}

int runCommand(const std::vector<nb::handle> &words, nb::handle exportModel, nb::handle runtimes) {
  auto owned = llvm::map_to_vector(words, encoded);
  auto argv = llvm::map_to_vector(owned, [](std::string &word) { return word.data(); });
  Bridge bridge;
  auto exported = [&](const std::string &path) {
    return bridge.inPython([&] { return encoded(exportModel(decodedPath(path))); });
  };
  Caller caller{exported, [&] { return bridge.shouldStop(); },
                std::bind_front(&Bridge::findRuntime, &bridge, runtimes)};
  return bridge.outsidePython([&] { return runCommandLine(argv, caller); });
}

std::vector<std::string> flagsOfConvert() {
  ConvertOptions options;
  std::vector<std::string> flags;
  for (const Option &row : optionTable(options))
    flags.push_back(row.flag);
  return flags;
}

/// For the exception that is being handled.
[[noreturn]] void raiseAsRefusal(const std::exception &error) {
  auto *unsupported = dynamic_cast<const UnsupportedOps *>(&error);
  bool isUsage = dynamic_cast<const UsageError *>(&error);
  nb::module_ errors = nb::module_::import_("tensorlathe._errors");
  nb::object kind = errors.attr(unsupported ? "UnsupportedOps"
                                : isUsage   ? "UsageError"
                                            : "Refusal");
  nb::object refusal = kind(decoded(currentErrorText()));
  if (unsupported) {
    nb::list ops;
    for (const UnsupportedOp &op : unsupported->ops)
      ops.append(
          errors.attr("UnsupportedOp")(*decodedAll({op.kind, op.name, op.types, op.reason})));
    refusal.attr("ops") = nb::tuple(ops);
    refusal.attr("notes") = decodedAll(unsupported->notes);
  }
  PyErr_SetObject(kind.ptr(), refusal.ptr());
  throw nb::python_error();
}

/// A translator that is registered with nanobind would also get the exceptions of other modules.
template <typename Result, typename... Args> auto refusing(Result (*function)(Args...)) {
  return [function](Args... args) {
    try {
      return function(args...);
    } catch (const nb::python_error &) {
      throw;
    } catch (const std::exception &error) {
      raiseAsRefusal(error);
    }
  };
}

} // namespace
} // namespace lathe

NB_MODULE(_native, module) {
  using namespace lathe;
  using namespace nb::literals;
  module.def("convert", refusing(convertModel), "source"_a, "output"_a, "settings"_a,
             "samples"_a.none(), "inputs"_a.none(), "runtime"_a.none(), "runtimes"_a,
             "progress"_a.none());
  module.def("run", refusing(runModel), "source"_a, "settings"_a, "inputs"_a.none());
  module.def("inspect", refusing(inspectModel));
  module.def("main", refusing(runCommand));
  module.def("flags", flagsOfConvert);
}
