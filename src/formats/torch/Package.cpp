#include "formats/torch/Package.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "tensor/Shape.h"
#include "llvm/Support/MathExtras.h"

namespace lathe::torch {

static StringRef innerName(const ZipEntry &entry) { return entry.name.split('/').second; }

/// `bytes` reach from the first element to the last. It copies only elements with gaps between.
static Tensor viewOf(const TensorInfo &info, const FileRef &file, StringRef bytes) {
  Ints distinct = info.sampleShape, order = range(std::ssize(distinct));
  for (auto [size, stride] : llvm::zip(distinct, info.strides))
    size = stride == 0 ? 1 : size;
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(-info.strides[a], a) < std::pair(-info.strides[b], b);
  });
  TensorInfo laid = {.sampleShape = pick(distinct, order), .strides = pick(info.strides, order)};
  if (laid.isContiguous())
    return Tensor::mapped(*info.dtype, laid.sampleShape, file, bytes)
        .transpose(inversePermutation(order))
        .broadcast(info.sampleShape);
  int64_t width = byteWidth(*info.dtype);
  LATHE_REQUIRE(elementCount(distinct) * width <= bytes.size(),
                "a tensor whose elements overlap is not supported");
  std::string copy;
  forEachIndex(distinct, [&](IntsRef index) {
    copy += bytes.substr(
        width * std::inner_product(index.begin(), index.end(), info.strides.begin(), int64_t{0}),
        width);
  });
  return Tensor::fromBytes(*info.dtype, distinct, copy).broadcast(info.sampleShape);
}

bool Package::recognizes(const MappedFile &file) {
  if (!file.bytes().starts_with("PK\x03\x04"))
    return false;
  try {
    return llvm::any_of(listZip(file.bytes()), [](const ZipEntry &entry) {
      return innerName(entry) == "archive_format" ||
             entry.name == "serialized_exported_program.json";
    });
  } catch (const Refusal &) {
    return file.path().ends_with_insensitive(".pt2");
  }
}

Package::Package(FileRef file) : file(std::move(file)) {
  SmallVector<StringRef> names;
  for (const ZipEntry &entry : listZip(this->file->bytes())) {
    StringRef name = innerName(entry);
    entries[name] = entry;
    if (name.consume_front("models/") && name.consume_back(".json"))
      names.push_back(name);
  }
  LATHE_REQUIRE(names.size() < 2,
                "the file holds {0} programs\nnote: save one with torch.export.save", names.size());
  LATHE_REQUIRE(!names.empty() && entries.contains(lathe::format(
                                      "data/weights/{0}_weights_config.json", names[0])),
                "the file holds no program whose weights can be read without unpickling them\n"
                "note: save it with torch.export.save of PyTorch 2.9 or later");
  LATHE_REQUIRE(!entries.contains("byteorder") || bytesOf("byteorder") == "little",
                "the file was saved on a big-endian machine");
  StringRef text = bytesOf(lathe::format("models/{0}.json", names[0]));
  program = parseExport(text);
  this->file->evict(text);
  for (StringRef kind : {"weights", "constants"})
    parsePayloads(bytesOf(lathe::format("data/{0}/{1}_{0}_config.json", kind, names[0])),
                  lathe::format("data/{0}/", kind), payloads);
}

StringRef Package::bytesOf(StringRef name) const {
  auto found = entries.find(name);
  LATHE_REQUIRE(found != entries.end(), "the file is damaged: it lacks {0}", quoted(name));
  LATHE_REQUIRE(
      found->second.method == 0 && !found->second.isEncrypted,
      "its entry {0} is compressed or encrypted\nnote: give the file as torch.export.save wrote it",
      quoted(name));
  return found->second.data;
}

Tensor Package::stored(StringRef name) const {
  auto found = payloads.find(name);
  LATHE_REQUIRE(found != payloads.end(), "the file is damaged: it lacks the tensor {0}",
                quoted(name));
  const auto &[entry, isPickled, info] = found->second;
  LATHE_REQUIRE(!isPickled,
                "{0} is pickled, and nothing is unpickled; to make plain tensors of such weights, "
                "save program.run_decompositions({{})",
                quoted(name));
  LATHE_REQUIRE(info.dtype, "the type of {0} is not supported", quoted(name));
  const Ints &shape = info.sampleShape;
  if (elementCount(shape) == 0)
    return Tensor::zeros(*info.dtype, shape);
  uint64_t span = 1;
  for (auto [size, stride] : llvm::zip(shape, info.strides))
    span = llvm::SaturatingMultiplyAdd<uint64_t>(size - 1, stride, span);
  int64_t width = byteWidth(*info.dtype);
  StringRef bytes = bytesOf(entry).substr(info.offset * width);
  LATHE_REQUIRE(span <= bytes.size() / width,
                "the file is damaged, or was saved without weights: {0} has too few bytes",
                quoted(name));
  return viewOf(info, file, bytes.take_front(span * width));
}

bool Package::isShared(StringRef name) const {
  std::string entry = payloads.lookup(name).entry;
  return llvm::count_if(payloads, [&](const auto &other) { return other.second.entry == entry; }) >
         1;
}

} // namespace lathe::torch
