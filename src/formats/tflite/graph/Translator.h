// Turns a legal program into TFLite subgraphs.
#pragma once

#include "formats/tflite/Format.h"
#include "formats/tflite/kernels/Kernels.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/dialect/Program.h"

namespace lathe::tflite::writer {

Graph translate(mlir::ModuleOp program, const Options &options);

/// LiteRT computes some operators on constants and shapes as it prepares them, into memory of their
/// own. If that is a branch's result, IF puts other memory in its place, and the tensor later frees
/// it. So such a constant is passed in, and a branch that gives a shape is prepared as it runs.
void guardEarlyResults(Graph &graph);

/// Whether RESHAPE can be given `shape` as a constant, with -1 for an unknown size.
inline bool isSpeltByConstant(IntsRef shape) {
  int64_t unknown = llvm::count(shape, kUnknown);
  return unknown == 0 || (unknown == 1 && !llvm::is_contained(shape, 0));
}

/// Fills one subgraph.
class Translator {
public:
  Translator(Graph &graph, Subgraph &subgraph, const Options &options)
      : graph(graph), subgraph(subgraph), options(options) {}

  void translateFunction(Function function);
  void translateInitializer(mlir::ModuleOp program);

private:
  // Translator.cpp: values and control flow.
  Id declare(Val value);
  /// The slot of a value, with the quantization that its writer gave it.
  Id slotOf(Val value);
  /// The same elements, labelled with `quantization` or with none.
  Id read(Val value, const Quantization &quantization = {});
  Ids readAll(mlir::ValueRange values);
  Ids slotsOf(ArrayRef<Val> values);
  Id temporary(DType dtype, IntsRef shape);
  Id ints(IntsRef values) { return subgraph.addInts(values, name + "/ints"); }
  Id copy(Id source, const Quantization &quantization = {});
  Id sizesOf(Id source, int64_t rank);
  Operator &add(Code code, Ids inputs, Ids outputs, OptionTable table = {});
  /// Adds the operator that gives the results of `op`.
  Operator &finish(mlir::Operation *op, Code code, Ids inputs, OptionTable table = {});
  Id reshaped(Id source, IntsRef shape, Id result);

  void translateOps(mlir::Block &block);
  void translateOp(mlir::Operation *op);
  /// Makes sure that each output has a slot of its own, which an operator writes.
  void separateOutputs(bool passesInputs);
  int32_t translateRegion(mlir::Region &region, ArrayRef<Val> captured, StringRef role);
  void translateWhile(WhileOp op);
  void translateIf(IfOp op);
  /// LiteRT starts a seeded stream over whenever it prepares the op, which with unknown sizes may
  /// be at each call. Only a TFLite source means that.
  bool keepsSeeds(RandomOp op);

  // Variables.cpp: state.
  Id handleOf(StringRef variable);
  void assign(VariableOp variable, Id value);
  void translateRead(ReadOp op);
  /// The slot of a variable that `isTensor`.
  Id tensorOf(VariableOp variable);

  // Composites.cpp and Recurrent.cpp: the ops that stay whole.
  void translateComposite(mlir::Operation *op);
  void translate(RecurrentOp op);

  // Kept.cpp: the custom and the kept operators of the source.
  void translateForeign(CustomOp op);

  // Operators.cpp: computations.
  void translateComputation(mlir::Operation *op);
  Id transposed(Id source, IntsRef perm);
  Id biasOf(Val bias, int64_t channels);
  void translate(UnaryOp op, Code code);
  void translate(BinaryOp op, Code code);
  void translate(ReshapeOp op, Code code);
  void translate(SliceOp op, Code code);
  void translate(PadOp op, Code code);
  void translate(ConvOp op, Code code);
  void translate(ConvTransposeOp op, Code code);
  void translate(PoolOp op, Code code);
  void translate(ResizeOp op, Code code);
  void translate(DenseOp op, Code code);
  void translate(RandomOp op, Code code);
  void translateCustom(CustomOp op);

  Graph &graph;
  Subgraph &subgraph;
  const Options &options;
  llvm::DenseMap<mlir::Value, Id> slots;
  llvm::StringMap<Id> handles;
  std::optional<bool> mayBeSeeded;
  /// What the source calls the op at hand.
  std::string name;
};

/// A custom op's options: a string as it is, and a dictionary as a FlexBuffer map.
std::vector<uint8_t> encodeCustomOptions(mlir::Attribute options);

} // namespace lathe::tflite::writer
