#include "formats/tflite/read/ModelFile.h"

#include "formats/tflite/read/Compression.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tflite::reading {

template <typename T>
static const T &checkedAt(const flatbuffers::Vector<flatbuffers::Offset<T>> *tables, int64_t index,
                          StringRef what) {
  int64_t count = lengthOf(tables);
  LATHE_REQUIRE(index >= 0 && index < count, "the file is damaged: it refers to {0} {1} of {2}",
                what, index, count);
  return *tables->Get(index);
}

TensorRef::TensorRef(const schema::SubGraph &subgraph, int64_t index)
    : subgraph(&subgraph), index(index), table(&checkedAt(subgraph.tensors(), index, "tensor")) {}

std::string TensorRef::name() const {
  StringRef given = textOf(table->name());
  return given.empty() ? format("tensor_{0}", index) : given.str();
}

std::optional<DType> TensorRef::heldType() const {
  if (std::optional<Packing> packing = packingOf(table->type()))
    return packing->dtype;
  return dtypeFor(table->type());
}

DType TensorRef::dtype() const {
  LATHE_REQUIRE(heldType(), "the tensor {0} is {1}, and only numbers are supported", quoted(name()),
                typeText());
  return *heldType();
}

Ints TensorRef::shape() const {
  Ints sizes = intsOf(table->shape());
  elementCount(sizes);
  return sizes;
}

Ints TensorRef::openShape() const {
  Ints sizes = shape(), signature = intsOf(table->shape_signature());
  if (signature.size() == sizes.size())
    for (auto [size, open] : llvm::zip(sizes, signature))
      size = open < 0 ? kUnknown : size;
  return sizes;
}

std::string TensorRef::typeName() const {
  std::optional<DType> type = dtypeFor(table->type());
  StringRef theirs = schema::EnumNameTensorType(table->type());
  return type ? nameOf(*type).str() : theirs.empty() ? "of an unknown type" : theirs.lower();
}

static schema::BuiltinOperator builtinIn(const schema::OperatorCode *entry) {
  return std::max(entry->builtin_code(),
                  static_cast<schema::BuiltinOperator>(entry->deprecated_builtin_code()));
}

ModelFile::ModelFile(FileRef mapped) : file(std::move(mapped)) {
  const uint8_t *start = file->bytes().bytes_begin();
  // Only buffers lie past the 2 GB that a flatbuffer can span.
  size_t size = std::min<size_t>(file->bytes().size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(start, size, /*max_depth=*/16, /*max_tables=*/size);
  LATHE_REQUIRE(schema::VerifyModelBuffer(verifier),
                "{0} is a TFLite file that is damaged or cut short", quoted(file->path()));
  root = schema::GetModel(start);
  LATHE_REQUIRE(root->version() == 3, "{0} has version {1} of the TFLite format, and not 3",
                quoted(file->path()), root->version());
  for (const schema::OperatorCode *entry : listOf(root->operator_codes()))
    codes.insert(builtinIn(entry));
}

const schema::SubGraph &ModelFile::subgraph(int64_t index) const {
  return checkedAt(root->subgraphs(), index, "subgraph");
}

const schema::OperatorCode &ModelFile::entryFor(const schema::Operator &op) const {
  return checkedAt(root->operator_codes(), op.opcode_index(), "operator code");
}

schema::BuiltinOperator ModelFile::codeOf(const schema::Operator &op) const {
  return builtinIn(&entryFor(op));
}

std::string ModelFile::kindOf(const schema::Operator &op) const {
  schema::BuiltinOperator code = codeOf(op);
  if (code == schema::BuiltinOperator::CUSTOM)
    return textOf(entryFor(op).custom_code()).str();
  StringRef name = schema::EnumNameBuiltinOperator(code);
  return name.empty() ? format("builtin {0}", static_cast<int>(code)) : name.str();
}

StringRef ModelFile::bytesAt(const flatbuffers::Vector<uint8_t> *inside, uint64_t offset,
                             uint64_t size) const {
  if (offset <= 1)
    return inside ? llvm::toStringRef(ArrayRef(inside->data(), inside->size())) : "";
  StringRef all = file->bytes();
  LATHE_REQUIRE(offset <= all.size() && size <= all.size() - offset,
                "the file is cut short: it has {0} bytes, and refers to {1} at offset {2}",
                all.size(), size, offset);
  return all.substr(offset, size);
}

StringRef ModelFile::bufferAt(int64_t index) const {
  if (index == 0)
    return "";
  const schema::Buffer &buffer = checkedAt(root->buffers(), index, "buffer");
  return bytesAt(buffer.data(), buffer.offset(), buffer.size());
}

StringRef ModelFile::customOptionsOf(const schema::Operator &op) const {
  return bytesAt(op.custom_options(), op.large_custom_options_offset(),
                 op.large_custom_options_size());
}

/// Sparse tensors expand, and buffers may overlap.
void ModelFile::countWeights(int64_t bytes) {
  constexpr int64_t kExpansion = 200, kFreeBytes = 128 << 20;
  weightBytes += bytes;
  LATHE_REQUIRE(weightBytes <= std::max(kExpansion * size(), kFreeBytes),
                "the weights expand to more than {0} times the size of the file", kExpansion);
}

Tensor ModelFile::constantOf(const TensorRef &tensor) {
  LATHE_REQUIRE(tensor->external_buffer() == 0,
                "the weights {0} are in another file, which is not supported\n"
                "note: export the model with its weights inside",
                quoted(tensor.name()));
  StringRef bytes = bufferAt(tensor->buffer());
  DType dtype = tensor.dtype();
  Ints shape = tensor.shape();
  int64_t count = elementCount(shape);
  if (count == 0)
    return Tensor::empty(dtype, shape);
  if (bytes.empty() && !tensor->sparsity())
    return {};

  std::optional<Packing> packing = packingOf(tensor->type());
  Tensor &all = buffers[{bytes.data(), bytes.size(), tensor->type()}];
  if (!all) {
    countWeights(bytes.size());
    int64_t whole = bytes.size() / byteWidth(dtype);
    all = Tensor::mapped(dtype, whole, file, bytes.take_front(whole * byteWidth(dtype)));
    all = packing ? unpack(all, *packing) : all;
  }
  if (tensor->sparsity()) {
    Tensor &dense = densified[tensor.table];
    if (!dense) {
      countWeights(count * byteWidth(dtype));
      dense = densify(all, shape, *tensor->sparsity(), file);
    }
    return dense;
  }
  LATHE_REQUIRE(count <= all.size(), "the file is damaged: the constant {0} is {1}, in {2} bytes",
                quoted(tensor.name()), tensor.typeText(), bytes.size());
  return all.slice(0, 0, count).reshape(shape);
}

} // namespace lathe::tflite::reading
