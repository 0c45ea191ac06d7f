#include "samples/decode/CsvNumbers.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace lathe::samples {
namespace {

constexpr StringRef kMinus = "\u2212";
/// The plain one, and those that keep a number on one line.
constexpr StringRef kSpaces[] = {" ", "\u00A0", "\u202F", "\u2009"};
constexpr StringRef kApostrophes[] = {"'", "\u2019"};

std::optional<double> parsePlain(StringRef text) {
  double value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  bool isWhole = error == std::errc() && end == text.end() && std::isfinite(value);
  return isWhole ? std::optional(value) : std::nullopt;
}

bool consumeAny(StringRef &text, ArrayRef<StringRef> prefixes) {
  return llvm::any_of(prefixes, [&](StringRef prefix) { return text.consume_front(prefix); });
}

} // namespace

std::optional<double> parseCell(StringRef cell, char mark) {
  if (std::optional<double> plain = mark == '.' ? parsePlain(cell) : std::nullopt)
    return plain;
  if (cell.equals_insensitive("true") || cell.equals_insensitive("false"))
    return cell.size() == 4;
  while (consumeAny(cell, kSpaces)) {
  }
  bool isPercent = cell.consume_back("%");
  while (llvm::any_of(kSpaces, [&](StringRef space) { return cell.consume_back(space); })) {
  }

  llvm::SmallString<32> plain;
  if (cell.starts_with("(") ? cell.consume_back(")") && cell.consume_front("(")
                            : consumeAny(cell, {"-", kMinus}))
    plain += '-';
  else
    cell.consume_front("+");
  auto takeDigits = [&] {
    StringRef digits = cell.take_while(llvm::isDigit);
    cell = cell.drop_front(digits.size());
    plain += digits;
    return digits;
  };
  StringRef first = takeDigits();
  if (!first.empty() && first.size() <= 3 && first[0] != '0')
    while (cell.consume_front(mark == '.' ? "," : ".") || consumeAny(cell, kSpaces) ||
           consumeAny(cell, kApostrophes))
      if (takeDigits().size() != 3)
        return std::nullopt;
  if (cell.consume_front(StringRef(&mark, 1))) {
    plain += '.';
    takeDigits();
  }
  if (!cell.empty() && !cell.starts_with_insensitive("e"))
    return std::nullopt;
  plain += cell;
  std::optional<double> value = parsePlain(plain);
  return value && isPercent ? *value / 100 : value;
}

} // namespace lathe::samples
