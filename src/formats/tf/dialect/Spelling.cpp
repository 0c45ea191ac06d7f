// Rewrites the spellings of earlier years, outside strings and comments.
#include "formats/tf/Format.h"
#include "ir/dialect/MlirText.h"

namespace lathe::tf {
namespace {

bool isWordPart(char c) { return llvm::isAlnum(c) || c == '_' || c == '.' || c == '$'; }

class Modernizer {
public:
  explicit Modernizer(StringRef text) : rest(text) {
    rest.consume_front("\xEF\xBB\xBF");
    out.reserve(rest.size() + rest.size() / 64);
  }

  std::string run() {
    while (!rest.empty())
      step();
    return std::move(out);
  }

private:
  StringRef take(size_t size) {
    StringRef taken = rest.take_front(size);
    rest = rest.drop_front(taken.size());
    return taken;
  }
  StringRef takeSpace() { return take(rest.size() - rest.ltrim().size()); }

  void step() {
    char c = rest.front();
    if (c == '"') {
      StringRef text = takeToken(rest);
      out += text == "\"std.return\"" ? "\"func.return\"" : text;
      if (rest.starts_with("(") && !StringRef(out).drop_back(text.size()).ends_with("@"))
        header.reset();
      if (text.starts_with("\"tf") && rest.starts_with("("))
        operandDepth = brackets.size();
    } else if (rest.starts_with("//")) {
      out += takeToken(rest);
    } else if (rest.starts_with("!tf.") || rest.starts_with("#tf.")) {
      out += take(3);
      out += "_type";
    } else if (isWordPart(c) || StringRef("%@^#!").contains(c)) {
      word(take(1 + rest.drop_front().take_while(isWordPart).size()));
    } else if (rest.starts_with("->") || rest.starts_with(">=")) {
      out += take(2);
    } else if (StringRef("([{<").contains(c)) {
      open(take(1)[0]);
    } else if (StringRef(")]}>").contains(c) && !brackets.empty()) {
      close();
    } else {
      out += take(1);
    }
  }

  void word(StringRef text) {
    StringRef next = rest.ltrim();
    if ((text == "func" || text == "builtin.func") &&
        (next.starts_with("@") || next.starts_with("private") || next.starts_with("public"))) {
      out += "func.func";
      header =
          next.starts_with("@") ? std::optional(Header{out.size(), brackets.size()}) : std::nullopt;
    } else if (text == "sym_visibility" && header && header->depth + 1 == brackets.size()) {
      visibility();
    } else if ((text == "constant" || text == "std.constant" || text == "arith.constant") &&
               StringRef(out).rtrim().ends_with("=") && next.starts_with("dense")) {
      constant();
    } else if (text == "vector" && next.starts_with("<")) {
      // The sizes of an op's runs of operands were once a dense vector.
      out += "tensor";
    } else if (text == "opaque" && rest.consume_front("<\"tf\",")) {
      out += takeSpace();
      out += "#tf_type<tensor_proto : ";
      open('<');
      out.pop_back();
    } else {
      out += text == "std.return" ? "func.return" : text;
    }
  }

  /// A function's visibility was once an attribute, and now comes before its name.
  void visibility() {
    take(rest.find('"'));
    out.insert(header->position, " " + takeSignificant(rest).trim('"').str());
    header.reset();
    StringRef space = takeSpace();
    if (StringRef before = StringRef(out).rtrim();
        !rest.consume_front(",") && before.ends_with(","))
      out[before.size() - 1] = ' ';
    out += space;
  }

  /// `constant dense<1> : tensor<i32>` is the same as a tf.Const.
  void constant() {
    // A line is searched once, however many constants it seems to have.
    StringRef line = rest.size() > searched ? StringRef() : rest.take_front(rest.find('\n'));
    searched = std::min(searched, rest.size() - line.size());
    size_t start = line.rfind("tensor<");
    size_t end = line.find('>', start);
    if (end == StringRef::npos) {
      out += "constant";
      return;
    }
    out += "\"tf.Const\"() {value =";
    const char *stop = line.data() + end;
    while (!rest.empty() && rest.data() <= stop)
      isWordPart(rest.front()) ? void(out += take(1)) : step();
    out += ("} : () -> " + line.slice(start, end + 1)).str();
  }

  void open(char bracket) {
    brackets.push_back({bracket, out.size()});
    out += bracket;
  }

  /// Properties, as in `"tf.Op"(%x) <{a = 1}> {b = 2}`, become attributes.
  void close() {
    Bracket opened = brackets.pop_back_val();
    out += take(1);
    if (opened.kind == '(' && operandDepth == brackets.size()) {
      operandDepth.reset();
      out += takeSpace();
      if (rest.consume_front("<{")) {
        out += '<';
        open('{');
        brackets.back().isProperties = true;
      }
    } else if (opened.isProperties && rest.consume_front(">")) {
      StringRef space = takeSpace();
      if (rest.starts_with("(")) {
        out += '>';
      } else {
        out[opened.position - 1] = ' ';
        bool isEmpty = StringRef(out).drop_back().rtrim().size() <= opened.position + 1;
        if (rest.consume_front("{")) {
          out.back() = isEmpty || rest.ltrim().starts_with("}") ? ' ' : ',';
          brackets.push_back({'{', opened.position});
        }
      }
      out += space;
    }
  }

  struct Bracket {
    char kind;
    size_t position;
    bool isProperties = false;
  };
  /// Where the latest function's keyword ends, until its ops begin.
  struct Header {
    size_t position, depth;
  };
  std::optional<Header> header;
  StringRef rest;
  /// How much text was left after the last line that `constant` searched.
  size_t searched = StringRef::npos;
  std::string out;
  SmallVector<Bracket> brackets;
  /// The depth around the operands of a tf op, while they are read.
  std::optional<size_t> operandDepth;
};

} // namespace

std::string modernizeText(StringRef text) {
  std::string modern = Modernizer(text).run();
  requireSafeText(modern);
  return modern;
}

} // namespace lathe::tf
