// What the lowering of one TFLite operator sees.
#pragma once

#include "formats/tflite/read/Encoding.h"
#include "formats/tflite/read/Reader.h"

namespace lathe::tflite::reading {

/// An operator, with its operands already emitted. A lowering computes on real numbers: operands
/// are dequantized as it asks for them, and float results are quantized where the file says so.
class Node {
public:
  Node(Frame &frame, int64_t position);

  template <typename Options> const Options &options() const { return optionsOf<Options>(op); }
  Reader &reader() const { return frame.reader; }
  int64_t numOperands() const { return operands.size(); }
  int64_t numResults() const { return results.size(); }
  TensorRef operand(int64_t index) const;
  TensorRef result(int64_t index = 0) const;
  DType resultType(int64_t index = 0) const { return result(index).dtype(); }
  std::optional<Encoding> encodingOf(const TensorRef &tensor) const;

  /// Whether an optional operand is there.
  bool has(int64_t index) const;
  /// An operand's real values.
  Val operator[](int64_t index) const;
  Vals all() const;
  /// An operand as it is stored, which is as integers if it is quantized.
  Val stored(int64_t index) const;
  /// An operand whose elements are only moved to the result. Kernels copy its bytes, so it is
  /// dequantized only if the result is quantized in the same way.
  Val moved(int64_t index = 0) const;
  /// An operand's real values in another shape. No op stands between dequantizing and their use.
  Val reshaped(int64_t index, const Sizes &shape) const;
  /// The real values of weights. They are transposed as stored.
  Val weights(int64_t index, IntsRef perm = {}) const;
  /// The bias for the product of two operands, or null if it is absent.
  Val bias(int64_t index, int64_t input, int64_t filter) const;
  /// An operand that must be known at compile time, and is `bounded`.
  Ints ints(int64_t index) const;
  int64_t integer(int64_t index) const;

  /// The operands from `begin` on, which may be handles.
  Slots slots(int64_t begin = 0) const;
  /// The variable that an operand is the handle of.
  const std::string &variable(int64_t index) const;
  /// Gives the results their contents directly, where some may be handles. Returns no values.
  Vals define(ArrayRef<Slot> contents);
  /// Writes real values to an operand that holds state.
  void update(int64_t index, Val value) const;
  /// `count` results, each emitted under its own name.
  Vals eachResult(int64_t count, function_ref<Val(int64_t)> emitOne) const;
  /// Gives the results what a lowering returned.
  void finish(ArrayRef<Val> values);
  /// As a `custom` op over these operands.
  Vals asCustom(ArrayRef<Val> values, mlir::Attribute options) const {
    return frame.subgraph.emitCustom(position, values, options);
  }

  const schema::Operator &op;

private:
  Val store(Val value, const TensorRef &tensor) const;

  Frame &frame;
  int64_t position;
  IntsRef operands, results;
  Slots inputs;
  bool isDefined = false;
};

/// Refuses a list of axes or sizes that is longer, or has larger numbers, than any tensor needs.
Ints bounded(Ints values);
template <typename T> Ints bounded(const flatbuffers::Vector<T> *vector) {
  return bounded(intsOf(vector));
}

using Lowering = std::function<Vals(Node &)>;

struct Lowerings {
  std::map<schema::BuiltinOperator, Lowering> builtin;
  std::map<std::string, Lowering> custom;
};

/// The lowering of each operator. ops/ fills it.
const Lowerings &lowerings();
/// Null if it has none.
const Lowering *loweringFor(const ModelFile &file, const schema::Operator &op);

/// An unknown custom operator as a `custom` op, with the bytes of its options.
Vals passThrough(Node &node);

} // namespace lathe::tflite::reading
