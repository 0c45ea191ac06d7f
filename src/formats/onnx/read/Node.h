// A node as its formula sees it. Each accessor refuses what is missing or of the wrong kind.
#pragma once

#include "formats/onnx/read/Item.h"

namespace lathe::onnx {

namespace proto {
class Attribute;
class Node;
} // namespace proto
struct Frame;

class Node {
public:
  Node(const Frame &frame, int64_t index);

  /// Without its domain.
  StringRef kind() const;
  /// The version of the default domain.
  int64_t opset() const;

  /// Whether an input is given.
  bool has(size_t index) const { return index < items.size() && items[index]; }
  Val operator[](size_t index) const;
  /// Null if it is left out.
  Val optional(size_t index) const { return has(index) ? (*this)[index] : Val(); }
  Val ranked(size_t index, int64_t rank) const;
  /// An input of one element, as a scalar.
  Val scalar(size_t index) const { return reshape((*this)[index], {}); }
  const Vals &sequence(size_t index) const;
  /// The inputs from `first` on.
  Vals all(size_t first = 0) const;
  /// The elements of an input that must be known at compile time.
  Ints fixedInts(size_t index) const;
  int64_t fixedInt(size_t index) const;
  /// Sizes or places. One that int32 cannot hold becomes the nearest that it can.
  Sizes sizes(size_t index) const;
  /// What older opsets have in an attribute, and newer ones in an input.
  Ints intsAt(size_t index, StringRef attribute) const;
  /// The node that gives an input, if it is of that kind.
  std::optional<Node> source(size_t index, StringRef kind) const;

  int64_t numOutputs() const;
  /// Whether an output has a name.
  bool wants(int64_t output) const;

  bool has(StringRef attribute) const { return find(attribute); }
  /// Integers lie within 32 bits, so that arithmetic on them cannot overflow.
  int64_t integer(StringRef attribute, std::optional<int64_t> otherwise = {}) const;
  bool flag(StringRef attribute, bool otherwise = false) const;
  double real(StringRef attribute, double otherwise) const;
  Ints ints(StringRef attribute, IntsRef otherwise = {}) const;
  /// Of any width.
  Ints longs(StringRef attribute) const;
  SmallVector<double, 6> reals(StringRef attribute) const;
  StringRef text(StringRef attribute, StringRef otherwise = "") const;
  SmallVector<StringRef> texts(StringRef attribute) const;
  /// The place of a text among `choices`, of which the first is the default.
  int64_t choice(StringRef attribute, ArrayRef<StringRef> choices) const;
  /// The attribute `axis`, counted from the front.
  int64_t axis(int64_t rank, int64_t otherwise) const {
    return normalizeAxis(integer("axis", otherwise), rank);
  }
  DType dtype(StringRef attribute, DType otherwise) const;
  Item tensor(StringRef attribute) const;
  /// Refuses any of these attributes that is not 0, and any of these inputs.
  void forbid(ArrayRef<StringRef> attributes, IntsRef inputs = {}) const;

  /// Emits the graph in an attribute, and gives its outputs.
  Items run(StringRef attribute, ArrayRef<Item> inputs) const;
  /// Null if it is absent. In a function, an attribute may be one of the caller's.
  const proto::Attribute *find(StringRef attribute) const;

  Items items;
  const Frame &frame;
  const proto::Node &message;

private:
  const proto::Attribute &require(StringRef attribute) const;

  int64_t number;
};

} // namespace lathe::onnx
