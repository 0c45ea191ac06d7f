// A call with the values of its arguments, as a formula sees it.
#pragma once

#include "formats/torch/Export.h"
#include "ir/build/Build.h"

namespace lathe::torch {

/// An argument by its name, or a required one by its position.
struct Key {
  Key(int position) : position(position) {}
  Key(const char *name) : name(name) {}
  int position = -1;
  StringRef name;
};

class Node {
public:
  using Runner = function_ref<Vals(const Block &, ArrayRef<Val>)>;
  /// If it `widens`, 16-bit floats are seen as float32. `dtype` is that of the first result.
  Node(const Call &call, const Block &block, ArrayRef<Argument> defaults, ArrayRef<Val> operands,
       DType dtype, bool widens, Runner runner);

  /// Whether there is such an argument, and it is neither None nor an empty list.
  bool has(Key key) const {
    return !atoms(key).empty() && (atoms(key).size() > 1 || atoms(key)[0].kind != Atom::None);
  }
  ArrayRef<Atom> atoms(Key key) const;
  /// A tensor, or a number as a scalar.
  Val operator[](Key key) const;
  Val optional(Key key) const { return has(key) ? (*this)[key] : Val(); }
  /// The same in the type of the result.
  Val typed(Key key) const { return cast((*this)[key], dtype); }
  /// A None in it is null.
  Vals list(Key key) const;

  int64_t integer(Key key) const;
  bool flag(Key key) const { return has(key) && integer(key) != 0; }
  double real(Key key) const { return one(key, Atom::Number).real; }
  double real(Key key, double otherwise) const { return has(key) ? real(key) : otherwise; }
  StringRef text(Key key) const { return one(key, Atom::Text).text; }
  /// The position of a text among `choices`.
  int64_t choice(Key key, ArrayRef<StringRef> choices) const;
  Ints ints(Key key) const;
  /// Each is held within what a size can be.
  Sizes sizes(Key key) const;
  Size size(Key key) const;
  /// An axis of the first argument, counted from the front. A scalar counts as a vector.
  int64_t axis(Key key = "dim") const {
    return normalizeAxis(integer(key), std::max<int64_t>((*this)[0].rank(), 1));
  }
  Vals run(Key key, ArrayRef<Val> inputs) const {
    return runner(*one(key, Atom::Graph).graph, inputs);
  }

  /// What the file records of a tensor among the arguments or results.
  const TensorInfo &infoOf(const Atom &atom) const;
  /// Whether anything reads result `index`. A formula may give null for one that nothing does.
  bool wants(size_t index) const {
    return index < call.outputs.size() && call.outputs[index].isNamed() &&
           !StringRef(call.outputs[index].text).contains("_unused_");
  }

  /// For arguments that say nothing that the others, or the recorded types, do not.
  void passOver(ArrayRef<const char *> names) const {
    for (const char *name : names)
      find(name);
  }
  /// Refuses an argument that no formula has looked at, unless it cannot matter.
  void requireAllRead() const;

  const Call &call;
  const DType dtype;

private:
  struct Item {
    const Argument *argument;
    /// One for each atom, null where that has no name.
    Vals values;
    mutable bool isRead = false;
  };
  const Item *find(Key key) const;
  const Atom &one(Key key, Atom::Kind kind) const;

  const Block &block;
  ArrayRef<Argument> defaults;
  SmallVector<Item, 8> items;
  Runner runner;
};

} // namespace lathe::torch
