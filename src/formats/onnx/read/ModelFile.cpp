#include "formats/onnx/read/ModelFile.h"

#include "formats/onnx/read/Narrow.h"
#include "ir/build/Bounds.h"
#include "support/Names.h"
#include "support/protobuf/ParseInPlace.h"
#include "llvm/Support/Path.h"

#include <filesystem>

namespace lathe::onnx {
namespace {

namespace fs = std::filesystem;

/// Packed floats have the bytes that raw data would.
bool staysInPlace(const google::protobuf::FieldDescriptor &field) {
  using proto::Tensor;
  return field.containing_type() == Tensor::descriptor() &&
         llvm::is_contained<int>({Tensor::kRawDataFieldNumber, Tensor::kFloatDataFieldNumber,
                                  Tensor::kDoubleDataFieldNumber},
                                 field.number());
}

template <typename T> Tensor listed(const google::protobuf::RepeatedField<T> &values) {
  return Tensor::of<T>({values.data(), static_cast<size_t>(values.size())});
}

/// The bytes of a tensor that lists its values, where each takes `width` of them.
Tensor listedBytes(const proto::Tensor &tensor, int64_t width) {
  Tensor values = tensor.float_data_size()    ? listed(tensor.float_data())
                  : tensor.double_data_size() ? listed(tensor.double_data())
                  : tensor.int64_data_size()  ? listed(tensor.int64_data())
                  : tensor.uint64_data_size() ? listed(tensor.uint64_data())
                                              : listed(tensor.int32_data());
  if (isInteger(values.dtype()))
    values = values.cast(integerType(8 * std::min<int64_t>(width, 8), false));
  return values.reinterpret(DType::U8, values.byteSize());
}

bool isWithin(const fs::path &path, const fs::path &folder) {
  fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

} // namespace

bool ModelFile::recognizes(const MappedFile &file) {
  // The first field is the version of the format, and the second any of those that follow it.
  StringRef bytes = file.bytes();
  return llvm::sys::path::extension(file.path()).equals_insensitive(".onnx") ||
         (bytes.size() > 3 && bytes[0] == '\x08' && bytes[1] >= 3 && bytes[1] < 32 &&
          StringRef("\x12\x1a\x22\x28\x32\x3a").contains(bytes[2]) &&
          !firstField(bytes, proto::Model::kOpsetImportFieldNumber).empty());
}

ModelFile::ModelFile(FileRef file, StringRef weights)
    : model(*google::protobuf::Arena::CreateMessage<proto::Model>(&arena)), file(file),
      weights(weights) {
  // The system maps many pages around each one that is read.
  constexpr int64_t kEvictedAtOnce = 4 << 20;
  const char *kept = file->bytes().data();
  auto stays = [&](const google::protobuf::FieldDescriptor &field, StringRef bytes) {
    if (bytes.data() - kept > kEvictedAtOnce) {
      file->evict(StringRef(kept, bytes.data() - kept));
      kept = bytes.data();
    }
    return staysInPlace(field);
  };
  Parsed outcome = parseInPlace(file->bytes(), file->bytes(), stays, model);
  LATHE_REQUIRE(outcome == Parsed::Whole && model.has_graph() && model.opset_import_size() > 0,
                "the ONNX model {0} is {1}\nnote: copy or export it again", quoted(file->path()),
                outcome == Parsed::Truncated ? "truncated" : "truncated or damaged");
  file->evict(file->bytes());
}

/// A download cache keeps its files in one folder, and gives out links to them. So data may lie
/// below the model's folder, or beside the file that the model is a link to.
FileRef ModelFile::openBeside(StringRef location) const {
  std::string name = location.str();
  llvm::replace(name, '\\', '/');
  fs::path own = file->path().str(), path = own.parent_path() / name;
  auto require = [&](bool isInside) {
    LATHE_REQUIRE(isInside, "its data is in {0}, which is outside the model's folder",
                  quoted(location));
  };
  require(!location.contains('\0') && fs::path(name).is_relative() &&
          isWithin(fs::path(name).lexically_normal(), "."));
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  LATHE_REQUIRE(!error && fs::is_regular_file(real, error),
                "its data is in {0}, which is missing\nnote: copy that file along with the model",
                quoted(path.string()));
  require(isWithin(real, fs::canonical(fs::absolute(own).parent_path(), error)) ||
          real.parent_path() == fs::canonical(own, error).parent_path());
  return MappedFile::open(path.string());
}

std::pair<FileRef, StringRef> ModelFile::bytesOf(const proto::Tensor &tensor) {
  if (tensor.has_left_size())
    return {file, file->bytes().substr(tensor.left_offset(), tensor.left_size())};
  if (tensor.data_location() != 1)
    return {nullptr, tensor.raw_data()};
  StringRef location;
  uint64_t offset = 0, length = StringRef::npos;
  for (const proto::Entry &entry : tensor.external_data()) {
    StringRef value = entry.value();
    if (entry.key() == "location")
      location = value;
    else if (entry.key() == "offset" || entry.key() == "length")
      LATHE_REQUIRE(!value.getAsInteger(10, entry.key() == "offset" ? offset : length),
                    "the {0} of its data is no number", entry.key());
  }
  FileRef &data = external[location];
  if (!data)
    data = weights.empty() ? openBeside(location) : MappedFile::open(weights);
  size_t size = data->bytes().size();
  LATHE_REQUIRE(offset <= size && (length == StringRef::npos || length <= size - offset),
                "its data lies past the end of {0}\nnote: copy that file again",
                quoted(data->path()));
  return {data, data->bytes().substr(offset, length)};
}

Tensor ModelFile::decode(const proto::Tensor &tensor) {
  const Narrow *narrow = Narrow::of(tensor.data_type());
  std::optional<DType> dtype = narrow ? DType::U8 : dtypeFor(tensor.data_type());
  LATHE_REQUIRE(dtype, "a tensor of {0} cannot be read", dataTypeName(tensor.data_type()));
  Ints shape(tensor.dims().begin(), tensor.dims().end());
  int64_t count = elementCount(shape);
  requireWithinLimits(shape);
  Ints stored = narrow ? Ints{llvm::divideCeilSigned(count * narrow->bits, 8)} : shape;
  auto [source, bytes] = bytesOf(tensor);
  // Without a length, external data runs to the end of its file.
  if (tensor.data_location() == 1)
    bytes = bytes.take_front(elementCount(stored) * byteWidth(*dtype));
  Tensor values = source ? Tensor::mapped(*dtype, stored, source, bytes)
                  : tensor.has_raw_data()
                      ? Tensor::fromBytes(*dtype, stored, bytes)
                      : Tensor::fromBytes(*dtype, stored,
                                          listedBytes(tensor, byteWidth(*dtype)).dense().bytes());
  return narrow ? narrow->unpack(values, shape) : values;
}

Tensor ModelFile::decode(const proto::SparseTensor &tensor) {
  Tensor values = decode(tensor.values()), indices = decode(tensor.indices());
  Ints shape(tensor.dims().begin(), tensor.dims().end());
  int64_t count = elementCount(shape);
  requireWithinLimits(shape);
  Ints sizes = indices.rank() == 2 ? shape : Ints{count}, places(values.size());
  LATHE_REQUIRE(isInteger(indices.dtype()) && indices.size() == values.size() * sizes.size(),
                "a sparse tensor needs an index for each value");
  for (auto [at, index] : llvm::enumerate(indices.toVector<int64_t>())) {
    int64_t size = sizes[at % sizes.size()], &place = places[at / sizes.size()];
    LATHE_REQUIRE(index >= 0 && index < size, "a sparse tensor has an index out of range");
    place = place * size + index;
  }
  return Tensor::deferred(values.dtype(), shape, values, [=](ArrayRef<Tensor> sources) {
    Tensor all = Tensor::zeros(sources[0].dtype(), shape), own = sources[0].dense();
    int64_t width = byteWidth(all.dtype());
    for (auto [at, place] : llvm::enumerate(places))
      std::memcpy(all.data() + place * width, own.data() + at * width, width);
    return all;
  });
}

} // namespace lathe::onnx
