#include "formats/torch/Guards.h"

#include "formats/torch/SizeFormula.h"
#include "ir/build/Bounds.h"
#include "ir/build/Build.h"
#include "support/Names.h"
#include "llvm/Support/xxhash.h"

namespace lathe::torch {
namespace {

/// Tracing takes each unknown size of each tensor to be at least 2, and writes guards to say so.
/// They look like the module's own tests for 0 and 1, so they must hold too. Most follow from a
/// few.
class SmallSizes {
public:
  explicit SmallSizes(const Export &program) : program(program) {}

  /// Without those that follow from the others where no input has a size below 2. An exported
  /// program takes the same path for smaller inputs.
  SmallVector<StringRef> needed(SmallVector<StringRef> guards) {
    struct Bound {
      StringRef text;
      Val fails, isNear;
    };
    SmallVector<Bound> bounds;
    Val failures = forEachProbe(scalarOf(DType::I32, 0));
    for (StringRef guard : guards)
      try {
        if (!failsOnlyForSmallSizes(guard))
          continue;
        // The probes may skip the one size at which a bound with != fails, but not all below it.
        auto [size, excluded] = guard.split(" != ");
        Val fails = ~emit(guard);
        bool isPoint = isLowBound(guard) && !excluded.empty();
        bounds.push_back({guard, cast(fails, DType::I32),
                          isPoint ? lessEqual(emit(size), emit(excluded)) : fails});
        failures = failures + bounds.back().fails;
      } catch (const Refusal &) { // NOLINT(bugprone-empty-catch): the guard then stays.
      }
    std::ranges::sort(bounds, std::greater(),
                      [](auto &one) { return std::pair(one.text.size(), one.text); });
    for (const Bound &bound : bounds)
      if (reduce(Combiner::Max, bound.isNear & equal(failures, bound.fails), {0}).splat() == 0) {
        failures = failures - bound.fails;
        guards.erase(llvm::find(guards, bound.text));
      }
    return guards;
  }

  /// A lower bound of at most 2 on what grows with the sizes.
  static bool isLowBound(StringRef guard) {
    constexpr StringRef kBounds[] = {" != 0", " != 1", " >= 0", " >= 1", " >= 2", " > 0", " > 1"};
    constexpr StringRef kNotGrowing[] = {"%", " - ", "(-1)*", "(-L", " or "};
    return llvm::any_of(kBounds, [&](StringRef end) { return guard.ends_with(end); }) &&
           llvm::none_of(kNotGrowing, [&](StringRef part) { return guard.contains(part); });
  }

private:
  static constexpr int64_t kProbes = 1024;
  static constexpr double kOctaves = 13;

  /// Strides are compared as `a * b != a` or `a % (a * b) != 0`, which say that b is not 1.
  bool failsOnlyForSmallSizes(StringRef guard) {
    if (isLowBound(guard))
      return true;
    auto [product, factor] = guard.split(" != ");
    if (factor == "0" && product.consume_front("(") && product.consume_back(")"))
      std::tie(factor, product) = product.split(" % ");
    return !product.empty() && !factor.empty() && !product.contains('%') && !factor.contains('%') &&
           reduce(Combiner::Max, forEachProbe(floorMod(emit(product), max(emit(factor), 1))), {0})
                   .splat() == 0;
  }

  static Val forEachProbe(Val x) { return broadcast(x, {kProbes}); }

  /// Sizes from 2 on, as many in each octave, in an order of the symbol's own after the least.
  static Val probesFor(StringRef symbol) {
    Ints sizes = range(kProbes);
    for (int64_t &size : sizes)
      size = std::lround(std::exp2(1 + kOctaves * static_cast<double>(size) / kProbes));
    llvm::shuffle(sizes.begin() + 1, sizes.end(), std::minstd_rand(llvm::xxh3_64bits(symbol)));
    return intsConstant(sizes, DType::I64);
  }

  Val emit(StringRef text) const {
    auto axisOf = [&](StringRef input, int64_t axis) {
      TensorInfo info = program.main.tensors.lookup(input);
      LATHE_REQUIRE(axis >= 0 && axis < std::ssize(info.formulas), "it is of no input");
      return emitFormula(info.formulas[axis], {DType::I64, nullptr, probesFor});
    };
    return emitFormula(text, {DType::I64, axisOf, probesFor});
  }

  const Export &program;
};

class Checker {
public:
  Checker(const Export &program, Function function) : program(program), function(function) {
    for (auto [port, x] : llvm::zip(inputsOf(function), function.getArguments()))
      inputs[port.name] = x;
  }

  void checkRanges(StringRef input) {
    Val x = inputs[input];
    TensorInfo info = program.main.tensors.lookup(input);
    for (int64_t axis : range(std::min(std::ssize(info.formulas), x.rank()))) {
      StringRef formula = info.formulas[axis];
      auto found = formula.consume_front("Symbol('")
                       ? program.ranges.find(formula.split('\'').first)
                       : program.ranges.end();
      if (found == program.ranges.end())
        continue;
      auto [least, most] = found->second;
      Size size = x.size(axis);
      std::string bounds =
          lathe::format("axis {0} of {1} was exported for sizes from {2}{3}", axis, quoted(input),
                        least, most < kMaxSize ? lathe::format(" to {0}", most) : " up");
      LATHE_REQUIRE(!size.isStatic() || (size.value() >= least && size.value() <= most),
                    "{0}, and not for {1}", bounds, size.value());
      if (!size.isStatic() && (least > 2 || most < kMaxSize))
        enforce(equal(clamp(size.val(), least > 2 ? least : 0, most), size.val()),
                bounds + ", and no other is given");
    }
  }

  void checkGuard(StringRef text) {
    auto axisOf = [&](StringRef name, int64_t axis) {
      Val x = inputs.lookup(name);
      LATHE_REQUIRE(x && axis >= 0 && axis < x.rank(), "it is of no input");
      return x.size(axis).val();
    };
    Val holds;
    try {
      holds = emitFormula(text, {DType::I32, axisOf});
      LATHE_REQUIRE(holds.dtype() == DType::Bool, "it is no condition");
      if (holds.splat() == 1)
        return;
    } catch (const Refusal &) {
      // Inputs are dense, so their strides say no more than their sizes.
      LATHE_REQUIRE(holds || SmallSizes::isLowBound(text) || !text.contains(".size()["),
                    "the model was traced for sizes that meet {0}, which cannot be checked\n"
                    "note: export it with static sizes",
                    printable(text));
      if (!holds || holds.dtype() != DType::Bool)
        return assume(function, "the inputs meet " + printable(text));
    }
    LATHE_REQUIRE(holds.splat() != 0,
                  "the model was traced for sizes that meet {0}, and these do not\nnote: export it "
                  "with an example of these sizes",
                  printable(text));
    enforce(holds, "the inputs meet " + printable(text));
  }

  Val isBroken;

private:
  void enforce(Val holds, const std::string &condition) {
    assume(function, condition + "; if not, the outputs are NaN");
    isBroken = isBroken ? isBroken | ~holds : ~holds;
  }

  const Export &program;
  Function function;
  llvm::StringMap<Val> inputs;
};

} // namespace

Val checkSizes(const Export &program, Function function) {
  Checker checker(program, function);
  for (const Port &port : inputsOf(function))
    checker.checkRanges(port.name);
  SmallVector<StringRef> guards;
  for (StringRef guard : program.guards)
    llvm::append_range(guards, llvm::split(guard, guard.contains(" or ") ? "\n" : " and "));
  for (StringRef guard : SmallSizes(program).needed(guards))
    checker.checkGuard(guard);
  return checker.isBroken;
}

} // namespace lathe::torch
