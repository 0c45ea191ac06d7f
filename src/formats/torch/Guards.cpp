#include "formats/torch/Guards.h"

#include "ir/build/Bounds.h"
#include "ir/build/Build.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "llvm/Support/xxhash.h"

namespace lathe::torch {
namespace {

/// Emits a guard such as "(L['x'].size()[1] % 4) == 0". It refuses what is more than arithmetic.
class Guard {
public:
  using SizeOf = function_ref<Val(StringRef input, int64_t axis)>;

  static Val of(StringRef text, SizeOf sizeOf) {
    Guard guard(text, sizeOf);
    Val holds = guard.expression(0);
    LATHE_REQUIRE(guard.rest.empty() && holds.dtype() == DType::Bool, "it is no condition");
    return holds;
  }

private:
  Guard(StringRef text, SizeOf sizeOf) : rest(text), sizeOf(sizeOf) {}

  bool take(StringRef word) { return (rest = rest.ltrim()).consume_front(word); }
  void expect(StringRef word) { LATHE_REQUIRE(take(word), "it lacks {0}", word); }
  int64_t number() {
    int64_t value = 0;
    LATHE_REQUIRE(!rest.consumeInteger(10, value) && llvm::isInt<32>(value), "it lacks a number");
    return value;
  }

  Val expression(int level) {
    using enum Binary;
    constexpr std::tuple<StringRef, int, Binary> kOperators[] = {
        {"or", 0, Or},        {"and", 1, And},         {"==", 2, Equal}, {"!=", 2, NotEqual},
        {"<=", 2, LessEqual}, {">=", 2, GreaterEqual}, {"<", 2, Less},   {">", 2, Greater},
        {"+", 3, Add},        {"-", 3, Sub},           {"*", 4, Mul},    {"//", 4, FloorDiv},
        {"%", 4, FloorMod}};
    LATHE_REQUIRE(++terms < limits::kNesting * 8, "it is too long");
    Val x = term();
    for (const auto *next = std::begin(kOperators); next != std::end(kOperators);) {
      auto [word, own, function] = *next++;
      if (own >= level && take(word)) {
        x = binary(function, x, expression(own + 1));
        next = std::begin(kOperators);
      }
    }
    return x;
  }

  Val term() {
    for (auto [name, function] : {std::pair("max(", Binary::Max), {"min(", Binary::Min}})
      if (take(name)) {
        Val x = expression(0);
        while (take(","))
          x = binary(function, x, expression(0));
        return expect(")"), x;
      }
    if (take("(")) {
      Val x = expression(0);
      return expect(")"), x;
    }
    if (!take("L"))
      return scalarOf(DType::I32, number());
    // The keys that lead to a tensor make its name.
    std::vector<std::string> keys;
    while (!take(".size()[")) {
      LATHE_REQUIRE(take("[") || take("."), "it is of no size");
      StringRef key = rest.take_until([](char c) { return StringRef("].[").contains(c); });
      keys.push_back(key.trim('\'').lower());
      rest = rest.drop_front(key.size());
      take("]");
    }
    int64_t axis = number();
    return expect("]"), sizeOf(llvm::join(keys, "_"), axis);
  }

  StringRef rest;
  SizeOf sizeOf;
  int64_t terms = 0;
};

void checkRanges(const Export &program, Function function) {
  for (const Port &port : inputsOf(function)) {
    TensorInfo info = program.main.tensors.lookup(port.name);
    for (int64_t axis : range(std::min(std::ssize(info.formulas), port.spec.rank()))) {
      StringRef formula = info.formulas[axis];
      auto found = formula.consume_front("Symbol('")
                       ? program.ranges.find(formula.split('\'').first)
                       : program.ranges.end();
      if (found == program.ranges.end())
        continue;
      auto [least, most] = found->second;
      Dim size = port.spec.dim(axis);
      std::string bounds = lathe::format("axis {0} of {1} was exported for sizes from {2}{3}", axis,
                                         quoted(port.name), least,
                                         most < kMaxSize ? lathe::format(" to {0}", most) : " up");
      LATHE_REQUIRE(!size.isStatic() || (size.value() >= least && size.value() <= most),
                    "{0}, and not for {1}", bounds, size.value());
      if (!size.isStatic() && (least > 0 || most < kMaxSize))
        assume(function, bounds + ", and no other is given");
    }
  }
}

/// Sizes from `least` on, which differ from formula to formula.
Val probesFor(StringRef formula, int64_t least) {
  constexpr int64_t kCount = 64;
  Ints sizes = range(least, least + kCount);
  llvm::shuffle(sizes.begin(), sizes.end(), std::minstd_rand(llvm::xxh3_64bits(formula)));
  return intsConstant(sizes);
}

} // namespace

Val checkSizes(const Export &program, Function function) {
  checkRanges(program, function);
  llvm::StringMap<Val> inputs;
  for (auto [port, x] : llvm::zip(inputsOf(function), function.getArguments()))
    inputs[port.name] = x;
  Val isBroken;
  for (StringRef text : program.guards) {
    // With a `least` size, it is tried on probes.
    auto holdsFrom = [&](int64_t least) {
      return Guard::of(text, [&](StringRef name, int64_t axis) {
        Val x = inputs.lookup(name);
        TensorInfo info = program.main.tensors.lookup(name);
        LATHE_REQUIRE(x && axis >= 0 && axis < x.rank(), "it is of no input");
        info.formulas.resize(x.rank());
        return least ? probesFor(info.formulas[axis], least) : x.size(axis).val();
      });
    };
    Val holds;
    try {
      // Tracing also sets apart the sizes 0 and 1, for which its ops hold all the same.
      bool isOfSmallSizes = text.contains("!=") || text.ends_with(">= 2") || text.ends_with("> 1");
      if (holdsFrom(isOfSmallSizes ? 64 : 2).splat() == 1)
        continue;
      holds = holdsFrom(0);
    } catch (const Refusal &) {
      assume(function, "the inputs meet " + printable(text));
      continue;
    }
    LATHE_REQUIRE(holds.splat() != 0,
                  "the model was traced for sizes that meet {0}, and these do not\nnote: export it "
                  "with an example of these sizes",
                  printable(text));
    if (holds.splat())
      continue;
    assume(function,
           lathe::format("the inputs meet {0}; if not, the outputs are NaN", printable(text)));
    isBroken = isBroken ? isBroken | ~holds : ~holds;
  }
  return isBroken;
}

} // namespace lathe::torch
