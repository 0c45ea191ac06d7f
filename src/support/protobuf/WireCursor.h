#pragma once

#include "support/LLVM.h"

namespace lathe {

/// Reads varints and runs of bytes. Past the end it gives zeros and nothing, and is no longer ok.
struct WireCursor {
  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
      uint8_t byte = rest.front();
      rest = rest.drop_front();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80)
        return value;
    }
    ok = false;
    return 0;
  }

  StringRef take(uint64_t size) {
    ok = ok && size <= rest.size();
    StringRef taken = rest.take_front(ok ? size : 0);
    rest = rest.drop_front(taken.size());
    return taken;
  }

  bool hasMore() const { return ok && !rest.empty(); }

  StringRef rest;
  bool ok = true;
};

} // namespace lathe
