// Ops that cannot be read. A reader goes on past one, so that one refusal can list them all. What
// depends on it fails too, and it matters only if an output needs that.
#pragma once

#include "ir/rewrite/Unsupported.h"
#include "lathe/Selection.h"

#include <deque>

namespace lathe {

/// Why a value is missing: its own op failed, or that of one of its `causes`.
struct Failure {
  /// The op, if it may fail more than once and is to be listed once.
  const void *origin = nullptr;
  Unsupported::Entry entry;
  /// The arguments of an --input that would start after the op, and of an --output that would end
  /// before it. Either may be empty.
  std::string after, before;
  /// A value of a type that we lack. It is listed only if no op that uses it is.
  bool isMinor = false;
  /// Whether --allow-custom-ops would keep it.
  bool isCustom = false;
  SmallVector<const Failure *, 2> causes;
};

class Failures {
public:
  const Failure *add(Failure failure) { return &all.emplace_back(std::move(failure)); }
  /// A failure with these causes, or null if all are null.
  const Failure *merge(ArrayRef<const Failure *> causes);

private:
  std::deque<Failure> all;
};

/// "NAME=1x8", as --input takes it. `shape` is absent for an unknown rank.
std::string inputArgument(StringRef name, std::optional<IntsRef> shape);

/// Refuses with a list of the ops behind `needed`, and where to cut, unless it is null.
/// `behindText` is the part of the model that follows its strings, and makes that a CutOffer.
void refuseIfAny(const Failure *needed, const std::optional<Selection> &behindText = {});

} // namespace lathe
