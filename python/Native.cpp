// The module tensorlathe._native: the command line, called within Python's process.
#include "CommandLine.h"
#include "support/Interrupt.h"
#include "support/Refusal.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/Signals.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <pthread.h>

namespace nb = nanobind;

namespace lathe {
namespace {

/// A name, NumPy's name for the type, a shape and row-major bytes.
using Array = std::tuple<std::string, std::string, std::vector<int64_t>, nb::bytes>;
using SampleArrays = std::pair<std::string, std::vector<Array>>;

StringRef textOf(const nb::bytes &bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes bytesOf(StringRef text) { return nb::bytes(text.data(), text.size()); }

quant::Sample toSample(const SampleArrays &given) {
  quant::Sample sample{given.first};
  for (const auto &[name, type, shape, bytes] : given.second) {
    std::optional<DType> dtype = dtypeNamed(type);
    LATHE_REQUIRE(dtype, "a sample holds {0}, which is not a number", type);
    sample.arrays.push_back({name, Tensor::fromBytes(*dtype, shape, textOf(bytes))});
  }
  return sample;
}

/// The compiler at work in one of Python's threads. It is made and destroyed under the GIL.
class Job {
public:
  Job() {
    // LLVM's pool of threads does not survive a fork, and work given to it would never end.
    [[maybe_unused]] static int registered = pthread_atfork(
        nullptr, nullptr, [] { llvm::parallel::strategy = llvm::hardware_concurrency(1); });
    ++running;
  }
  Job(const Job &) = delete;
  /// LLVM takes over the signals to remove temporary files, of which the last job leaves none.
  ~Job() {
    if (--running == 0)
      llvm::sys::unregisterHandlers();
  }

  /// Calls Python. Its exception stops the compiler as a refusal would, and is kept.
  auto inPython(auto step) {
    nb::gil_scoped_acquire gil;
    try {
      return step();
    } catch (const nb::python_error &) {
      raised = std::current_exception();
      refuse("interrupted");
    }
  }

  bool isInterrupted() {
    nb::gil_scoped_acquire gil;
    if (!raised && PyErr_CheckSignals() != 0)
      raised = std::make_exception_ptr(nb::python_error());
    return raised != nullptr;
  }

  std::exception_ptr raised;

private:
  static inline int running = 0;
};

/// Runs a command without the GIL. Returns its status, and what it printed and said of errors.
std::tuple<int, nb::bytes, nb::bytes> call(const std::vector<nb::bytes> &words, bool prints,
                                           const nb::object &exportModel,
                                           const nb::object &nextSample) {
  auto owned = llvm::map_to_vector(words, [](const nb::bytes &word) { return textOf(word).str(); });
  auto argv = llvm::map_to_vector(owned, [](std::string &word) { return word.data(); });
  std::string printed, errors;
  llvm::raw_string_ostream printedStream(printed), errorStream(errors);
  Caller caller{prints ? static_cast<llvm::raw_ostream &>(llvm::outs()) : printedStream,
                errorStream};

  Job job;
  InterruptScope interrupts([&] { return job.isInterrupted(); });
  caller.exportModel = [&](const std::string &path) {
    return job.inPython(
        [&] { return textOf(nb::cast<nb::bytes>(exportModel(bytesOf(path)))).str(); });
  };
  if (!nextSample.is_none())
    caller.nextSample = [&] {
      return job.inPython([&] {
        nb::object next = nextSample();
        return next.is_none() ? std::nullopt
                              : std::optional(toSample(nb::cast<SampleArrays>(next)));
      });
    };
  int status = [&] {
    nb::gil_scoped_release released;
    return runCommandLine(argv, caller);
  }();
  if (job.raised)
    std::rethrow_exception(job.raised);
  return {status, bytesOf(printed), bytesOf(errors)};
}

} // namespace
} // namespace lathe

NB_MODULE(_native, module) {
  module.def("call", lathe::call, nb::arg("words"), nb::arg("prints"), nb::arg("export_model"),
             nb::arg("next_sample").none());
}
