#include "tensor/files/NpyFormat.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Regex.h"

namespace lathe {
namespace {

/// NumPy has the same limit.
constexpr size_t kLongestHeader = 10'000;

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
    if (StringRef("<>|=").contains(code.front()) && typeCode(dtype) == code.drop_front())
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

} // namespace

Tensor parseNpy(const Tensor &npy) {
  StringRef bytes = npy.bytes();
  LATHE_REQUIRE(bytes.size() >= 12 && bytes.starts_with(kNpyMagic), "it is not a NumPy array");
  bool isShort = bytes[6] == 1;
  size_t length = isShort ? llvm::support::endian::read16le(bytes.data() + 8)
                          : llvm::support::endian::read32le(bytes.data() + 8);
  LATHE_REQUIRE(length <= kLongestHeader, "its header is longer than {0} bytes", kLongestHeader);
  StringRef header = bytes.substr(isShort ? 10 : 12, length);
  LATHE_REQUIRE(header.size() == length, "it is cut short");
  std::string code = headerField(header, "'descr': *'([^']+)'");
  DType dtype = parseTypeCode(code);
  bool isFortran = headerField(header, "'fortran_order': *(True|False)") == "True";
  // Python 2 wrote an L after each size.
  std::string sizes = headerField(header, "'shape': *\\(([0-9L, ]*)\\)");
  Ints shape;
  for (StringRef size : llvm::split(sizes, ','))
    if (!size.trim().empty())
      LATHE_REQUIRE(!size.trim(" L").getAsInteger(10, shape.emplace_back()),
                    "its shape is damaged");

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

std::string npyHeader(const Tensor &tensor) {
  std::string fields = "{'descr': '<" + typeCode(tensor.dtype()) + "', 'fortran_order': False, ";
  fields += "'shape': (";
  for (int64_t size : tensor.shape())
    fields += std::to_string(size) + ", ";
  fields += ")}";
  fields.resize(llvm::alignTo(fields.size() + 11, 64) - 11, ' ');
  fields += '\n';
  return kNpyMagic.str() +
         std::string{1, 0, static_cast<char>(fields.size()),
                     static_cast<char>(fields.size() >> 8)} +
         fields;
}

} // namespace lathe
