// Makes nodes. A transpose makes none of its own: a tensor lies in some order of its axes, and is
// brought into another only for a node that asks for that.
#pragma once

#include "formats/onnx/write/Graph.h"
#include "ir/build/Val.h"

namespace lathe::onnx::writer {

class Writer {
public:
  explicit Writer(Model &model) : opset(model.opset), model(model) {}

  /// `x`, transposed by `order`.
  Id get(Val x, IntsRef order);
  Id operator[](Val x) { return get(x, range(x.rank())); }
  Ids all(mlir::ValueRange values);
  /// The order in which `x` needs no transpose.
  Ints orderOf(Val x) const;
  /// `x` as int64, which is the type of ONNX's sizes.
  Id longs(Val x);
  /// The int64 sizes of `x` along `axes`.
  Id sizes(Val x, IntsRef axes);

  /// Says that `id` holds `y`, transposed by `order`.
  void place(Val y, Id id, IntsRef order);
  void place(Val y, Id id) { place(y, id, range(y.rank())); }
  /// Says that `make` can write `y` in any order, of which `best` costs the least.
  void defer(Val y, IntsRef best, std::function<Id(IntsRef)> make);
  /// Says that the node of an earlier op has done the work of `op`.
  void absorb(mlir::Operation *op) { absorbed.insert(op); }

  Ids node(StringRef kind, ArrayRef<Id> inputs, size_t outputs, Settings settings);
  Id node(StringRef kind, ArrayRef<Id> inputs, Settings settings = {}) {
    return node(kind, inputs, 1, settings).front();
  }
  /// A node for the result of `op`, as it is written.
  void emit(mlir::Operation *op, StringRef kind, ArrayRef<Id> inputs, Settings settings = {}) {
    place(op->getResult(0), node(kind, inputs, settings));
  }
  Id cast(Id x, DType to);
  Id reduce(StringRef kind, Id x, IntsRef axes, bool keepsAxes);

  Id constant(const Tensor &tensor);
  Id ints(IntsRef values) { return constant(Tensor::of<int64_t>(values)); }
  Id scalar(DType dtype, double value) { return constant(Tensor::scalar(dtype, value)); }
  /// A constant of int4 or uint4, from one of 8 bits whose elements fit.
  Id packed(const Tensor &tensor);

  /// Writes the ops of `region` for these arguments, and gives what it yields.
  Ids translate(mlir::Region &region, ArrayRef<Id> arguments);
  /// A graph of the nodes that `body` makes. It takes the inputs, and gives the outputs.
  Graph *graph(ArrayRef<Spec> inputs, ArrayRef<Spec> outputs, function_ref<Ids(ArrayRef<Id>)> body);

  const int64_t opset;

private:
  /// A tensor that is no transpose of another.
  struct Root {
    Graph *graph;
    Ints order;
    std::function<Id(IntsRef)> make;
    /// By their orders, in which an axis of size 1 is -1.
    std::map<Ints, Id> copies;
  };

  /// The root of `x`, and its axis for each of those of `x`.
  std::pair<Val, Ints> viewOf(Val x) const;
  Id addWire(const Spec &type = {}, const Tensor &data = {});
  Id largeConstant(const Tensor &tensor);

  Model &model;
  Graph *current = nullptr;
  /// What new tensors are named after.
  std::string stem;
  /// They stay in place while others are added.
  std::map<const void *, Root> roots;
  llvm::DenseMap<mlir::Value, std::pair<Val, Ints>> views;
  llvm::DenseSet<mlir::Operation *> absorbed;
  /// By their types and bytes.
  llvm::StringMap<Id> smallConstants;
  /// By their sizes, and their first and last elements, which a transpose keeps.
  llvm::StringMap<Id> largeConstants;
};

inline Specs typesOf(mlir::ValueRange values) {
  return Specs(llvm::map_range(values, [](Val x) { return x.spec(); }));
}

} // namespace lathe::onnx::writer
