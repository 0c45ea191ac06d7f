#include "formats/tf/lower/Node.h"

#include "formats/tf/dialect/Dialect.h"
#include "ir/build/Bounds.h"
#include "ir/rewrite/Fold.h"
#include "support/Names.h"

namespace lathe::tf {
namespace {

template <typename Attr> Attr expect(mlir::Attribute attribute, StringRef name, StringRef what) {
  LATHE_REQUIRE(attribute, "the attribute '{0}' is missing", name);
  auto typed = dyn_cast<Attr>(attribute);
  LATHE_REQUIRE(typed, "the attribute '{0}' must be {1}", name, what);
  return typed;
}

/// Only what feeds a generator or a hash may be wider than 32 bits, so the lowerings' arithmetic
/// cannot overflow.
int64_t asInteger(mlir::Attribute attribute, StringRef name) {
  llvm::APInt value = expect<mlir::IntegerAttr>(attribute, name, "an integer").getValue();
  if (value.getBitWidth() <= 1)
    return value.getBoolValue();
  bool isWide = name.starts_with("seed") || name.ends_with("key") || name == "num_buckets";
  unsigned bits = isWide ? 64 : 32;
  LATHE_REQUIRE(value.isSignedIntN(bits), "the attribute '{0}' does not fit in {1} bits", name,
                bits);
  return value.getSExtValue();
}

double asReal(mlir::Attribute attribute, StringRef name) {
  return expect<mlir::FloatAttr>(attribute, name, "a float").getValueAsDouble();
}

StringRef asText(mlir::Attribute attribute, StringRef name) {
  return expect<mlir::StringAttr>(attribute, name, "a string").getValue();
}

template <typename T>
SmallVector<T, 6> listOf(mlir::Operation *op, StringRef name,
                         T (*convert)(mlir::Attribute, StringRef)) {
  SmallVector<T, 6> values;
  if (mlir::Attribute list = op->getAttr(name))
    for (mlir::Attribute each : expect<mlir::ArrayAttr>(list, name, "a list"))
      values.push_back(convert(each, name));
  return values;
}

} // namespace

bool Node::isResultUsed(int64_t index) const {
  return index < numResults() && !op->getResult(index).use_empty();
}

DType Node::resultType(int64_t index) const {
  LATHE_REQUIRE(index < numResults(), "result {0} is missing", index);
  std::optional<DType> dtype = llvm::TypeSwitch<mlir::Type, std::optional<DType>>(
                                   plainElementType(op->getResult(index).getType()))
                                   .Case([](Qint8Type) { return DType::I8; })
                                   .Case([](Quint8Type) { return DType::U8; })
                                   .Case([](Qint16Type) { return DType::I16; })
                                   .Case([](Quint16Type) { return DType::U16; })
                                   .Case([](Qint32Type) { return DType::I32; })
                                   .Default(toDType);
  LATHE_REQUIRE(dtype, "result {0} is not a tensor of numbers", index);
  return *dtype;
}

Val Node::operator[](int64_t index) const {
  LATHE_REQUIRE(index >= 0 && index < numOperands(), "{0} operands are too few", numOperands());
  return inputs[index];
}

Vals Node::operands(int64_t begin, int64_t skipped) const {
  LATHE_REQUIRE(begin + skipped <= numOperands(), "{0} operands are too few", numOperands());
  return Vals(inputs.begin() + begin, inputs.end() - skipped);
}

Tensor Node::constantOperand(int64_t index) const {
  Val operand = (*this)[index];
  LATHE_REQUIRE(!operand.isStatic() || elementCount(operand.shape()) <= kTrackedElements,
                "operand {0} is {1}, but may have at most {2} elements", index,
                typeText(operand.spec()), kTrackedElements);
  if (std::optional<Ints> known = operand.ints())
    return Tensor::of<int64_t>(*known, operand.shape()).cast(operand.dtype());
  Tensor tensor = constantValue(operand);
  LATHE_REQUIRE(tensor && tensor.size() <= kTrackedElements,
                "operand {0} must be known at compile time", index);
  return tensor;
}

Ints Node::intsOperand(int64_t index) const {
  LATHE_REQUIRE(isInteger((*this)[index].dtype()), "operand {0} must hold integers", index);
  Ints values = constantOperand(index).toVector<int64_t>();
  for (int64_t value : values)
    LATHE_REQUIRE(llvm::isInt<32>(value), "operand {0} holds {1}, which does not fit in 32 bits",
                  index, value);
  return values;
}

int64_t Node::intOperand(int64_t index) const {
  Ints values = intsOperand(index);
  LATHE_REQUIRE(values.size() == 1, "operand {0} must be one integer", index);
  return values[0];
}

bool Node::has(StringRef name) const { return op->hasAttr(name); }

bool Node::flag(StringRef name, bool fallback) const { return integer(name, fallback) != 0; }

int64_t Node::integer(StringRef name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : asInteger(op->getAttr(name), name);
}

double Node::real(StringRef name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : asReal(op->getAttr(name), name);
}

StringRef Node::text(StringRef name, std::optional<StringRef> fallback) const {
  return fallback && !has(name) ? *fallback : asText(op->getAttr(name), name);
}

Ints Node::integers(StringRef name, std::optional<Ints> fallback) const {
  LATHE_REQUIRE(fallback || has(name), "the attribute '{0}' is missing", name);
  return has(name) ? listOf(op, name, asInteger) : *fallback;
}

SmallVector<double> Node::reals(StringRef name) const { return listOf(op, name, asReal); }

SmallVector<StringRef> Node::texts(StringRef name) const { return listOf(op, name, asText); }

std::optional<Ints> Node::shape(StringRef name) const {
  if (!has(name))
    return std::nullopt;
  auto sizes = expect<ShapeAttr>(op->getAttr(name), name, "a shape").sizes();
  if (!sizes)
    return std::nullopt;
  requireWithinLimits(*sizes);
  return Ints(*sizes);
}

Val Node::ranked(int64_t index, int64_t rank) const {
  Val operand = (*this)[index];
  LATHE_REQUIRE(operand.rank() == rank, "operand {0} must have rank {1}, but is {2}", index, rank,
                typeText(operand.spec()));
  return operand;
}

Sizes Node::sizesOperand(int64_t index, int64_t count) const {
  Val operand = (*this)[index];
  LATHE_REQUIRE(!operand.isStatic() || elementCount(operand.shape()) == count,
                "operand {0} must hold {1} integers, not {2}", index, count,
                elementCount(operand.shape()));
  return operand;
}

int64_t Node::choice(StringRef name, ArrayRef<StringRef> options,
                     std::optional<StringRef> fallback) const {
  StringRef given = text(name, fallback);
  const StringRef *found = llvm::find(options, given);
  LATHE_REQUIRE(found != options.end(), "the attribute '{0}' is {1}, but must be one of {2}", name,
                quoted(given), llvm::join(options, ", "));
  return found - options.begin();
}

} // namespace lathe::tf
