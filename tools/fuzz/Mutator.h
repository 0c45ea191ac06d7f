#pragma once

#include "support/LLVM.h"

#include <google/protobuf/unknown_field_set.h>
#include <random>

namespace lathe::fuzz {

/// Changes a file in ways that mostly keep its syntax whole, and so reach the code that gives it
/// meaning. It knows protobuf's wire format, text, and the words of other binary files.
class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  /// The new pieces come from `donor`, a file of the same kind.
  void mutate(std::string &bytes, const std::string &donor);
  size_t below(size_t bound) { return random() % bound; }

private:
  using Fields = google::protobuf::UnknownFieldSet;

  void mutateMessage(Fields &fields, const Fields &donor);
  void mutateText(std::string &text, StringRef donor);
  void mutateWord(std::string &bytes);
  /// A number near `old`, or at an edge.
  uint64_t numberFor(uint64_t old);

  std::mt19937 random;
};

} // namespace lathe::fuzz
