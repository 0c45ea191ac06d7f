// A TFLite model before it is serialized, in a form that is easy to change.
#pragma once

#include "formats/tflite/kernels/Builtins.h"
#include "formats/tflite/schema/Sparsity.h"
#include "ir/analysis/Dim.h"
#include "support/Refusal.h"
#include "tensor/Tensor.h"

#include <deque>

namespace lathe::tflite::writer {

using Activation = schema::ActivationFunctionType;

/// A position among a subgraph's slots.
using Id = int32_t;
using Ids = SmallVector<Id, 4>;
constexpr Id kAbsent = -1;

/// real = (stored - zeroPoint) * scale, for the whole tensor or for each position along `axis`.
struct Quantization {
  explicit operator bool() const { return !scales.empty(); }
  bool isPerTensor() const { return scales.size() == 1; }
  bool isSymmetric() const {
    return llvm::all_of(zeroPoints, [](int64_t point) { return point == 0; });
  }
  bool operator==(const Quantization &) const = default;

  std::vector<float> scales;
  std::vector<int64_t> zeroPoints;
  int32_t axis = 0;
};

/// Where the values of a sparse tensor lie.
struct SparseTree {
  SparseLayout layout;
  /// For each level that is compressed: where each parent's children end, and their indices.
  std::vector<std::vector<int32_t>> ends, indices;
};

/// What the file calls a tensor.
struct Slot {
  std::string name;
  DType dtype = DType::F32;
  Ints shape;
  /// Null unless it is a constant.
  Tensor data;
  Quantization quantization;
  bool isHandle = false;
  /// If present, `data` holds 4-bit levels, and that slot a scale for each block of a row.
  Id blockScales = kAbsent;
  /// If set, `data` holds the bytes of integers of this narrower type.
  std::optional<schema::TensorType> packedAs;
  /// If set, `data` holds only the values that it lists.
  std::shared_ptr<const SparseTree> sparsity;
  /// Whether it is state that an operator updates in place.
  bool isVariable = false;
  /// Whether it is a copy that outlives its source, and so should share no bytes with it.
  bool liesApart = false;
};

struct Operator;

/// An operator's table of options.
struct OptionTable {
  schema::BuiltinOptions type = schema::BuiltinOptions::NONE;
  std::function<flatbuffers::Offset<void>(flatbuffers::FlatBufferBuilder &, const Operator &)>
      write;
  /// In place of `type`, for the newer operators.
  schema::BuiltinOptions2 secondType = schema::BuiltinOptions2::NONE;
};

struct Operator {
  Code code;
  Ids inputs, outputs;
  OptionTable options;
  /// The least version that its options need. `versionOf` adds what its tensors need.
  int32_t version = 1;
  Activation activation = Activation::NONE;
  /// Whether it has int8 weights beside float activations.
  bool isHybrid = false;
  /// INT32 for an int16 layer that adds up in 32 bits. FLOAT32 stands for the usual type.
  schema::TensorType biasType = schema::TensorType::FLOAT32;
  /// Whether it must run even if nothing reads its outputs.
  bool hasEffect = false;
  std::string customCode;
  std::vector<uint8_t> customOptions;
  /// The builtin that a CUSTOM operator stands for, while fusions must leave it as it is.
  std::optional<Code> keptCode;
  /// Slots without elements, which only give an integer kernel the scales of its inner values.
  Ids intermediates;
};

/// `value` as a field of the file. Refuses an integer that the field cannot hold.
template <typename Field, typename Value> Field asField(Value value) {
  if constexpr (std::is_same_v<Field, int32_t> && std::is_integral_v<Value>)
    LATHE_REQUIRE(std::in_range<Field>(value), "TFLite counts in 32 bits, and the model needs {0}",
                  value);
  return static_cast<Field>(value);
}

/// The options that `create` makes of `fields`. One that points to a member of Operator is read
/// when the file is written, after fusions have set it.
template <typename Table, typename... Parameters, typename... Fields>
OptionTable optionsOf(flatbuffers::Offset<Table> (*create)(flatbuffers::FlatBufferBuilder &,
                                                           Parameters...),
                      Fields... fields) {
  return {schema::BuiltinOptionsTraits<Table>::enum_value,
          [=](flatbuffers::FlatBufferBuilder &builder, const Operator &op) {
            auto read = [&](auto field) {
              if constexpr (std::is_member_pointer_v<decltype(field)>)
                return op.*field;
              else
                return field;
            };
            return create(builder, asField<Parameters>(read(fields))...).Union();
          }};
}

struct Subgraph {
  Id add(Slot slot);
  Id addConstant(const Tensor &data, std::string name, Quantization quantization = {});
  /// An int32 vector.
  Id addInts(IntsRef values, std::string name);
  /// Appends a DEQUANTIZE of the float16 `stored`, and returns its result.
  Id addWidened(const Tensor &stored, const std::string &name);
  /// Appends a RESHAPE. `shape` may have one unknown size.
  void addReshape(Id source, IntsRef shape, Id result, const std::string &name);
  Slot &operator[](Id id) { return slots[id]; }
  const Slot &operator[](Id id) const { return slots[id]; }

  /// For each slot, how many times operators and the outputs name it.
  std::vector<int> countReaders() const;
  /// For each slot, the position of the operator that writes it, or -1.
  std::vector<int> findWriters() const;
  /// Drops the operators and slots that neither an output nor an effect needs.
  void prune();
  void dropUnusedSlots();

  std::string name;
  std::deque<Slot> slots;
  std::vector<Operator> operators;
  Ids inputs, outputs;
};

/// The names of the inputs and outputs of the subgraph at the same position.
struct Signature {
  std::vector<std::string> inputs, outputs;
  /// If not empty, the order in which the subgraph lists them, and its name in place of the key.
  Ints inputOrder, outputOrder;
  std::string subgraphName;
};

struct Graph {
  std::deque<Subgraph> subgraphs;
  std::vector<Signature> signatures;
  std::string description = "Tensorlathe";
  /// A zip file to go behind the model.
  std::string archive;
  /// Named vectors of bytes.
  std::vector<std::pair<std::string, Tensor>> metadata;
};

} // namespace lathe::tflite::writer
