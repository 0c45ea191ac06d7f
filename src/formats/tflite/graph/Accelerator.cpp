#include "formats/tflite/graph/Accelerator.h"

#include "formats/tflite/graph/Translator.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

/// The accelerator declines a tensor of more axes.
constexpr size_t kRank = 4;

Ints paddedTo(size_t rank, IntsRef shape) { return join(Ints(rank - shape.size(), 1), shape); }
bool isSingle(const Slot &slot) { return llvm::all_equal(join(slot.shape, Ints{1})); }

bool isWhole(const Slot &slot) { return slot.dtype == I32 || slot.dtype == Bool; }
bool hasBatch(IntsRef shape) { return !shape.empty() && shape.size() < kRank && shape[0] > 1; }

/// Whether the accelerator gets the binary operator `code` of `constant` and `other` wrong.
bool isMisread(Code code, const Slot &constant, bool isFirst, const Slot &other, IntsRef result) {
  // The result gets the shape of the operand that is computed, and a base passes for the exponent.
  if (IntsRef(other.shape) != result || (code == POW && isFirst))
    return true;
  if (!isWhole(constant))
    return constant.shape.size() == result.size() && hasBatch(constant.shape);
  // One integer is passed as a float. Several always become the second operand.
  if (isSingle(constant))
    return std::abs(constant.data.toVector<int64_t>()[0]) >= 1 << 24;
  return isFirst && !llvm::is_contained({ADD, MUL, MAXIMUM, MINIMUM, EQUAL, NOT_EQUAL}, code);
}

class Mender {
public:
  explicit Mender(Subgraph &graph) : graph(graph) {}

  void run(bool isRegion) {
    for (Operator &op : std::exchange(graph.operators, {})) {
      if (op.code == DEQUANTIZE && graph[op.inputs[0]].data && graph[op.inputs[0]].dtype == F16)
        widened.insert(op.outputs[0]);
      if (op.code == SELECT_V2)
        op.inputs[0] = withRankOf(op.inputs[0], op.outputs[0]);
      if (isBinary(op.code))
        mendBinary(op);
      if (op.code == SLICE && isRegion)
        declineComputedStarts(op);
      if (op.code == FULLY_CONNECTED && isVector(op.inputs[0]) && isVector(op.outputs[0]))
        addOnRow(std::move(op));
      else
        graph.operators.push_back(std::move(op));
    }
    graph.dropUnusedSlots();
  }

private:
  bool isStored(Id id) const { return graph[id].data || widened.contains(id); }
  bool isVector(Id id) const { return graph[id].shape.size() == 1 && graph[id].shape[0] > 0; }

  Id like(Id model, const Ints &shape) {
    return graph.add({graph[model].name, graph[model].dtype, shape, {}, graph[model].quantization});
  }

  Id withRankOf(Id id, Id result) {
    const Slot &slot = graph[id];
    size_t rank = graph[result].shape.size();
    if (slot.shape.size() == rank || rank > kRank || isSingle(slot))
      return id;
    Ints shape = paddedTo(rank, slot.shape);
    if (slot.data)
      return graph.addConstant(slot.data.reshape(shape), slot.name, slot.quantization);
    if (isSpeltByConstant(shape))
      return reshaped(id, shape);
    Id longer = like(id, join(Ints{1}, slot.shape));
    graph.operators.push_back({EXPAND_DIMS, {id, graph.addInts(0, "axis")}, {longer}});
    return withRankOf(longer, result);
  }

  /// The accelerator broadcasts rightly what is computed, and leaves the RESHAPE of a constant to
  /// the CPU, which does it once.
  Id reshaped(Id id, const Ints &shape) {
    auto [copy, isNew] = copies.try_emplace({id, shape});
    if (isNew)
      graph.addReshape(id, shape, copy->second = like(id, shape), graph[id].name);
    return copy->second;
  }

  /// The accelerator would take the elements of a layer's vector for a batch.
  void addOnRow(Operator op) {
    op.inputs[0] = reshaped(op.inputs[0], paddedTo(2, graph[op.inputs[0]].shape));
    Id result = op.outputs[0], row = like(result, paddedTo(2, graph[result].shape));
    op.outputs[0] = row;
    graph.operators.push_back(std::move(op));
    graph.addReshape(row, graph[result].shape, result, graph[result].name);
  }

  /// The accelerator takes any starts that have memory for constants, and a loop or a condition has
  /// given them some before it looks. It declines int64 ones. A slice of unknown size needs no such
  /// help: its starts are known by then, or the accelerator rejects the file.
  void declineComputedStarts(Operator &op) {
    Id starts = op.inputs[1];
    const Slot &sizes = graph[op.inputs[2]];
    if (graph[starts].data || !sizes.data ||
        llvm::is_contained(graph[op.outputs[0]].shape, kUnknown))
      return;
    op.inputs[1] = graph.add({graph[starts].name, I64, graph[starts].shape});
    op.inputs[2] = graph.addConstant(sizes.data.cast(I64), sizes.name);
    graph.operators.push_back({CAST, {starts}, {op.inputs[1]}});
  }

  void mendBinary(Operator &op) {
    int side = isStored(op.inputs[1]);
    Id &id = op.inputs[side];
    const Slot &own = graph[id], &other = graph[op.inputs[1 - side]];
    const Slot &result = graph[op.outputs[0]];
    if (!isStored(id) || isStored(op.inputs[1 - side]) || result.shape.size() > kRank ||
        !TypeSet{F32, I32, Bool, I8, U8}.has(own.dtype) || llvm::is_contained(own.shape, 0))
      return;
    if (!isMisread(op.code, own, side == 0, other, result.shape)) {
      if (isWhole(own))
        id = withRankOf(id, op.outputs[0]);
    } else if (result.shape.size() == 1 && own.dtype == F32 && own.data &&
               (op.code == ADD || op.code == SUB)) {
      declineAsDifference(op, side);
    } else {
      id = reshaped(id, own.shape);
    }
  }

  /// A vector is little work, so it stays on the CPU where that takes no further operator: the
  /// accelerator declines this version of SUB, and x + c is exactly x - (-c).
  void declineAsDifference(Operator &op, int side) {
    if (op.code == ADD) {
      const Slot &term = graph[op.inputs[side]];
      auto values = term.data.toVector<float>();
      for (float &value : values)
        value = -value;
      op.inputs = {op.inputs[1 - side],
                   graph.addConstant(Tensor::of<float>(values, term.shape), term.name)};
      op.options = optionsOf(schema::CreateSubOptions, &Operator::activation, false);
    }
    op.code = SUB;
    op.version = 3;
  }

  Subgraph &graph;
  /// The results of a DEQUANTIZE of a float16 constant, which the accelerator takes for constants.
  llvm::DenseSet<Id> widened;
  std::map<std::pair<Id, Ints>, Id> copies;
};

} // namespace

bool isBinary(Code code) {
  static constexpr Code kCodes[] = {ADD,           SUB,         MUL,
                                    DIV,           FLOOR_DIV,   FLOOR_MOD,
                                    POW,           ATAN2,       MAXIMUM,
                                    MINIMUM,       EQUAL,       NOT_EQUAL,
                                    LESS,          LESS_EQUAL,  GREATER,
                                    GREATER_EQUAL, RIGHT_SHIFT, LOGICAL_AND,
                                    LOGICAL_OR,    BITWISE_XOR, SQUARED_DIFFERENCE};
  return llvm::is_contained(kCodes, code);
}

void avoidMisreadOperands(Subgraph &graph, bool isRegion) { Mender(graph).run(isRegion); }

} // namespace lathe::tflite::writer
