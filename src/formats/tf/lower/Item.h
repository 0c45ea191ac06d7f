// What a value of the tf dialect stands for while a module is lowered.
#pragma once

#include "format/read/Failures.h"
#include "formulas/List.h"

#include <variant>

namespace lathe::tf {

struct Item;

/// A place in the Store: a variable, a tensor array or a stack.
using Cell = int64_t;

struct Handle {
  Cell cell;
  /// A TensorFlow 1 variable, which any op may take in place of its value.
  bool isReference = false;

  bool operator==(const Handle &) const = default;
};

struct Optional {
  /// Null if it has no value.
  std::shared_ptr<const std::vector<Item>> parts;
  /// How deep other optionals nest in it. Freeing it recurses that far.
  int depth = 0;

  bool operator==(const Optional &) const = default;
};

/// An optional for each branch of an If or a Case, in which that one hands over what its gradient
/// needs. Only a branch under the same `selector` can open it.
struct Alternatives {
  Val selector;
  std::shared_ptr<const std::vector<Item>> each;

  bool operator==(const Alternatives &) const = default;
};

/// Two items are equal if they are proved to be the same value.
struct Item : std::variant<Val, List, Handle, Optional, Alternatives, const Failure *> {
  using variant::variant;

  template <typename T> const T *as() const { return std::get_if<T>(this); }
  const Failure *failure() const {
    return as<const Failure *>() ? *as<const Failure *>() : nullptr;
  }
};

using Items = std::vector<Item>;

/// "2x3 float32", "list" and so on.
inline std::string describe(const Item &item) {
  constexpr StringRef kKinds[] = {"",       "list", "resource", "optional", "branch's optional",
                                  "unknown"};
  return item.as<Val>() ? typeText(item.as<Val>()->spec()) : kKinds[item.index()].str();
}

} // namespace lathe::tf
