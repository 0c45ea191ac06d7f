#pragma once

#include <clocale>

namespace lathe {

/// While one lives, this thread's names are UTF-8 to libarchive, which follows the locale.
class UnicodeLocale {
public:
  UnicodeLocale() = default;
  UnicodeLocale(const UnicodeLocale &) = delete;
  ~UnicodeLocale() { uselocale(former); }

private:
  static locale_t unicode() {
    static locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }

  locale_t former = uselocale(unicode());
};

} // namespace lathe
