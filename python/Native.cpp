// The module tensorlathe._native: the library, and the command, within Python's process.
#include "Object.h"

#include "CommandLine.h"
#include "OptionTable.h"
#include "lathe/Lathe.h"
#include "support/Refusal.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <span>

namespace lathe::python {
namespace {

/// A path, or else what `str` gives, in the file system's encoding.
std::string encoded(const Object &value) {
  bool isPath = PyBytes_Check(value.get()) || PyObject_HasAttrString(value.get(), "__fspath__");
  PyObject *bytes = nullptr;
  PyUnicode_FSConverter((isPath ? value : Object::taken(PyObject_Str(value.get()))).get(), &bytes);
  return std::string(Object::taken(bytes).bytes());
}

Object decodedPath(const std::string &path) {
  return Object::taken(PyUnicode_DecodeFSDefaultAndSize(path.data(), std::ssize(path)));
}

// In Python, an array is its name, NumPy's name for its type, its shape and its row-major bytes.
std::vector<Array> toArrays(const Object &packed) {
  auto textOf = [](const Object &text) { return std::string(text.attr("encode")().bytes()); };
  std::vector<Array> arrays;
  for (const Object &one : packed.items()) {
    auto shape = llvm::map_to_vector(one[2].items(), std::mem_fn(&Object::toInteger));
    Object content = one[3];
    auto bytes = std::as_bytes(std::span(content.bytes()));
    arrays.push_back({textOf(one[0]),
                      textOf(one[1]),
                      {shape.begin(), shape.end()},
                      {bytes.begin(), bytes.end()}});
  }
  return arrays;
}

Object fromArrays(ArrayRef<Array> arrays) {
  std::vector<Object> packed;
  for (const auto &[name, dtype, shape, bytes] : arrays) {
    auto *start = reinterpret_cast<const char *>(bytes.data());
    Object content = Object::taken(PyByteArray_FromStringAndSize(start, std::ssize(bytes)));
    packed.push_back(Object::tuple(name, dtype, shape, content));
  }
  return packed;
}

void give(const Take<> &take, const Object &value) {
  if (value.isTrue())
    take();
}

void give(const Take<double> &take, const Object &value) { take(value.toFloat()); }
void give(const Take<std::string> &take, const Object &value) { take(encoded(value)); }
void requirePair(const Object &pair, const char *example) {
  if (pair.isText())
    throw UsageError(std::string("a mapping is needed, as in ") + example);
}

void give(const Take<StateEdge> &take, const Object &pair) {
  requirePair(pair, "state={'h': 'next_h'}");
  take({encoded(pair[0]), encoded(pair[1])});
}

void give(const Take<InputChoice> &take, const Object &pair) {
  requirePair(pair, "shapes={'x': (1, None)}");
  InputChoice choice{encoded(pair[0])};
  if (Object shape = pair[1]; shape.isText()) {
    choice.shape = parseShape(encoded(shape));
  } else if (!shape.isNone()) {
    choice.shape.emplace();
    for (const Object &size : shape.items()) {
      int64_t known = size.isNone() ? -1 : size.toInteger();
      choice.shape->push_back(known == -1 ? kUnknownSize : known);
    }
  }
  take(std::move(choice));
}

/// `settings` has a list of values for each flag.
void giveAll(ArrayRef<Option> table, const Object &settings) {
  for (const Option &row : table) {
    std::vector<Object> values = settings.attr("get")(row.flag, Object::tuple()).items();
    if (values.size() > 1 && !row.repeats)
      throw UsageError(format("{0} takes one value", row.flag));
    for (const Object &value : values) {
      try {
        std::visit([&](const auto &take) { give(take, value); }, row.take);
      } catch (const Refusal &) {
        throw;
      } catch (const std::exception &) {
        throw UsageError(format("{0} cannot take {1}", row.flag,
                                encoded(Object::taken(PyObject_Repr(value.get())))));
      }
    }
  }
}

/// The file that a Source was exported from, if any.
std::string originOf(const Object &source) {
  Object original = source.attr("original");
  return original.isNone() ? std::string() : encoded(original);
}

/// Python's side of one call. It is made and destroyed under the GIL. The compiler copies its
/// callbacks without the GIL, so they may refer to an Object, but not hold one.
class Bridge {
public:
  /// Calls Python. An exception there stops the compiler, and is kept.
  auto inPython(auto step) {
    WithGil gil;
    try {
      return step();
    } catch (const Raised &) {
      raised = std::current_exception();
      throw Interrupted();
    }
  }

  bool shouldStop() {
    WithGil gil;
    if (!raised && PyErr_CheckSignals() != 0)
      raised = std::make_exception_ptr(Raised());
    return raised != nullptr;
  }

  /// Calls the compiler without the GIL, and raises what Python has raised meanwhile.
  auto outsidePython(auto step) {
    try {
      auto result = (WithoutGil(), step());
      if (!raised)
        return result;
    } catch (const std::exception &) {
      if (!raised)
        throw;
    }
    std::rethrow_exception(raised);
  }

  template <typename Options> Options options(const Object &source, const Object &settings) {
    Options options;
    giveAll(optionTable(options), settings);
    options.model = encoded(source.attr("path"));
    options.origin = originOf(source);
    for (const Object &entry : source.attr("parts").attr("items")().items()) {
      Object part = entry[1];
      options.models.push_back({encoded(entry[0]), encoded(part.attr("path")), originOf(part),
                                part.attr("tensors").isTrue()});
    }
    options.shouldStop = [this] { return shouldStop(); };
    return options;
  }

  void follow(const Object &progress, std::string_view task, int64_t done, int64_t total) {
    WithGil gil;
    try {
      if (!raised)
        progress(task, done, total);
    } catch (const Raised &) {
      raised = std::current_exception();
    }
  }

  std::optional<quant::Sample> nextSample(const Object &samples) {
    return inPython([&] {
      Object next = Object::imported("builtins").attr("next")(samples, Object());
      return next.isNone() ? std::nullopt
                           : std::optional(quant::Sample{encoded(next[0]), toArrays(next[1])});
    });
  }

  RuntimeCall load(const Object &runtime, const std::string &path, const std::string &signature) {
    return keep([&] { return runtime(decodedPath(path), signature); });
  }

  std::optional<FoundRuntime> findRuntime(const Object &runtimes, const StagedModel &model) {
    return inPython([&]() -> std::optional<FoundRuntime> {
      std::vector<Object> files;
      for (const auto &[path, staged] : model.files)
        files.push_back(Object::tuple(decodedPath(path), decodedPath(staged)));
      found = runtimes(model.format, model.device, model.report, files);
      if (found.isNone())
        return std::nullopt;
      return FoundRuntime{encoded(found[0]), [this](const std::string &signature) {
                            return keep([&] { return found[1](signature); });
                          }};
    });
  }

private:
  RuntimeCall keep(function_ref<Object()> loadSignature) {
    inPython([&] { loaded = loadSignature(); });
    return [this](const std::vector<Array> &inputs) {
      return inPython([&] { return toArrays(loaded(fromArrays(inputs))); });
    };
  }

  std::exception_ptr raised;
  /// The runtime and the signature that are being verified.
  Object found, loaded;
};

Object convertModel(const Object &source, const Object &output, const Object &settings,
                    const Object &samples, const Object &inputs, const Object &runtime,
                    const Object &runtimes, const Object &progress) {
  Bridge bridge;
  auto options = bridge.options<ConvertOptions>(source, settings);
  options.output = encoded(output);
  if (!samples.isNone())
    options.quantization.nextSample =
        std::bind_front(&Bridge::nextSample, &bridge, std::cref(samples));
  if (!inputs.isNone())
    options.verify.value().inputs = toArrays(inputs);
  if (!runtime.isNone())
    options.verify.value().runtime = std::bind_front(&Bridge::load, &bridge, std::cref(runtime));
  if (options.verify)
    options.verify->findRuntime =
        std::bind_front(&Bridge::findRuntime, &bridge, std::cref(runtimes));
  if (!progress.isNone())
    options.onProgress = std::bind_front(&Bridge::follow, &bridge, std::cref(progress));
  Report report = bridge.outsidePython([&] { return convert(options); });
  return Object::tuple(toText(report), toJson(report), report.notes, report.warnings);
}

Object runModel(const Object &source, const Object &settings, const Object &inputs) {
  Bridge bridge;
  auto options = bridge.options<RunOptions>(source, settings);
  if (!inputs.isNone())
    options.inputs = toArrays(inputs);
  return fromArrays(bridge.outsidePython([&] { return run(options); }).outputs);
}

Object inspectModel(const Object &source, const Object &settings) {
  Bridge bridge;
  auto options = bridge.options<ModelOptions>(source, settings);
  return toJson(bridge.outsidePython([&] { return inspect(options); }));
}

Object compareModels(const Object &first, const Object &second, const Object &settings,
                     const Object &inputs) {
  Bridge bridge;
  auto options = bridge.options<CompareOptions>(first, settings);
  options.other = encoded(second.attr("path"));
  options.otherOrigin = originOf(second);
  if (!inputs.isNone())
    options.inputs = toArrays(inputs);
  Difference difference = bridge.outsidePython([&] { return compare(options); });
  return Object::tuple(toText(difference), toJson(difference));
}

int runCommand(const Object &words, const Object &exportModel, const Object &runtimes) {
  auto owned = llvm::map_to_vector(words.items(), encoded);
  auto argv = llvm::map_to_vector(owned, [](std::string &word) { return word.data(); });
  Bridge bridge;
  auto exported = [&](const std::string &path) {
    return bridge.inPython([&] { return encoded(exportModel(decodedPath(path))); });
  };
  Caller caller{exported, [&] { return bridge.shouldStop(); },
                std::bind_front(&Bridge::findRuntime, &bridge, std::cref(runtimes))};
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
  Object errors = Object::imported("tensorlathe._errors");
  Object kind = errors.attr(unsupported ? "UnsupportedOps" : isUsage ? "UsageError" : "Refusal");
  Object refusal = kind(currentErrorText());
  if (unsupported) {
    std::vector<Object> ops;
    for (const UnsupportedOp &op : unsupported->ops)
      ops.push_back(errors.attr("UnsupportedOp")(op.kind, op.name, op.types, op.reason));
    refusal.setAttr("ops", ops);
    refusal.setAttr("notes", unsupported->notes);
  }
  PyErr_SetObject(kind.get(), refusal.get());
  throw Raised();
}

template <typename Result, typename... Parameters>
Object calledWith(Result (*function)(Parameters...), const std::vector<Object> &arguments) {
  return [&]<size_t... place>(std::index_sequence<place...>) {
    return function(arguments.at(place)...);
  }(std::index_sequence_for<Parameters...>());
}

template <auto function> PyObject *entryOf(PyObject *, PyObject *arguments) {
  try {
    try {
      return Py_NewRef(calledWith(function, Object::borrowed(arguments).items()).get());
    } catch (const Raised &) {
      throw;
    } catch (const std::exception &error) {
      raiseAsRefusal(error);
    }
  } catch (const Raised &error) {
    error.raiseAgain();
    return nullptr;
  }
}

PyMethodDef functions[] = {{"convert", entryOf<convertModel>, METH_VARARGS},
                           {"run", entryOf<runModel>, METH_VARARGS},
                           {"inspect", entryOf<inspectModel>, METH_VARARGS},
                           {"compare", entryOf<compareModels>, METH_VARARGS},
                           {"main", entryOf<runCommand>, METH_VARARGS},
                           {"flags", entryOf<flagsOfConvert>, METH_VARARGS},
                           {}};
PyModuleDef module = {PyModuleDef_HEAD_INIT, "_native", nullptr, 0, functions};

} // namespace
} // namespace lathe::python

PyMODINIT_FUNC PyInit__native() { return PyModuleDef_Init(&lathe::python::module); }
