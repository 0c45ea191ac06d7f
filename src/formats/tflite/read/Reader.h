// Emits subgraphs in the lathe dialect. Calls are inlined.
#pragma once

#include "format/read/Scope.h"
#include "formats/tflite/read/Budget.h"
#include "formats/tflite/read/Subgraph.h"
#include "formats/tflite/read/Variables.h"
#include "formulas/Levels.h"

namespace lathe::tflite::reading {

/// What a tensor holds: its elements as they are stored, or else the handle of a variable.
struct Slot {
  Val value;
  std::string variable;
};
using Slots = SmallVector<Slot, 4>;

class Reader {
public:
  Reader(ModelFile &file, const Selection &selection)
      : file(file), subgraphs(file), walk(selection), budget(file) {}

  Slots emit(const GraphPart &part, ArrayRef<Slot> inputs);
  Slots call(int64_t subgraph, ArrayRef<Slot> inputs);
  /// Takes the initial values of variables from the subgraph that a CALL_ONCE runs.
  void initialize(const schema::Operator &callOnce);

  ModelFile &file;
  Subgraphs subgraphs;
  FlatWalk walk;
  Variables variables;
  InputRounding rounding;

private:
  Budget budget;
};

/// The tensors of one run through a subgraph.
class Frame : public Scope<Slot> {
public:
  Frame(Reader &reader, const GraphPart &part, ArrayRef<Slot> inputs)
      : Scope(part, inputs), reader(reader), subgraph(subgraphOf(part)) {}

  /// Emits a constant when it is first used, and the read of a variable tensor each time.
  Slot load(int64_t tensor);
  /// Changes a tensor in place, as the recurrent operators do with their state.
  void update(int64_t tensor, Val value);

  Reader &reader;
  const Subgraph &subgraph;

private:
  std::string variableFor(const TensorRef &tensor);
};

} // namespace lathe::tflite::reading
