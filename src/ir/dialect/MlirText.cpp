#include "ir/dialect/MlirText.h"

#include "support/Extent.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace lathe {
namespace {

constexpr int64_t kDeepestBrackets = 4 * limits::kNesting;
/// The parser's time grows with the square of a list of sizes, and the cube of an integer's digits.
constexpr size_t kLongestNumber = 1024, kLongestInteger = 64;
constexpr unsigned kMostResults = 1 << 16, kWidestInteger = 64;
/// How many times longer the text may be with its aliases spelled out.
constexpr int64_t kMostExpansion = 64;

/// No model has these, and their parsers recurse without brackets or check too little.
constexpr StringRef kUnread[] = {"affine_map", "affine_set", "distinct", "memref",
                                 "sparse",     "strided",    "vector"};

bool isWordPart(char c) { return llvm::isAlnum(c) || c == '_' || c == '.' || c == '$'; }
bool isSizePart(char c) { return llvm::isDigit(c) || c == 'x'; }
bool isAliasSigil(char c) { return c == '#' || c == '!'; }

size_t lengthOfString(StringRef text) {
  auto isEscaped = [&](size_t at) { return (at - text.take_front(at).rtrim('\\').size()) % 2; };
  size_t end = text.find('"', 1);
  while (end != StringRef::npos && isEscaped(end))
    end = text.find('"', end + 1);
  return end == StringRef::npos ? end : end + 1;
}

size_t lengthOfToken(StringRef text) {
  StringRef tail = text.drop_front();
  switch (text.front()) {
  case '"':
    return lengthOfString(text);
  case '/':
    return tail.starts_with("/") ? text.find_first_of("\n\r") : 1;
  case '-':
    return tail.starts_with(">") ? 2 : 1;
  case '%':
  case '#':
  case '!':
  case '^':
    if (size_t digits = tail.take_while(llvm::isDigit).size())
      return 1 + digits;
    return 1 + tail.take_while([](char c) { return isWordPart(c) || c == '-'; }).size();
  default:
    return text.front() == '@' || isWordPart(text.front()) ? 1 + tail.take_while(isWordPart).size()
                                                           : 1;
  }
}

StringRef peek(StringRef text) { return takeSignificant(text); }

class Checker {
public:
  explicit Checker(StringRef text) : text(text), rest(text) {}

  void run() {
    for (StringRef previous; !(rest = rest.drop_while(llvm::isSpace)).empty();) {
      StringRef token = takeToken(rest);
      if (token.starts_with("//")) {
        // MLIR finds the end of a dialect's brackets with no regard for comments.
        require(!dialectDepth, "a comment stands inside a dialect's attribute or type");
        continue;
      }
      if (alias && depth <= alias->start && beginsOperation(token))
        alias = nullptr;
      if (alias)
        alias->extent.size += std::ssize(token);
      check(token, previous);
      previous = token;
    }
  }

private:
  struct Alias {
    Extent extent;
    /// The depth of brackets at its definition.
    int64_t start = 0;
    bool isLocation = false, isComplex = false;
  };

  template <typename... Args> void require(bool holds, const char *pattern, Args... args) const {
    LATHE_REQUIRE(holds, "line {0}: {1}", text.drop_back(rest.size()).count('\n') + 1,
                  lathe::format(pattern, args...));
  }

  void check(StringRef token, StringRef previous) {
    switch (char first = token.front()) {
    case '(':
    case '[':
    case '{':
    case '<':
      hasPairs |= first == '(';
      isInResources |= first == '{' && rest.starts_with("-#");
      return require(++depth <= kDeepestBrackets, "brackets are nested more than {0} deep",
                     kDeepestBrackets);
    case ')':
    case ']':
    case '}':
    case '>':
      return close();
    case '%':
    case '#':
    case '!':
    case '^':
      return checkName(token, previous);
    case '"':
      // A blob begins with its alignment, in four bytes of which the lowest is first.
      return require(!isInResources || !token.starts_with("\"0x") || token.substr(7, 4) == "0000",
                     "a resource is cut short, or asks for too large an alignment");
    default:
      require(first != '\0', "the text holds a NUL byte");
      if (isWordPart(first))
        checkWord(token);
    }
  }

  void close() {
    depth = std::max<int64_t>(depth - 1, 0);
    if (dialectDepth == depth)
      dialectDepth.reset();
    if (literalDepth != depth)
      return;
    literalDepth.reset();
    // The parser would take a pair for two elements, and the rest from beyond them.
    StringRef after = rest;
    require(!hasPairs || (takeSignificant(after) == ":" && isComplex(after)),
            "a constant holds pairs, but its type is not complex");
  }

  /// Whether `type` begins with a complex type, or with a tensor of one.
  bool isComplex(StringRef type) const {
    StringRef token = takeSignificant(type);
    if (token == "tensor" && takeSignificant(type) == "<")
      do
        token = takeSignificant(type);
      while (!token.empty() && llvm::all_of(token, isSizePart));
    return token.starts_with("!") ? aliases.lookup(token).isComplex
                                  : token.drop_while(isSizePart) == "complex";
  }

  /// A type may follow its sizes with no space between, as in 4xf32.
  void checkWord(StringRef token) {
    if (isSizePart(token.front())) {
      size_t digits = token.starts_with("0x") ? token.substr(2).take_while(llvm::isHexDigit).size()
                                              : token.take_while(llvm::isDigit).size();
      require(token.size() <= kLongestNumber &&
                  (digits <= kLongestInteger || token.substr(digits).starts_with(".")),
              "a number or a list of sizes is too long");
    }
    StringRef word = token.drop_while(isSizePart), after = rest;
    if (word.empty() || !llvm::isAlpha(word.front()))
      return;
    StringRef next = takeSignificant(after);
    if (StringRef width = word;
        next != "=" &&
        (width.consume_front("i") || width.consume_front("si") || width.consume_front("ui")))
      checkWidth(width);
    if (next != "<" && next != "[")
      return;
    for (StringRef unread : kUnread)
      require(word != unread, "'{0}' is syntax that no model needs, and is not read", unread);
    if (word == "complex")
      require(peek(after).starts_with("f") || peek(after) == "bf16",
              "a complex number must hold floats");
    if (word == "array")
      require(peek(after) != "index" && !peek(after).starts_with("!"),
              "an array must name a type of integers or floats");
    if (word == "dense") {
      literalDepth = depth;
      hasPairs = false;
    }
  }

  void checkWidth(StringRef digits) const {
    unsigned width = 0;
    if (!digits.empty() && llvm::all_of(digits, llvm::isDigit))
      require(!digits.getAsInteger(10, width) && width >= 1 && width <= kWidestInteger,
              "an integer type must have 1 to {0} bits", kWidestInteger);
  }

  void checkName(StringRef token, StringRef previous) {
    // That is an arrow inside a dialect's brackets, and a bracket elsewhere.
    require(!token.ends_with("-") || !rest.starts_with(">"), "a name runs into an arrow");
    StringRef after = rest, next = takeSignificant(after);
    if (token.front() == '%' && next == ":")
      resultNumber(peek(after));
    if (token.front() == '#' && previous.starts_with("%"))
      useResult(previous, resultNumber(token.drop_front()));
    if (!isAliasSigil(token.front()))
      return;
    if (rest.starts_with("<"))
      dialectDepth = dialectDepth.value_or(depth);
    else if (next == "=" && !dialectDepth)
      alias = &(aliases[token] = {{}, depth, peek(after) == "loc", isComplex(after)});
    else if (auto used = aliases.find(token); used != aliases.end())
      use(used->second);
  }

  /// The number in `%a:2` or `%a#1`, or zero for another token.
  unsigned resultNumber(StringRef token) const {
    unsigned number = 0;
    if (!token.empty() && llvm::isDigit(token.front()))
      require(!token.getAsInteger(10, number) && number <= kMostResults,
              "an operation may have at most {0} results", kMostResults);
    return number;
  }

  /// The parser makes room for a name's results up to the last that is used, defined or not.
  void useResult(StringRef name, unsigned number) {
    unsigned &last = lastResults[name];
    results += std::max(number, last) - last;
    last = std::max(number, last);
    require(results <= std::ssize(text) + kMostResults, "it uses results that cannot exist");
  }

  void use(Alias used) {
    // The outermost brackets may be those of `loc`, which add no level.
    if (alias)
      alias->extent.include(used.extent, std::max<int64_t>(depth - alias->start - 1, 1));
    else if (!used.isLocation)
      expanded += used.extent.size;
    require(alias ? alias->extent.fitsFileOf(std::ssize(text))
                  : expanded <= kMostExpansion * std::ssize(text) + Extent::kMostGrowth,
            "an attribute or a type is too complex once its aliases are spelled out");
  }

  /// Nothing marks the end of an alias's definition, but none of these can be a part of it.
  bool beginsOperation(StringRef token) const {
    if (token.front() == '"')
      return peek(rest) == "(";
    return token.front() == '%' ||
           (llvm::isAlpha(token.front()) && (token == "module" || token.contains('.')));
  }

  StringRef text, rest;
  int64_t depth = 0, expanded = 0, results = 0;
  /// The depth outside the brackets of a dialect's attribute or type, and outside those of `dense`.
  std::optional<int64_t> dialectDepth, literalDepth;
  bool hasPairs = false, isInResources = false;
  llvm::StringMap<unsigned> lastResults;
  llvm::StringMap<Alias> aliases;
  /// The one that is being defined.
  Alias *alias = nullptr;
};

} // namespace

StringRef takeToken(StringRef &text) {
  StringRef token = text.take_front(lengthOfToken(text));
  text = text.drop_front(token.size());
  return token;
}

StringRef takeSignificant(StringRef &text) {
  while (!(text = text.drop_while(llvm::isSpace)).empty())
    if (StringRef token = takeToken(text); !token.starts_with("//"))
      return token;
  return {};
}

void requireSafeText(StringRef text) { Checker(text).run(); }

} // namespace lathe
