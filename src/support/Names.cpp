#include "support/Names.h"

#include "support/Refusal.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

namespace lathe {

/// Those that a terminal obeys, and those that break a line or turn its text around.
static bool isControl(llvm::UTF32 c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069);
}

std::string printable(StringRef name) {
  std::string text;
  for (const llvm::UTF8 *at = name.bytes_begin(); at != name.bytes_end();) {
    const llvm::UTF8 *next = at;
    llvm::UTF32 c = 0;
    if (llvm::convertUTF8Sequence(&next, name.bytes_end(), &c, llvm::strictConversion) ==
            llvm::conversionOK &&
        !isControl(c)) {
      text.append(at, next);
      at = next;
    } else {
      text += "\\x" + llvm::utohexstr(*at++, /*LowerCase=*/true, /*Width=*/2);
    }
  }
  return text;
}

std::string quoted(StringRef name) { return "'" + printable(name) + "'"; }

std::string quotedList(ArrayRef<std::string> names) {
  constexpr size_t kShown = 12;
  auto shown = llvm::map_range(names.take_front(kShown), [](StringRef n) { return quoted(n); });
  std::string text = llvm::join(shown, ", ");
  if (names.size() > kShown)
    text += format(" and {0} more", names.size() - kShown);
  return text;
}

void refuseUnknownName(StringRef kind, StringRef name, ArrayRef<std::string> known) {
  std::string message = format("there is no {0} {1}", kind, quoted(name));
  const std::string *nearest = nullptr;
  unsigned best = std::max<size_t>(2, name.size() / 2) + 1;
  for (const std::string &candidate : known) {
    unsigned distance = name.edit_distance_insensitive(candidate, true, best);
    // Two letters that have changed places are one slip.
    if (distance == 2 && std::ranges::is_permutation(name, candidate))
      distance = 1;
    if (distance < best) {
      best = distance;
      nearest = &candidate;
    }
  }
  if (nearest)
    message += format("; did you mean {0}?", quoted(*nearest));
  else if (!known.empty())
    message += "\nnote: the choices are " + quotedList(known);
  throw Refusal(message);
}

} // namespace lathe
