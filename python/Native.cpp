// The module tensorlathe._native: the command line, called within Python's process.
#include "CommandLine.h"
#include "support/Interrupt.h"
#include "support/Refusal.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Signals.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace lathe {
namespace {

/// A name, NumPy's name for the type, a shape and row-major bytes.
using Array = std::tuple<std::string, std::string, std::vector<int64_t>, nb::bytes>;
using SampleArrays = std::pair<std::string, std::vector<Array>>;

StringRef textOf(const nb::bytes &bytes) { return {bytes.c_str(), bytes.size()}; }

quant::Sample toSample(const SampleArrays &given) {
  quant::Sample sample{given.first};
  for (const auto &[name, type, shape, bytes] : given.second) {
    std::optional<DType> dtype = dtypeNamed(type);
    LATHE_REQUIRE(dtype, "a sample holds {0}, which is not a number", type);
    sample.arrays.push_back({name, Tensor::fromBytes(*dtype, shape, textOf(bytes))});
  }
  return sample;
}

/// Runs a command without the GIL. An exception from a signal handler or from `nextSample` stops
/// it as a refusal would, and is then raised.
int execute(const std::vector<nb::bytes> &words, Caller caller, const nb::object &nextSample) {
  std::vector<std::string> owned{"lathe"};
  for (const nb::bytes &word : words)
    owned.push_back(textOf(word).str());
  std::vector<char *> argv;
  for (std::string &word : owned)
    argv.push_back(word.data());

  std::exception_ptr raised;
  InterruptScope interrupts([&] {
    nb::gil_scoped_acquire gil;
    if (!raised && PyErr_CheckSignals() != 0)
      raised = std::make_exception_ptr(nb::python_error());
    return raised != nullptr;
  });
  if (!nextSample.is_none())
    caller.nextSample = [&]() -> std::optional<quant::Sample> {
      nb::gil_scoped_acquire gil;
      try {
        nb::object next = nextSample();
        return next.is_none() ? std::nullopt
                              : std::optional(toSample(nb::cast<SampleArrays>(next)));
      } catch (const nb::python_error &) {
        raised = std::current_exception();
        refuse("the samples broke off");
      }
    };
  int status = [&] {
    nb::gil_scoped_release released;
    return runCommandLine(argv, caller);
  }();
  // LLVM takes over the signals to remove temporary files, of which none is left.
  llvm::sys::unregisterHandlers();
  if (raised)
    std::rethrow_exception(raised);
  return status;
}

} // namespace
} // namespace lathe

NB_MODULE(_native, module) {
  module.def(
      "call",
      [](const std::vector<nb::bytes> &words, const nb::object &nextSample) {
        std::string text;
        llvm::raw_string_ostream stream(text);
        int status = lathe::execute(words, {stream, stream}, nextSample);
        return std::pair(status, nb::bytes(text.data(), text.size()));
      },
      nb::arg("words"), nb::arg("next_sample").none());
  module.def("main", [](const std::vector<nb::bytes> &words) {
    llvm::scope_exit flush([] { llvm::outs().flush(); });
    return lathe::execute(words, {llvm::outs(), llvm::errs()}, nb::none());
  });
}
