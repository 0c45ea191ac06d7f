#include "ir/build/Val.h"

#include "ir/dialect/Ops.h"
#include "mlir/IR/DialectInterface.h"

namespace lathe {

static mlir::RankedTensorType typeOf(Val value) {
  LATHE_REQUIRE(value, "a value is missing");
  return llvm::cast<mlir::RankedTensorType>(value.getType());
}

DType Val::dtype() const { return *toDType(typeOf(*this).getElementType()); }

IntsRef Val::shape() const { return typeOf(*this).getShape(); }

Dims Val::dims() const { return Spec::of(typeOf(*this)).shape; }

Dim Val::dim(int64_t axis) const {
  axis = normalizeAxis(axis, rank());
  return shape()[axis] == kUnknown ? dims()[axis] : Dim(shape()[axis]);
}

Size Val::size(int64_t axis) const {
  axis = normalizeAxis(axis, rank());
  if (shape()[axis] != kUnknown)
    return shape()[axis];
  return Size(slice(shapeOf(*this), {axis}, {1}));
}

Sizes Val::sizes() const { return isStatic() ? Sizes(shape()) : Sizes(shapeOf(*this)); }

Size Val::count(IntsRef axes) const { return Sizes(pick(sizes(), axes)).product(); }

Tensor Val::constant() const {
  auto op = *this ? getDefiningOp<ConstantOp>() : nullptr;
  return op ? toTensor(op.getValue()) : Tensor();
}

std::optional<Ints> Val::ints() const {
  // A longer tensor is data, and may be a recipe that few bytes of a file declare.
  constexpr int64_t kMaxListed = 1 << 20;
  if (!isInteger(dtype()) || !isStatic() || elementCount(shape()) > kMaxListed)
    return std::nullopt;
  Spec known = spec();
  if (!known.values.empty() && allStatic(known.values))
    return valuesOf(known.values);
  if (Tensor tensor = constant())
    return tensor.toVector<int64_t>();
  if (known.isTrackable() && allStatic(known.elements()))
    return valuesOf(known.values);
  return std::nullopt;
}

namespace {

/// Each sweep asks about each constant, whose elements may lie in pages that were dropped.
struct Splats : mlir::DialectInterface::Base<Splats> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Splats)
  explicit Splats(mlir::Dialect *dialect) : Base(dialect) {}

  static std::optional<double> of(ConstantOp op) {
    mlir::Dialect *dialect = op->getDialect();
    auto *splats = dialect->getRegisteredInterface<Splats>();
    auto &known = (splats ? *splats : dialect->addInterface<Splats>()).known;
    if (auto found = known.find(op.getValue()); found != known.end())
      return found->second;
    std::optional<double> common = commonElement(toTensor(op.getValue()));
    return known[op.getValue()] = common;
  }

  static std::optional<double> commonElement(const Tensor &tensor) {
    auto common = [](const auto &all) {
      return llvm::all_equal(all) ? std::optional<double>(all[0]) : std::nullopt;
    };
    if (tensor.dtype() == DType::F32)
      return common(tensor.dense().values<float>());
    std::optional<double> value =
        isComplex(tensor.dtype()) ? std::nullopt : common(tensor.toVector<double>());
    // Beyond 2^53, a double does not tell one integer from the next.
    return value && isInteger(tensor.dtype()) && std::abs(*value) >= 0x1p53 ? std::nullopt : value;
  }

  llvm::DenseMap<mlir::Attribute, std::optional<double>> known;
};

} // namespace

std::optional<double> Val::splat() const {
  // Larger tensors are weights, which are not read for a guess.
  constexpr int64_t kMaxCompared = 4096;
  LATHE_REQUIRE(*this, "a value is missing");
  auto spread = getDefiningOp<BroadcastOp>();
  Val source = spread ? Val(spread.getInput()) : *this;
  auto op = source.getDefiningOp<ConstantOp>();
  int64_t count = op ? elementCount(source.shape()) : 0;
  return count == 0 || count > kMaxCompared ? std::nullopt : Splats::of(op);
}

Size::Size(Val value) {
  LATHE_REQUIRE(isInteger(value.dtype()), "a size must be an integer, not {0}",
                nameOf(value.dtype()));
  if (std::optional<Ints> known = value.ints(); known && known->size() == 1)
    fixed = std::max(known->front(), kUnknown + 1);
  else
    held = lathe::cast(reshape(value, {1}), DType::I32);
}

Dim Size::dim() const { return held ? held.spec().elements().front() : Dim(fixed); }

Val Size::val(DType dtype) const {
  if (held)
    return lathe::cast(reshape(held, {}), dtype);
  LATHE_REQUIRE(dtype != DType::I32 || llvm::isInt<32>(fixed),
                "the size {0} does not fit in 32 bits", fixed);
  return scalarOf(dtype, fixed);
}

Val Size::vector() const { return held ? held : Sizes{*this}.vector(); }

/// `known` is the result where the operands' facts decide it.
static Size compute(Binary function, const Size &a, const Size &b, const Dim &known) {
  if (known.isStatic())
    return known.value();
  LATHE_REQUIRE(!a.isStatic() || !b.isStatic(), "the sizes {0} and {1} have no {2}", a.value(),
                b.value(), nameOf(function));
  return Size(binary(function, a.vector(), b.vector()));
}

Size operator+(const Size &a, const Size &b) {
  return compute(Binary::Add, a, b, a.dim() + b.dim());
}
Size operator-(const Size &a, const Size &b) {
  return compute(Binary::Sub, a, b, a.dim() - b.dim());
}
Size operator*(const Size &a, const Size &b) {
  return compute(Binary::Mul, a, b, a.dim() * b.dim());
}
Size operator/(const Size &a, const Size &b) {
  return compute(Binary::FloorDiv, a, b, a.dim() / b.dim());
}
Size operator%(const Size &a, const Size &b) {
  return compute(Binary::FloorMod, a, b, a.dim() % b.dim());
}
Size ceilDiv(const Size &a, const Size &b) { return (a + (b - 1)) / b; }

Size smaller(const Size &a, const Size &b) {
  Dim known = a.isStatic() && b.isStatic() ? Dim(std::min(a.value(), b.value())) : Dim();
  return a == b ? a : compute(Binary::Min, a, b, known);
}
Size larger(const Size &a, const Size &b) {
  Dim known = a.isStatic() && b.isStatic() ? Dim(std::max(a.value(), b.value())) : Dim();
  return a == b ? a : compute(Binary::Max, a, b, known);
}

Sizes::Sizes(IntsRef sizes) {
  LATHE_REQUIRE(!llvm::is_contained(sizes, kUnknown), "the shape {0} must be known at compile time",
                shapeText(sizes));
  append(sizes.begin(), sizes.end());
}

Sizes::Sizes(Val tensor) {
  if (std::optional<Ints> known = tensor.ints()) {
    for (int64_t value : *known)
      push_back(std::max(value, kUnknown + 1));
    return;
  }
  LATHE_REQUIRE(tensor.isStatic() && elementCount(tensor.shape()) <= kTrackedElements,
                "a list of sizes must be short and of known length, but is {0}",
                typeText(tensor.spec()));
  Val flat = reshape(tensor, {elementCount(tensor.shape())});
  Dims elements = flat.spec().elements();
  for (int64_t index = 0; index < flat.shape()[0]; ++index)
    if (elements[index].isStatic())
      push_back(elements[index].value());
    else
      emplace_back(slice(flat, {index}, {1}));
}

Sizes Sizes::sub(int64_t begin, int64_t end) const {
  end = std::clamp<int64_t>(end, 0, size());
  begin = std::clamp<int64_t>(begin, 0, end);
  return ArrayRef<Size>(*this).slice(begin, end - begin);
}

Sizes Sizes::with(int64_t axis, const Size &value) const {
  Sizes copy = *this;
  copy[normalizeAxis(axis, size())] = value;
  return copy;
}

Size Sizes::product() const {
  return std::accumulate(begin(), end(), Size(1),
                         [](const Size &a, const Size &b) { return a * b; });
}

Val Sizes::vector() const {
  Vals parts;
  SmallVector<int32_t> run;
  auto endRun = [&] { parts.push_back(constant(Tensor::of<int32_t>(std::exchange(run, {})))); };
  for (const Size &size : *this) {
    if (size.isStatic()) {
      LATHE_REQUIRE(llvm::isInt<32>(size.value()), "the size {0} does not fit in 32 bits",
                    size.value());
      run.push_back(static_cast<int32_t>(size.value()));
      continue;
    }
    if (!run.empty())
      endRun();
    parts.push_back(size.vector());
  }
  if (!run.empty() || parts.empty())
    endRun();
  return parts.size() == 1 ? parts.front() : concat(parts, 0);
}

Val Operand::beside(const Operand &other) const {
  LATHE_REQUIRE(value || literal, "a value is missing");
  return value ? value : constant(literal.cast(other.value ? other.value.dtype() : DType::F32));
}

} // namespace lathe
