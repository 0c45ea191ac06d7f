#include "support/Names.h"

#include "support/Refusal.h"
#include "llvm/ADT/StringExtras.h"

namespace lathe {

std::string printable(StringRef name) {
  std::string text;
  for (unsigned char c : name) {
    if (c < 0x20 || c == 0x7f)
      text += "\\x" + llvm::utohexstr(c, /*LowerCase=*/true, /*Width=*/2);
    else
      text += static_cast<char>(c);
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
