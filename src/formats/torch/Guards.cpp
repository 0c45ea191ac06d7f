#include "formats/torch/Guards.h"

#include "formats/torch/SizeFormula.h"
#include "ir/build/Bounds.h"
#include "ir/build/Build.h"
#include "support/Names.h"
#include "llvm/Support/xxhash.h"

namespace lathe::torch {
namespace {

/// Tracing takes each unknown size of each tensor to be at least 2, and writes guards to say so.
/// Its ops hold for 0 and 1 all the same. This tells those guards from the module's own.
class SmallSizes {
public:
  explicit SmallSizes(const Export &program) : program(program) {}

  bool explains(StringRef guard) {
    if (!failsOnlyForSmallSizes(guard))
      return false;
    if (!isUsual)
      findUsual();
    return reduce(Combiner::Min, emit(guard) | ~isUsual, {0}).splat() == 1;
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

  /// Sizes from 2 on, as many in each octave, in an order of the symbol's own.
  static Val probesFor(StringRef symbol) {
    Ints sizes = range(kProbes);
    for (int64_t &size : sizes)
      size = std::lround(std::exp2(1 + kOctaves * static_cast<double>(size) / kProbes));
    llvm::shuffle(sizes.begin(), sizes.end(), std::minstd_rand(llvm::xxh3_64bits(symbol)));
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

  void findUsual() {
    std::set<std::string> formulas;
    for (const auto &entry : program.main.tensors)
      formulas.insert(entry.second.formulas.begin(), entry.second.formulas.end());
    isUsual = forEachProbe(scalarOf(DType::Bool, true));
    for (StringRef formula : formulas)
      try {
        // A size that the data decide is a symbol "u0".
        if (formula.contains("Symbol('s") && !formula.contains("Symbol('u"))
          isUsual = isUsual & greaterEqual(emit(formula), 2);
      } catch (const Refusal &) { // NOLINT(bugprone-empty-catch): it then excuses no guard.
      }
    if (reduce(Combiner::Max, isUsual, {0}).splat() != 1)
      isUsual = forEachProbe(scalarOf(DType::Bool, true));
  }

  const Export &program;
  /// For each probe, whether no tensor has a size below 2.
  Val isUsual;
};

class Checker {
public:
  Checker(const Export &program, Function function)
      : program(program), function(function), smallSizes(program) {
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
      if (holds.splat() == 1 || smallSizes.explains(text))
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
  SmallSizes smallSizes;
  llvm::StringMap<Val> inputs;
};

} // namespace

Val checkSizes(const Export &program, Function function) {
  Checker checker(program, function);
  for (const Port &port : inputsOf(function))
    checker.checkRanges(port.name);
  for (StringRef guard : program.guards)
    for (StringRef part : llvm::split(guard, guard.contains(" or ") ? "\n" : " and "))
      checker.checkGuard(part);
  return checker.isBroken;
}

} // namespace lathe::torch
