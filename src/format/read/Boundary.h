// The inputs and outputs of what is read: a signature's own, or those that the user chose.
#pragma once

#include "format/Selection.h"
#include "ir/dialect/Program.h"

namespace lathe {

/// An input or an output, with the number that its graph knows the tensor by.
struct Terminal {
  std::string name;
  int64_t tensor;
  /// Of an input that the user named.
  std::optional<InputChoice> choice;
};
using Terminals = std::vector<Terminal>;

Ints tensorsOf(ArrayRef<Terminal> terminals);
std::vector<std::string> namesOf(ArrayRef<Terminal> terminals);
/// The one of that name, to which ":0" may have been added or not. Null if there is none.
const Terminal *findTerminal(ArrayRef<Terminal> terminals, StringRef name);

/// An input of the type that the model declares, with the sizes that the user chose. `dtype` is
/// absent for what is no number, `shape` for an unknown rank, and `text` describes the type.
Port inputPort(const Terminal &input, std::optional<DType> dtype, std::optional<IntsRef> shape,
               StringRef text);

/// A signature and its ports.
struct Boundary {
  /// Drops the inputs that a cut has left unused, unless the user named them.
  void dropUnusedInputs(function_ref<bool(const Terminal &)> isUsed);

  std::string signature = kDefaultSignature.str();
  Terminals inputs, outputs;
  /// Whether a tensor has become a port that was none.
  bool isCut = false;
  /// Whether it is not cut, and no outputs were chosen.
  bool isWhole = true;
};

/// Finds the tensors of a graph by their names.
class TensorNames {
public:
  virtual ~TensorNames() = default;
  virtual std::optional<int64_t> find(StringRef name) = 0;
  /// To suggest in place of one that is unknown.
  virtual std::vector<std::string> names() = 0;
};

/// The names that a selection asks for, those of its state included.
std::vector<std::string> chosenInputs(const Selection &selection);
std::vector<std::string> chosenOutputs(const Selection &selection);

/// Applies --input, --output and --state to each boundary, whose graph is the one in its place. A
/// name need only be in one of them, and is looked for inside only if it is no port of any. Refuses
/// a name that none has, with the nearest among theirs and `otherNames`.
void applySelection(MutableArrayRef<Boundary> boundaries, ArrayRef<TensorNames *> graphs,
                    const Selection &selection, ArrayRef<std::string> otherNames = {});

} // namespace lathe
