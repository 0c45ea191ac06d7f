#include "formats/tflite/graph/InPlace.h"

namespace lathe::tflite::writer {

using enum schema::BuiltinOperator;

bool isView(const Operator &op) { return op.code == RESHAPE || op.code == BITCAST; }

ArrayRef<Id> lendingOperands(const Operator &op) {
  if (llvm::is_contained({ADD, SUB, MUL, DIV}, op.code))
    return op.inputs;
  bool lendsFirst = isView(op) || op.code == DYNAMIC_UPDATE_SLICE || op.code == SOFTMAX;
  return ArrayRef(op.inputs).take_front(lendsFirst);
}

static bool mayHaveOneSize(const Slot &a, const Slot &b) {
  return llvm::is_contained(join(a.shape, b.shape), kUnknown) ||
         elementCount(a.shape) == elementCount(b.shape);
}

/// Before it overwrites an operand, LiteRT counts the readers of that and of the tensor that first
/// had the bytes, but not of those in between. So with y = a + b and z = reshape(y), z * c destroys
/// y. A SHAPE of z is a second reader that copies nothing, and that no delegate takes away.
void guardSharedBytes(Subgraph &graph) {
  std::vector<int> readers = graph.countReaders(), writers = graph.findWriters();
  llvm::DenseSet<Id> outputs(graph.outputs.begin(), graph.outputs.end());
  // Tensors whose bytes may first have been those of a tensor with one reader, and the views among
  // them whose bytes are also read under another name.
  llvm::DenseSet<Id> borrowers, exposed;
  std::vector<Operator> guarded;
  guarded.reserve(graph.operators.size());
  for (Operator &op : graph.operators) {
    for (Id id : lendingOperands(op)) {
      Id result = op.outputs[0];
      if (writers[id] < 0 || outputs.contains(result))
        continue;
      if (isView(op)) {
        if (exposed.contains(id) || (borrowers.contains(id) && readers[id] > 1))
          exposed.insert(result);
        if (borrowers.contains(id) || readers[id] == 1)
          borrowers.insert(result);
      } else if (readers[id] == 1 && mayHaveOneSize(graph[id], graph[result])) {
        if (!exposed.contains(id)) {
          borrowers.insert(result);
          continue;
        }
        Id sizes =
            graph.add({graph[id].name + "/guard", DType::I32, {std::ssize(graph[id].shape)}});
        guarded.push_back(
            {.code = SHAPE,
             .inputs = {id},
             .outputs = {sizes},
             .options = optionsOf(schema::CreateShapeOptions, schema::TensorType::INT32)});
      }
    }
    guarded.push_back(std::move(op));
  }
  graph.operators = std::move(guarded);
}

} // namespace lathe::tflite::writer
