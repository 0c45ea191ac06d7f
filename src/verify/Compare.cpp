#include "verify/Compare.h"

#include "ir/analysis/Contains.h"
#include "ir/dialect/Ops.h"
#include "support/Job.h"
#include "support/Names.h"
#include "verify/Errors.h"
#include "verify/Inputs.h"
#include "verify/Pairing.h"
#include "verify/Recording.h"

namespace lathe {
namespace {

/// The error that rounding to the model's coarsest type may cause. Nothing for float32.
std::optional<double> roundingErrorOf(Function function) {
  constexpr double kQuantized = 0.1, kShortFloats = 0.02;
  if (contains<QuantizeOp, DequantizeOp>(function))
    return kQuantized;
  auto stopAtShort = [](mlir::Operation *op) {
    auto isShort = [](Val y) { return isFloat(y.dtype()) && bitWidth(y.dtype()) == 16; };
    return llvm::any_of(op->getResults(), isShort) ? mlir::WalkResult::interrupt()
                                                   : mlir::WalkResult::advance();
  };
  return function.walk(stopAtShort).wasInterrupted() ? std::optional(kShortFloats) : std::nullopt;
}

void judge(Difference &found, std::optional<double> tolerance, std::optional<double> maxError) {
  found.tolerance = tolerance;
  found.maxError = maxError;
  found.agrees = found.onlyInA.empty() && found.onlyInB.empty();
  for (OutputPair &pair : found.outputs) {
    auto boundFor = [&](const TensorInfo &port) {
      return port.levels ? *tolerance : toleranceFor(*dtypeNamed(port.dtype), *tolerance);
    };
    pair.agrees = !pair.error ||
                  ((!tolerance || *pair.worst <= std::max(boundFor(pair.a), boundFor(pair.b))) &&
                   (!maxError || *pair.error <= *maxError));
    found.agrees &= pair.agrees;
  }
}

bool isAllNan(const Tensor &x) {
  return isFloat(x.dtype()) && x.size() > 0 &&
         llvm::all_of(x.toVector<double>(), [](double value) { return std::isnan(value); });
}

Tensors runNamed(const Subject &subject, StringRef name, ArrayRef<Tensor> inputs, int calls) {
  try {
    return subject.run(inputs, calls);
  } catch (const Refusal &refusal) {
    refuse("in {0}, {1}", name, refusal.what());
  }
}

std::optional<Parting> locate(const Subject &a, const Subject &b, const Feed &inputs, int calls,
                              const Difference &found) {
  // What float32 alone may leave between two right programs.
  constexpr double kRounding = 1e-5;
  auto valueOf = [](const Subject &subject, StringRef name) {
    auto position = std::ranges::find(subject.outputs, name, &End::name) - subject.outputs.begin();
    return Function(subject.function).front().back().getOperand(position);
  };
  SmallVector<mlir::Value> endsOfA, endsOfB;
  // A few wrong elements are past the tolerance long before the whole tensor is.
  double bound =
      std::min(found.maxError.value_or(kInfinity), found.tolerance.value_or(kInfinity) / 10);
  for (const OutputPair &pair : found.outputs)
    if (!pair.agrees) {
      endsOfA.push_back(valueOf(a, pair.a.name));
      endsOfB.push_back(valueOf(b, pair.b.name));
      bound = std::min(bound, found.tolerance ? std::max(*pair.error / 4, kRounding) : bound);
    }
  // Quantizers rescale channels between layers, to round them better.
  bool mayRescale = contains<QuantizeOp>(a.function) || contains<QuantizeOp>(b.function);
  return findParting(Recording(a, inputs.a, calls, mayRescale), endsOfA,
                     Recording(b, inputs.b, calls, mayRescale), endsOfB, bound);
}

Difference compareOnce(const Subject &a, const Subject &b, const CompareOptions &options) {
  Pairing pairing(a, b, options.pairs);
  // A second call shows whether state is kept.
  int calls = a.hasState() || b.hasState() ? 2 : 1;
  std::vector<std::function<Feed()>> inputs;
  std::vector<Feed> results;
  auto runBoth = [&](const Feed &feed) {
    for (int count = 1; count <= calls; ++count)
      results.push_back({runNamed(a, "A", feed.a, count), runNamed(b, "B", feed.b, count)});
  };
  if (isGiven(options.inputs)) {
    inputs = pairing.read(options.inputs);
    for (auto [done, feed] : llvm::enumerate(inputs)) {
      runBoth(feed());
      Job::reportProgress("comparing", static_cast<int64_t>(done) + 1, std::ssize(inputs));
    }
  } else {
    std::optional<std::string> reason = tryOpenSizes([&](int64_t batch, int64_t extent) {
      inputs = {std::bind_front(&Pairing::seeded, &pairing, batch, extent, options.seed)};
      results.clear();
      runBoth(inputs[0]());
    });
    LATHE_REQUIRE(!reason,
                  "cannot run the models on seeded inputs: {0}\nnote: give real ones with --inputs",
                  *reason);
  }

  std::optional<double> tolerance = options.tolerance, maxError = options.maxError;
  if (!tolerance && !maxError)
    maxError = std::max(roundingErrorOf(a.function), roundingErrorOf(b.function));
  if (!tolerance && !maxError)
    tolerance = VerifyOptions().tolerance;
  Difference found = pairing.compare(results, options.pairs);
  judge(found, tolerance, maxError);
  LATHE_REQUIRE(!found.agrees || llvm::any_of(found.outputs, [](auto &one) { return one.error; }),
                "all outputs depend on random numbers, so the models cannot be compared\n"
                "note: --output NAME ends them at an inner tensor");
  for (auto [index, end] : llvm::enumerate(a.outputs))
    LATHE_REQUIRE(!found.agrees || isGiven(options.inputs) || !isAllNan(results[0].a[index]),
                  "the output {0} is all NaN on seeded inputs, so the models cannot be compared\n"
                  "note: give real ones with --inputs",
                  quoted(end.name));

  std::vector<std::pair<std::string, std::string>> paired;
  for (const OutputPair &pair : found.outputs)
    paired.emplace_back(pair.a.name, pair.b.name);
  for (auto [index, result] : llvm::enumerate(results)) {
    Difference own = pairing.compare(result, paired);
    judge(own, tolerance, maxError);
    if (!llvm::all_of(own.outputs, std::mem_fn(&OutputPair::agrees))) {
      found.parting =
          locate(a, b, inputs[index / calls](), static_cast<int>(index) % calls + 1, own);
      break;
    }
  }
  return found;
}

double worstErrorOf(const Difference &found) {
  double worst = 0;
  for (const OutputPair &pair : found.outputs)
    worst = std::max(worst, pair.error.value_or(0));
  return worst;
}

} // namespace

Difference compareSubjects(Subject &a, Subject &b, const CompareOptions &options) {
  Difference found = compareOnce(a, b, options);
  // No file says whether its floats are reals or levels, so the second is tried if the first fails.
  bool isMixed = false;
  auto share = [&](std::vector<End> Subject::*side, const PortPair &pair) {
    End &x = *std::ranges::find(a.*side, pair.a.name, &End::name);
    End &y = *std::ranges::find(b.*side, pair.b.name, &End::name);
    isMixed |= x.takeLevelsOf(y) || y.takeLevelsOf(x);
  };
  llvm::for_each(found.inputs, std::bind_front(share, &Subject::inputs));
  llvm::for_each(found.outputs, std::bind_front(share, &Subject::outputs));
  if (found.agrees || !isMixed)
    return found;
  Difference other = compareOnce(a, b, options);
  return other.agrees || 10 * worstErrorOf(other) < worstErrorOf(found) ? other : found;
}

} // namespace lathe
