#include "verify/Streamed.h"

#include "ir/analysis/Contains.h"
#include "ir/dialect/Ops.h"
#include "run/Interpreter.h"
#include "verify/Errors.h"
#include "verify/Inputs.h"
#include "verify/Verify.h"

namespace lathe {
namespace {

/// Enough to fill more than one page of a cache. A summary takes all that it needs.
constexpr int64_t kMostCalls = 80;

/// For the rows from `first` on. Any further ports are those of LiteRT-LM, which start as zeros.
Tensors argumentsFor(Function function, ArrayRef<Tensor> inputs, const stream::Outcome &outcome,
                     int64_t first, int64_t rows) {
  Tensors arguments;
  for (auto [at, port] : llvm::enumerate(inputsOf(function))) {
    std::optional<int64_t> axis = at < inputs.size() ? outcome.inputAxes[at] : std::nullopt;
    Tensor x = at < inputs.size()    ? inputs[at]
               : at == inputs.size() ? Tensor::of<int64_t>(range(first, first + rows))
                                     : Tensor::zeros(port.spec.dtype, port.spec.sizes());
    arguments.push_back((axis ? x.slice(*axis, first, rows) : x).cast(port.spec.dtype));
  }
  return arguments;
}

/// The rows of a whole result that belong to `rows` of the input from `first` on.
Tensor partOf(const Tensor &whole, const stream::Outcome::Along &along, int64_t length,
              int64_t first, int64_t rows) {
  int64_t runs = elementCount(whole.shape().take_front(along.axis)) * along.outer,
          each = whole.size() / runs;
  Ints shape(whole.shape());
  shape[along.axis] = shape[along.axis] * rows / length;
  return whole.reshape({runs, each})
      .slice(1, each * first / length, each * rows / length)
      .reshape(shape);
}

} // namespace

std::vector<Tensors> firstRows(ArrayRef<Tensor> inputs, mlir::ModuleOp streamed,
                               const stream::Outcome &outcome) {
  std::vector<Tensors> all;
  for (auto [function, rows] : llvm::zip(streamed.getOps<Function>(), outcome.steps))
    all.push_back(argumentsFor(function, inputs, outcome, 0, std::abs(rows)));
  return all;
}

std::vector<Comparison> verifyStream(mlir::ModuleOp whole, mlir::ModuleOp streamed,
                                     const stream::Outcome &outcome, const VerifyOptions &options) {
  Function source = *whole.getOps<Function>().begin();
  std::vector<Port> ports = outputsOf(source);
  Tensors inputs = isGiven(options.inputs) ? readInputs(options.inputs, source)
                                           : seededInputs(inputsOf(source), 1, 1);
  Tensors wanted = Interpreter(whole).call(source, inputs);
  SmallVector<Function> functions(streamed.getOps<Function>());
  bool hasSummary = llvm::is_contained(outcome.outputs, std::nullopt);
  std::vector<Comparison> comparisons;
  for (const Port &port : ports)
    comparisons.push_back(
        {port.name, contains<RandomOp>(source) ? std::nullopt : std::optional(0.0)});
  // Each kind of step takes a sequence as far as it fits, a prompt once, and the first kind the
  // rest.
  for (size_t opening = 0; opening < functions.size() && outcome.steps[opening] != 0; ++opening) {
    Interpreter interpreter(streamed);
    Tensors caches;
    for (int64_t call = 0, first = 0; call < kMostCalls || hasSummary; ++call) {
      int64_t own = outcome.steps[opening];
      size_t kind = (own > 0 ? first + own <= outcome.length : call == 0) ? opening : 0;
      int64_t rows = std::abs(outcome.steps[kind]);
      if (first + rows > outcome.length)
        break;
      Tensors arguments = argumentsFor(functions[kind], inputs, outcome, first, rows);
      llvm::copy(caches, arguments.end() - caches.size());
      Tensors got = interpreter.call(functions[kind], arguments);
      if (arguments.size() > inputs.size())
        caches.assign(got.end() - (arguments.size() - inputs.size() - 1), got.end());
      for (auto [y, want, along, comparison] : llvm::zip(got, wanted, outcome.outputs, comparisons))
        if (outcome.steps[kind] > 0 && comparison.error &&
            (along || first + rows == outcome.length))
          comparison.error = std::max(
              *comparison.error,
              errorOf(y, along ? partOf(want, *along, outcome.length, first, rows) : want));
      first += rows;
    }
  }
  for (auto [comparison, port] : llvm::zip(comparisons, ports))
    LATHE_REQUIRE(comparison.error.value_or(0) <= toleranceFor(port.spec.dtype, options.tolerance),
                  "the streamed model differs from the whole one\n{0}",
                  StringRef(comparisonLine(comparison, false)).rtrim());
  return comparisons;
}

} // namespace lathe
