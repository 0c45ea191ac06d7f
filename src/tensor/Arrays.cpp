#include "tensor/Arrays.h"

#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe {

Tensor toTensor(const Array &array) {
  std::optional<DType> dtype = dtypeNamed(array.dtype);
  LATHE_REQUIRE(dtype, "an array holds {0}, which is not a number", printable(array.dtype));
  return Tensor::fromBytes(
      *dtype, array.shape,
      {reinterpret_cast<const char *>(array.bytes.data()), array.bytes.size()});
}

Array toArray(StringRef name, const Tensor &tensor) {
  Array array{name.str(), nameOf(tensor.dtype()).str(), tensor.shape().vec()};
  tensor.withBytes([&](StringRef bytes) {
    auto *start = reinterpret_cast<const std::byte *>(bytes.data());
    array.bytes.assign(start, start + bytes.size());
  });
  return array;
}

} // namespace lathe
