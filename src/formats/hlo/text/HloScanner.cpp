#include "formats/hlo/text/HloScanner.h"

#include "support/Names.h"
#include "llvm/ADT/StringExtras.h"

namespace lathe::hlo {

static bool isInWord(char c) { return llvm::isAlnum(c) || StringRef("_.-+%").contains(c); }

void HloScanner::skipSpace() {
  for (rest = rest.ltrim(); rest.starts_with("//") || rest.starts_with("/*"); rest = rest.ltrim())
    rest = rest.drop_front(2).split(rest[1] == '/' ? "\n" : "*/").second;
}

bool HloScanner::isAtEnd() {
  skipSpace();
  return rest.empty();
}

bool HloScanner::isAt(StringRef text) {
  skipSpace();
  return rest.starts_with(text);
}

bool HloScanner::take(StringRef text) { return isAt(text) && rest.consume_front(text); }

void HloScanner::expect(StringRef text) {
  if (!take(text))
    failToFind(quoted(text));
}

StringRef HloScanner::peekWord() {
  skipSpace();
  return rest.take_while(isInWord);
}

bool HloScanner::takeWord(StringRef text) { return peekWord() == text && take(text); }

StringRef HloScanner::word() {
  StringRef text = peekWord();
  if (text.empty())
    failToFind("a name or a number");
  rest = rest.drop_front(text.size());
  text.consume_front("%");
  return text;
}

int64_t HloScanner::integer() {
  int64_t number = 0;
  if (peekWord().getAsInteger(10, number))
    failToFind("an integer");
  word();
  return number;
}

std::string HloScanner::string() {
  constexpr StringRef kLetters = "ntr", kControls = "\n\t\r";
  expect("\"");
  std::string text;
  while (!rest.consume_front("\"")) {
    bool isEscaped = rest.consume_front("\\");
    if (rest.empty())
      failToFind("the end of a string");
    uint8_t octal = 0;
    bool isOctal = isEscaped && rest.size() >= 3 && !rest.take_front(3).getAsInteger(8, octal);
    size_t letter = isEscaped ? kLetters.find(rest.front()) : StringRef::npos;
    text += isOctal                     ? static_cast<char>(octal)
            : letter != StringRef::npos ? kControls[letter]
                                        : rest.front();
    rest = rest.drop_front(isOctal ? 3 : 1);
  }
  return text;
}

StringRef HloScanner::value() {
  skipSpace();
  StringRef start = rest;
  for (int64_t depth = 0; !rest.empty() || depth > 0;) {
    if (rest.empty())
      failToFind("a closing bracket");
    char c = rest.front();
    bool closes = StringRef(")]}").contains(c);
    if (depth == 0 && (closes || c == ',' || llvm::isSpace(c)))
      break;
    if (c == '"') {
      string();
      continue;
    }
    depth += StringRef("([{").contains(c) - closes;
    rest = rest.drop_front();
  }
  if (rest.size() == start.size())
    failToFind("a value");
  return start.drop_back(rest.size());
}

void HloScanner::list(StringRef close, function_ref<void()> element) {
  if (take(close))
    return;
  do
    element();
  while (take(","));
  expect(close);
}

Ints HloScanner::integers() {
  Ints numbers;
  expect("{");
  list("}", [&] { numbers.push_back(integer()); });
  return numbers;
}

void HloScanner::fail(const std::string &problem) const {
  refuse("line {0} of the HLO text: {1}", whole.drop_back(rest.size()).count('\n') + 1, problem);
}

void HloScanner::failToFind(StringRef wanted) {
  constexpr size_t kShown = 24;
  fail(isAtEnd() ? format("it is cut short before {0}", wanted)
                 : format("expected {0} at {1}", wanted,
                          quoted(rest.take_front(kShown).take_until(llvm::isSpace))));
}

} // namespace lathe::hlo
