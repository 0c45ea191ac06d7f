// A verified TFLite flatbuffer. Whatever follows an index checks it.
#pragma once

#include "formats/tflite/schema/Schema.h"
#include "ir/analysis/Spec.h"
#include "llvm/Support/Endian.h"

namespace lathe::tflite::reading {

/// Any vector may be absent.
template <typename Vector> int64_t lengthOf(const Vector *vector) {
  return vector ? vector->size() : 0;
}
template <typename Vector> auto listOf(const Vector *vector) {
  SmallVector<typename Vector::return_type, 6> list;
  for (int64_t i = 0; i < lengthOf(vector); ++i)
    list.push_back(vector->Get(i));
  return list;
}
/// The verifier does not see to it that 64-bit elements are aligned.
template <typename T> Ints intsOf(const flatbuffers::Vector<T> *vector) {
  Ints list;
  for (int64_t i = 0; i < lengthOf(vector); ++i)
    list.push_back(
        llvm::support::endian::read<T>(vector->Data() + i * sizeof(T), llvm::endianness::little));
  return list;
}
inline StringRef textOf(const flatbuffers::String *text) {
  return text ? StringRef(text->c_str(), text->size()) : "";
}

/// The options of `op`, or the defaults if it has none of that type.
template <typename Options> const Options &optionsOf(const schema::Operator &op) {
  constexpr auto first = schema::BuiltinOptionsTraits<Options>::enum_value;
  constexpr auto second = schema::BuiltinOptions2Traits<Options>::enum_value;
  const void *table = nullptr;
  if constexpr (first != schema::BuiltinOptions::NONE)
    table = op.builtin_options_type() == first ? op.builtin_options() : nullptr;
  else
    table = op.builtin_options_2_type() == second ? op.builtin_options_2() : nullptr;
  // A table of no fields: its field list of 4 bytes, and then the distance back to that list.
  alignas(4) static constexpr uint16_t kEmpty[] = {4, 4, 4, 0};
  return *static_cast<const Options *>(table ? table : &kEmpty[2]);
}

/// A tensor of a subgraph.
struct TensorRef {
  TensorRef(const schema::SubGraph &subgraph, int64_t index);

  const schema::Tensor *operator->() const { return table; }
  /// Never empty.
  std::string name() const;
  bool isHandle() const { return table->type() == schema::TensorType::RESOURCE; }
  /// The type that holds an element; it is wider for packed integers. Nothing if it is no number.
  std::optional<DType> heldType() const;
  DType dtype() const;
  /// The shape that LiteRT allocates at first.
  Ints shape() const;
  /// With kUnknown for the sizes that the model leaves open.
  Ints openShape() const;
  std::string typeName() const;
  std::string typeText() const { return shapeText(openShape()) + " " + typeName(); }

  const schema::SubGraph *subgraph;
  int64_t index;
  const schema::Tensor *table;
};

class ModelFile {
public:
  /// Refuses a damaged file.
  explicit ModelFile(FileRef file);

  const schema::Model &model() const { return *root; }
  StringRef bytes() const { return file->bytes(); }
  int64_t size() const { return bytes().size(); }
  StringRef bufferAt(int64_t index) const;
  const schema::SubGraph &subgraph(int64_t index) const;

  schema::BuiltinOperator codeOf(const schema::Operator &op) const;
  int32_t versionOf(const schema::Operator &op) const { return entryFor(op).version(); }
  /// "CONV_2D", or a custom op's name.
  std::string kindOf(const schema::Operator &op) const;
  bool uses(schema::BuiltinOperator code) const { return codes.contains(code); }
  StringRef customOptionsOf(const schema::Operator &op) const;

  /// The stored elements of a constant, unpacked and dense. It is null for any other tensor.
  Tensor constantOf(const TensorRef &tensor);

private:
  const schema::OperatorCode &entryFor(const schema::Operator &op) const;
  StringRef bytesAt(const flatbuffers::Vector<uint8_t> *inside, uint64_t offset,
                    uint64_t size) const;
  void countWeights(int64_t bytes);

  FileRef file;
  const schema::Model *root;
  std::set<schema::BuiltinOperator> codes;
  /// Tensors that share bytes are views of one, so that a writer stores them once.
  std::map<std::tuple<const char *, size_t, schema::TensorType>, Tensor> buffers;
  llvm::DenseMap<const schema::Tensor *, Tensor> densified;
  int64_t weightBytes = 0;
};

} // namespace lathe::tflite::reading
