#pragma once

#include "support/LLVM.h"
#include "llvm/Support/JSON.h"

namespace lathe {

namespace json = llvm::json;

/// A name from a model, with any bytes that are not UTF-8 replaced.
inline std::string asUtf8(StringRef name) {
  return json::isUTF8(name) ? name.str() : json::fixUTF8(name);
}

json::Array arrayOf(const auto &items, auto convert) {
  json::Array array;
  for (const auto &item : items)
    array.push_back(convert(item));
  return array;
}

} // namespace lathe
