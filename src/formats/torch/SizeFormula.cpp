#include "formats/torch/SizeFormula.h"

#include "ir/build/Build.h"
#include "support/Limits.h"

namespace lathe::torch {
namespace {

using enum Binary;

class Parser {
public:
  Parser(StringRef text, const SizeSources &sizes) : rest(text), sizes(sizes) {}

  Val whole() {
    Val x = expression(0);
    LATHE_REQUIRE(rest.empty(), "it goes on past its end");
    return x;
  }

private:
  bool take(StringRef word) { return (rest = rest.ltrim()).consume_front(word); }
  void expect(StringRef word) { LATHE_REQUIRE(take(word), "it lacks {0}", word); }

  /// The end of an open slice is the largest int64, which no size reaches in 32 bits either.
  int64_t number() {
    int64_t value = 0;
    LATHE_REQUIRE(!rest.consumeInteger(10, value), "it lacks a number");
    return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
  }

  Val expression(int level) {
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
    constexpr std::pair<StringRef, Binary> kCalls[] = {
        {"max(", Max},           {"min(", Min},
        {"Max(", Max},           {"Min(", Min},
        {"Add(", Add},           {"Mul(", Mul},
        {"FloorDiv(", FloorDiv}, {"Integer(", Add},
        {"Mod(", FloorMod},      {"PythonMod(", FloorMod},
        {"CleanDiv(", FloorDiv}, {"(", Add}};
    for (auto [name, function] : kCalls)
      if (take(name)) {
        Val x = expression(0);
        while (take(","))
          x = binary(function, x, expression(0));
        return expect(")"), x;
      }
    if (take("Symbol('")) {
      LATHE_REQUIRE(sizes.symbol, "it names a symbol");
      StringRef name = rest.split('\'').first;
      rest = rest.split(')').second;
      return sizes.symbol(name);
    }
    return take("L") ? axis() : scalarOf(sizes.dtype, number());
  }

  /// The keys that lead to a tensor make its name.
  Val axis() {
    std::vector<std::string> keys;
    while (!take(".size()[")) {
      LATHE_REQUIRE(take("[") || take("."), "it is of no size");
      StringRef key = rest.take_until([](char c) { return StringRef("].[").contains(c); });
      keys.push_back(key.trim('\'').lower());
      rest = rest.drop_front(key.size());
      take("]");
    }
    int64_t index = number();
    LATHE_REQUIRE(sizes.axisOf, "it names an input");
    return expect("]"), sizes.axisOf(llvm::join(keys, "_"), index);
  }

  StringRef rest;
  const SizeSources &sizes;
  int64_t terms = 0;
};

} // namespace

Val emitFormula(StringRef text, const SizeSources &sizes) { return Parser(text, sizes).whole(); }

} // namespace lathe::torch
