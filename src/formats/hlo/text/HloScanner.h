// The words, numbers and brackets of HLO text.
#pragma once

#include "support/Refusal.h"
#include "tensor/Shape.h"

namespace lathe::hlo {

/// Each method first passes over spaces and comments, and refuses what does not fit with its line.
class HloScanner {
public:
  explicit HloScanner(StringRef text) : whole(text), rest(text) {
    rest.consume_front("\xef\xbb\xbf");
  }

  bool isAtEnd();
  bool isAt(StringRef text);
  /// Whether `text` follows with no space before it.
  bool touches(StringRef text) const { return rest.starts_with(text); }
  bool take(StringRef text);
  void expect(StringRef text);
  /// Takes `text` if it is the whole of the next word.
  bool takeWord(StringRef text);
  /// The next word, which stays, or nothing.
  StringRef peekWord();
  /// A name, an opcode or a number. The % before a name is left out.
  StringRef word();
  int64_t integer();
  /// Without its quotes and escapes.
  std::string string();
  /// An attribute's value as it is written: a string, or all up to the next space, comma or closing
  /// bracket that is outside its own brackets.
  StringRef value();
  /// Calls `element` for each one of a list that commas part, and takes `close` after them.
  void list(StringRef close, function_ref<void()> element);
  /// {1, 2, 3}
  Ints integers();

  [[noreturn]] void fail(const std::string &problem) const;

private:
  void skipSpace();
  [[noreturn]] void failToFind(StringRef wanted);

  StringRef whole, rest;
};

} // namespace lathe::hlo
