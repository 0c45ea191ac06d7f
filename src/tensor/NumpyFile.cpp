#include "tensor/NumpyFile.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "support/ScratchFile.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Regex.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

namespace lathe {
namespace {

constexpr StringRef kMagic = "\x93NUMPY";
/// zlib counts bytes in 32 bits.
constexpr size_t kChunk = 1 << 30;

/// NumPy's code for a type, such as "f4".
std::string typeCode(DType dtype) {
  const char *kind = dtype == DType::Bool ? "b"
                     : isSigned(dtype)    ? "i"
                     : isUnsigned(dtype)  ? "u"
                     : isFloat(dtype)     ? "f"
                                          : "c";
  return kind + std::to_string(byteWidth(dtype));
}

DType parseTypeCode(StringRef code) {
#define LATHE_ROW(Name, text, Type) DType::Name,
  for (DType dtype : {LATHE_DTYPES(LATHE_ROW)})
    if (typeCode(dtype) == code.drop_front())
      return dtype;
#undef LATHE_ROW
  refuse("its type {0} is not a number type", quoted(code));
}

std::string headerField(StringRef header, const char *pattern) {
  SmallVector<StringRef, 2> groups;
  LATHE_REQUIRE(llvm::Regex(pattern).match(header, &groups),
                "its header does not describe a plain array");
  return groups[1].str();
}

/// The array in `npy`, a tensor of the file's bytes.
Tensor parseNpy(const Tensor &npy) {
  StringRef bytes = npy.bytes();
  LATHE_REQUIRE(bytes.size() >= 12 && bytes.starts_with(kMagic), "it is not a NumPy array");
  bool isShort = bytes[6] == 1;
  size_t length = isShort ? llvm::support::endian::read16le(bytes.data() + 8)
                          : llvm::support::endian::read32le(bytes.data() + 8);
  StringRef header = bytes.substr(isShort ? 10 : 12, length);
  std::string code = headerField(header, "'descr': *'([^']+)'");
  DType dtype = parseTypeCode(code);
  bool isFortran = headerField(header, "'fortran_order': *(True|False)") == "True";
  std::string sizes = headerField(header, "'shape': *\\(([0-9, ]*)\\)");
  Ints shape;
  for (StringRef size : llvm::split(sizes, ','))
    if (!size.trim().empty())
      LATHE_REQUIRE(!size.trim().getAsInteger(10, shape.emplace_back()), "its shape is damaged");

  int64_t start = header.end() - bytes.begin(), needed = elementCount(shape) * byteWidth(dtype);
  LATHE_REQUIRE(npy.size() - start >= needed, "it is cut short");
  Tensor data = npy.slice(0, start, needed);
  if (int64_t width = byteWidth(partOf(dtype)); code.front() == '>')
    data = data.reshape({needed / width, width}).reverse(1);
  if (dtype == DType::Bool)
    data = data.cast(dtype);
  if (!isFortran)
    return data.reinterpret(dtype, shape);
  Ints backwards = llvm::to_vector<6>(llvm::reverse(range(shape.size())));
  return data.reinterpret(dtype, pick(shape, backwards)).transpose(backwards);
}

Tensor mappedBytes(const FileRef &file, StringRef bytes) {
  return Tensor::mapped(DType::U8, static_cast<int64_t>(bytes.size()), file, bytes);
}

/// The bytes of the entry at which `archive` stands.
Tensor readEntry(unzFile archive, const unz_file_info64 &entry, const FileRef &file) {
  // Deflate cannot shrink anything by more than this.
  constexpr uint64_t kMaxExpansion = 1032;
  LATHE_REQUIRE(unzOpenCurrentFile(archive) == UNZ_OK &&
                    entry.uncompressed_size / kMaxExpansion <= file->bytes().size(),
                "it is damaged, or not compressed with deflate");
  if (entry.compression_method == 0) {
    uint64_t start = unzGetCurrentFileZStreamPos64(archive);
    return mappedBytes(file, file->bytes().substr(start, entry.uncompressed_size));
  }
  constexpr uint64_t kPiece = 1 << 20, kLargestInMemory = 8 << 20;
  uint64_t size = entry.uncompressed_size;
  std::optional<ScratchFile> scratch;
  if (size > kLargestInMemory)
    scratch.emplace();
  Tensor bytes = Tensor::empty(DType::U8, static_cast<int64_t>(scratch ? kPiece : size));
  for (uint64_t done = 0; done < size;) {
    char *piece = bytes.data() + (scratch ? 0 : done);
    int count = unzReadCurrentFile(archive, piece, std::min(kPiece, size - done));
    LATHE_REQUIRE(count > 0, "its compressed data is damaged");
    if (scratch)
      scratch->append({piece, static_cast<size_t>(count)});
    done += count;
  }
  LATHE_REQUIRE(unzCloseCurrentFile(archive) == UNZ_OK, "its checksum is wrong");
  if (!scratch)
    return bytes;
  FileRef inflated = scratch->map();
  return mappedBytes(inflated, inflated->bytes().take_front(size));
}

std::string npyHeader(const Tensor &tensor) {
  std::string fields = "{'descr': '<" + typeCode(tensor.dtype()) + "', 'fortran_order': False, ";
  fields += "'shape': (";
  for (int64_t size : tensor.shape())
    fields += std::to_string(size) + ", ";
  fields += ")}";
  fields.resize(llvm::alignTo(fields.size() + 11, 64) - 11, ' ');
  fields += '\n';
  return kMagic.str() +
         std::string{1, 0, static_cast<char>(fields.size()),
                     static_cast<char>(fields.size() >> 8)} +
         fields;
}

/// Lets minizip, which goes back to fill in each entry's header, write to an LLVM stream.
struct ZipSink {
  zlib_filefunc64_def functions() {
    zlib_filefunc64_def table{};
    table.opaque = this;
    table.zopen64_file = [](void *self, const void *, int) { return self; };
    table.zclose_file = table.zerror_file = [](void *, void *) { return 0; };
    table.ztell64_file = [](void *self, void *) { return static_cast<ZipSink *>(self)->position; };
    table.zseek64_file = [](void *self, void *, ZPOS64_T offset, int) -> long {
      static_cast<ZipSink *>(self)->position = offset;
      return 0;
    };
    table.zwrite_file = [](void *self, void *, const void *data, uLong size) {
      auto &sink = *static_cast<ZipSink *>(self);
      if (sink.position == sink.out.tell())
        sink.out.write(static_cast<const char *>(data), size);
      else
        sink.out.pwrite(static_cast<const char *>(data), size, sink.position);
      sink.position += size;
      return size;
    };
    return table;
  }

  llvm::raw_pwrite_stream &out;
  ZPOS64_T position = 0;
};

} // namespace

bool isNpy(StringRef path) { return MappedFile::open(path)->bytes().starts_with(kMagic); }

Tensor readNpy(StringRef path) {
  FileRef file = MappedFile::open(path);
  try {
    return parseNpy(mappedBytes(file, file->bytes()));
  } catch (const Refusal &refusal) {
    refuse("cannot read {0}: {1}", quoted(path), refusal.what());
  }
}

std::vector<NamedTensor> readNpz(StringRef path, function_ref<bool(StringRef)> isWanted) {
  FileRef file = MappedFile::open(path);
  std::vector<NamedTensor> arrays;
  // An archive without entries starts with its end record, and minizip does not open it.
  if (file->bytes().starts_with("PK\5\6"))
    return arrays;
  unzFile archive = unzOpen64(path.str().c_str());
  LATHE_REQUIRE(archive,
                "{0} is not a whole .npz file\nnote: write one with numpy.savez(file, NAME=array)",
                quoted(path));
  llvm::scope_exit close([&] { unzClose(archive); });
  std::string buffer(1 << 16, '\0');
  for (int status = unzGoToFirstFile(archive); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive)) {
    unz_file_info64 entry;
    LATHE_REQUIRE(status == UNZ_OK &&
                      unzGetCurrentFileInfo64(archive, &entry, buffer.data(), buffer.size(),
                                              nullptr, 0, nullptr, 0) == UNZ_OK,
                  "{0} is a damaged .npz file", quoted(path));
    StringRef name(buffer.data(), entry.size_filename);
    name.consume_back(".npy");
    try {
      bool isRead = !isWanted || isWanted(name);
      arrays.push_back({name.str(), isRead ? parseNpy(readEntry(archive, entry, file)) : Tensor()});
    } catch (const Refusal &refusal) {
      refuse("cannot read the array {0} in {1}: {2}", quoted(name), quoted(path), refusal.what());
    }
  }
  return arrays;
}

void writeNpz(ArrayRef<NamedTensor> arrays, llvm::raw_pwrite_stream &out) {
  constexpr uLong kUtf8Names = 1 << 11;
  ZipSink sink{out};
  zlib_filefunc64_def functions = sink.functions();
  zipFile archive = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions);
  llvm::scope_exit close([&] { zipClose(archive, nullptr); });
  auto append = [&](StringRef bytes) {
    for (; !bytes.empty(); bytes = bytes.substr(kChunk))
      zipWriteInFileInZip(archive, bytes.data(), std::min(bytes.size(), kChunk));
  };
  for (const auto &[name, array] : arrays) {
    Tensor tensor = array.dtype() == DType::BF16 ? array.cast(DType::F32) : array;
    zip_fileinfo info{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    int status = zipOpenNewFileInZip4_64(archive, (name + ".npy").c_str(), &info, nullptr, 0,
                                         nullptr, 0, nullptr, /*method=*/0, /*level=*/0, /*raw=*/0,
                                         0, 0, 0, nullptr, 0, 0, kUtf8Names, /*zip64=*/1);
    LATHE_REQUIRE(status == ZIP_OK, "{0} cannot name an array in an .npz file", quoted(name));
    append(npyHeader(tensor));
    tensor.withBytes(append);
    zipCloseFileInZip(archive);
  }
}

} // namespace lathe
