#include "driver/Inputs.h"

#include "support/Names.h"
#include "tensor/NumpyFile.h"

namespace lathe {

Tensors readInputs(StringRef path, ArrayRef<Port> ports) {
  llvm::StringMap<Tensor> arrays;
  std::vector<std::string> names;
  for (const NamedTensor &array : path.empty() ? std::vector<NamedTensor>() : readNpz(path)) {
    arrays[array.name] = array.tensor;
    names.push_back(array.name);
  }
  Tensors inputs;
  for (auto [index, port] : llvm::enumerate(ports)) {
    Tensor tensor;
    // numpy.savez numbers the arrays that are given no names.
    for (const std::string &name : {port.name, port.name + ":0", lathe::format("arr_{0}", index)})
      tensor = tensor ? tensor : arrays.lookup(name);
    LATHE_REQUIRE(tensor, "there is no array for the input {0}, which is {1}\nnote: {2}",
                  quoted(port.name), typeText(port.spec),
                  names.empty() ? "give the inputs by name in a .npz file, with --inputs"
                                : format("{0} has {1}", quoted(path), quotedList(names)));
    // NumPy makes float64 unless told otherwise, and has no bfloat16.
    bool isWider = isFloat(port.spec.dtype) && holdsAllOf(tensor.dtype(), port.spec.dtype);
    inputs.push_back((isWider ? tensor.cast(port.spec.dtype) : tensor).resident());
  }
  return inputs;
}

/// Wide integers are often ids or sizes, so they are 0 or 1. Narrow ones are often quantized.
static Tensor seeded(DType dtype, IntsRef shape, std::mt19937_64 &generator) {
  bool isNarrow = isInteger(dtype) && bitWidth(dtype) <= 16;
  Tensor values = Tensor::empty(DType::C128, shape);
  auto signedUnit = [&] { return static_cast<double>(generator() >> 11) * 0x1p-52 - 1; };
  for (std::complex<double> &value : values.values<std::complex<double>>()) {
    if (isFloat(dtype) || isComplex(dtype))
      value = {signedUnit(), signedUnit()};
    else
      value = static_cast<double>(generator() >> (isNarrow ? 64 - bitWidth(dtype) : 63));
  }
  return (isNarrow ? values.cast(DType::I64) : values).cast(dtype);
}

Tensors seededInputs(ArrayRef<Port> ports, int64_t batch, int64_t extent) {
  std::mt19937_64 generator; // NOLINT(bugprone-random-generator-seed): runs must agree.
  llvm::DenseMap<mlir::AffineExpr, int64_t> symbols;
  Tensors inputs;
  for (const Port &port : ports) {
    Ints shape;
    for (const Dim &dim : port.spec.shape) {
      int64_t size = dim.isStatic() ? dim.value() : shape.empty() ? batch : extent;
      shape.push_back(dim.isSymbolic()
                          ? symbols.try_emplace(dim.expression(nullptr), size).first->second
                          : size);
    }
    inputs.push_back(seeded(port.spec.dtype, shape, generator));
  }
  return inputs;
}

} // namespace lathe
