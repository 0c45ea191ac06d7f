// Emits subgraphs in the lathe dialect. Calls are inlined.
#pragma once

#include "formats/tflite/read/Budget.h"
#include "formats/tflite/read/Pruning.h"
#include "formats/tflite/read/Variables.h"
#include "ir/rewrite/Unsupported.h"

namespace lathe::tflite::reading {

/// What a tensor holds: its elements as they are stored, or else the handle of a variable.
struct Slot {
  Val value;
  std::string variable;
};
using Slots = SmallVector<Slot, 4>;

class Reader {
public:
  Reader(ModelFile &file, bool allowCustomOps)
      : file(file), allowCustomOps(allowCustomOps), budget(file) {}

  /// Refuses, all at once, the operators that have no lowering in `parts` and in what they call.
  void requireSupported(ArrayRef<Part> parts) const;

  Slots emit(const Part &part, ArrayRef<Slot> inputs);
  Slots call(int64_t subgraph, ArrayRef<Slot> inputs);
  /// Takes the initial values of variables from the subgraph that a CALL_ONCE runs.
  void initialize(const schema::Operator &callOnce);

  ModelFile &file;
  const bool allowCustomOps;
  Variables variables;
  /// Whether a kernel has multiplied floats by integer weights.
  bool hasHybridOps = false;

private:
  std::string whyUnsupported(const schema::SubGraph &subgraph, const schema::Operator &op) const;

  Budget budget;
  int64_t emitted = 0;
  /// Those that are being emitted, from the outermost in.
  SmallVector<const schema::SubGraph *> running;
};

/// The tensors of one run through a subgraph.
class Frame {
public:
  Frame(Reader &reader, const schema::SubGraph &subgraph) : reader(reader), subgraph(subgraph) {}

  /// Emits a constant when it is first used, and the read of a variable tensor each time.
  Slot load(int64_t tensor);
  /// Gives a tensor its contents, unless the caller has cut the graph there.
  void define(int64_t tensor, Slot slot);
  /// Changes a tensor in place, as the recurrent operators do with their state.
  void update(int64_t tensor, Val value);

  Reader &reader;
  const schema::SubGraph &subgraph;
  std::map<int64_t, Slot> given;

private:
  std::string variableFor(const TensorRef &tensor);

  std::map<int64_t, Slot> slots;
};

} // namespace lathe::tflite::reading
