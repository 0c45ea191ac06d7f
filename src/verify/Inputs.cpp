#include "verify/Inputs.h"

#include "support/Names.h"
#include "tensor/Arrays.h"

namespace lathe {

/// NumPy makes float64, complex128 and int64 unless told otherwise, and has no bfloat16.
static Tensor inTypeOf(const Port &port, const Tensor &array) {
  DType given = array.dtype(), wanted = port.spec.dtype;
  if (given == DType::I64 && given != wanted && isInteger(wanted)) {
    Tensor narrow = array.cast(wanted).resident();
    LATHE_REQUIRE(narrow.toVector<double>() == array.toVector<double>(),
                  "the array for the input {0} has a value that {1} cannot hold", quoted(port.name),
                  nameOf(wanted));
    return narrow;
  }
  bool isWider = (isFloat(wanted) || isComplex(wanted)) && isComplex(given) == isComplex(wanted) &&
                 holdsAllOf(partOf(given), partOf(wanted));
  return (isWider ? array.cast(wanted) : array).resident();
}

/// What numpy.savez calls an array that is given no name.
static std::string unnamed(size_t position) { return lathe::format("arr_{0}", position); }

bool isGiven(const Inputs &inputs) {
  auto *files = std::get_if<SampleFiles>(&inputs);
  return !files || !files->empty();
}

std::vector<samples::Source> findCalls(const Inputs &given, const samples::Signature &signature) {
  auto *arrays = std::get_if<std::vector<Array>>(&given);
  if (!arrays && isGiven(given))
    return samples::findSources(std::get<SampleFiles>(given), signature);
  std::vector<NamedTensor> tensors;
  for (const Array &array : arrays ? ArrayRef(*arrays) : ArrayRef<Array>())
    tensors.push_back({array.name, toTensor(array)});
  return {{.read = [tensors](function_ref<bool(StringRef)>) { return tensors; }}};
}

Tensors readInputs(const Inputs &given, ArrayRef<Port> ports) {
  samples::Signature signature = {kDefaultSignature.str()};
  for (const Port &port : ports)
    signature.inputs.push_back({port});
  return readInputs(findCalls(given, signature).front(), ports);
}

Tensors readInputs(const Inputs &given, Function function) {
  return readInputs(findCalls(given, samples::signatureOf(function)).front(), inputsOf(function));
}

Tensors readInputs(const samples::Source &call, ArrayRef<Port> ports) {
  llvm::StringMap<Tensor> arrays;
  std::vector<std::string> names;
  for (const NamedTensor &array : call.read(nullptr)) {
    names.push_back(array.name.empty() ? unnamed(names.size()) : array.name);
    arrays[names.back()] = array.tensor;
  }
  Tensors inputs;
  for (auto [index, port] : llvm::enumerate(ports)) {
    StringRef bare = port.name;
    bare.consume_back(":0");
    Tensor tensor;
    for (const std::string &name : {port.name, bare.str(), port.name + ":0"})
      tensor = tensor ? tensor : arrays.lookup(name);
    LATHE_REQUIRE(tensor || !arrays.contains(unnamed(ports.size())),
                  "there are more arrays without names than inputs, which are {0}",
                  quotedList(llvm::map_to_vector(ports, [](const Port &p) { return p.name; })));
    tensor = tensor ? tensor : arrays.lookup(unnamed(index));
    LATHE_REQUIRE(tensor, "there is no array for the input {0}, which is {1}\nnote: {2}",
                  quoted(port.name), typeText(port.spec),
                  names.empty() ? "give the inputs with --inputs"
                                : "the arrays are " + quotedList(names));
    inputs.push_back(inTypeOf(port, tensor));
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

Tensors seededInputs(ArrayRef<Port> ports, int64_t batch, int64_t extent, uint64_t seed) {
  std::mt19937_64 generator(std::mt19937_64::default_seed + seed);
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

std::optional<std::string> tryOpenSizes(function_ref<void(int64_t, int64_t)> attempt) {
  std::string reason;
  for (auto [batch, extent] : {std::pair(2, 32), {1, 1}}) {
    try {
      attempt(batch, extent);
      return std::nullopt;
    } catch (const Refusal &refusal) {
      reason = refusal.what();
    }
  }
  return reason;
}

} // namespace lathe
