#include "formats/tflite/read/Node.h"

#include "formats/tflite/read/Keep.h"
#include "ir/rewrite/Fold.h"
#include "support/Limits.h"
#include "support/Names.h"

namespace lathe::tflite::reading {

/// Padding has two numbers for each axis.
static void requireShort(int64_t length) {
  LATHE_REQUIRE(length <= 2 * limits::kRank,
                "it has a list of {0} axes or sizes, and the limit is {1}", length,
                2 * limits::kRank);
}

Ints bounded(Ints values) {
  requireShort(values.size());
  for (int64_t value : values)
    LATHE_REQUIRE(llvm::isInt<32>(value), "its axis or size {0} does not fit in 32 bits", value);
  return values;
}

const Lowering *loweringFor(const ModelFile &file, const schema::Operator &op) {
  if (file.codeOf(op) == schema::BuiltinOperator::CUSTOM) {
    auto found = lowerings().custom.find(file.kindOf(op));
    return found == lowerings().custom.end() ? nullptr : &found->second;
  }
  auto found = lowerings().builtin.find(file.codeOf(op));
  return found == lowerings().builtin.end() ? nullptr : &found->second;
}

Node::Node(Frame &frame, int64_t position)
    : op(frame.subgraph.op(position)), frame(frame), position(position),
      operands(frame.subgraph.nodes[position].operands),
      results(frame.subgraph.nodes[position].results) {
  for (int64_t tensor : operands)
    inputs.push_back(tensor == -1 ? Slot() : frame.load(tensor));
}

TensorRef Node::result(int64_t index) const {
  LATHE_REQUIRE(index < numResults(), "its result {0} is missing", index);
  return {frame.subgraph.table, results[index]};
}

bool Node::has(int64_t index) const { return index < numOperands() && operands[index] != -1; }

TensorRef Node::operand(int64_t index) const {
  LATHE_REQUIRE(has(index), "its operand {0} is missing", index);
  return {frame.subgraph.table, operands[index]};
}

std::optional<Encoding> Node::encodingOf(const TensorRef &tensor) const {
  return Encoding::of(reader().file, tensor);
}

Val Node::stored(int64_t index) const {
  DType declared = operand(index).dtype();
  Val value = inputs[index].value;
  LATHE_REQUIRE(value && value.dtype() == declared,
                "its operand {0} is not the {1} that it should be", index, nameOf(declared));
  return value;
}

/// Kernels take wider integers at face value, whatever scale they have.
static bool isNarrow(Val x) { return bitWidth(x.dtype()) <= 16; }

Val Node::operator[](int64_t index) const {
  Val x = stored(index);
  std::optional<Encoding> encoding = isNarrow(x) ? encodingOf(operand(index)) : std::nullopt;
  return encoding ? encoding->decode(x) : x;
}

Vals Node::all() const {
  Vals values;
  for (int64_t index : range(numOperands()))
    values.push_back((*this)[index]);
  LATHE_REQUIRE(!values.empty(), "it has no operands");
  return values;
}

Val Node::moved(int64_t index) const {
  std::optional<Encoding> from = encodingOf(operand(index)), to = encodingOf(result());
  return from && to && from->isSameUniform(*to) ? (*this)[index] : stored(index);
}

Val Node::reshaped(int64_t index, const Sizes &shape) const {
  Val value = reshape((*this)[index], shape);
  std::optional<Encoding> encoding = encodingOf(operand(index));
  bool rounds = encoding && encoding->scale.rank() == 0 && value.dtype() == DType::F32;
  return rounds ? encoding->decode(encoding->encode(value)) : value;
}

Val Node::weights(int64_t index, IntsRef perm) const {
  Val w = stored(index);
  std::optional<Encoding> encoding = encodingOf(operand(index));
  if (!perm.empty()) {
    LATHE_REQUIRE(w.rank() == perm.size() && operand(index).shape().size() == perm.size(),
                  "its weights are {0}, and should have rank {1}", typeText(w.spec()), perm.size());
    w = transpose(w, perm);
    encoding = encoding ? std::optional(encoding->transposed(perm)) : std::nullopt;
  }
  if (!encoding)
    return w;
  // Kernels with float results take 8-bit weights to be signed and symmetric, whatever their type.
  if (isFloat(resultType()) && operand(index)->type() == schema::TensorType::UINT8) {
    encoding->zeroPoint = Tensor::zeros(DType::I8, encoding->scale.shape());
    w = bitcast(w, DType::I8);
  }
  return encoding->decode(w);
}

Val Node::bias(int64_t index, int64_t input, int64_t filter) const {
  if (!has(index))
    return {};
  Val b = reshape(stored(index), {-1});
  std::optional<Encoding> x = encodingOf(operand(input)), w = encodingOf(operand(filter));
  if (!isInteger(b.dtype()) || !x || !w)
    return b;
  // Kernels add it to the integer products, and so never read its own scale.
  SmallVector<float, 6> scales = w->scale.toVector<float>();
  LATHE_REQUIRE(x->scale.size() == 1, "its input has a scale for each channel");
  for (float factor = x->scale.toVector<float>()[0]; float &scale : scales)
    scale *= factor;
  Tensor scale = scales.size() == 1 ? Tensor::of<float>(scales, {}) : Tensor::of<float>(scales);
  return Encoding::symmetric(scale, b.dtype()).decode(b);
}

Ints Node::ints(int64_t index) const {
  Val x = stored(index);
  if (x.isStatic())
    requireShort(elementCount(x.shape()));
  if (std::optional<Ints> known = x.ints())
    return bounded(*known);
  Tensor computed = isInteger(x.dtype()) ? constantValue(x) : Tensor();
  LATHE_REQUIRE(computed, "its operand {0} must be constant integers",
                quoted(operand(index).name()));
  requireShort(computed.size());
  return bounded(computed.toVector<int64_t>());
}

int64_t Node::integer(int64_t index) const {
  Ints values = ints(index);
  LATHE_REQUIRE(values.size() == 1, "its operand {0} must be one integer",
                quoted(operand(index).name()));
  return values[0];
}

Slots Node::slots(int64_t begin) const {
  Slots chosen;
  for (int64_t index = begin; index < numOperands(); ++index)
    chosen.push_back(operand(index).isHandle() ? Slot{{}, variable(index)} : Slot{stored(index)});
  return chosen;
}

const std::string &Node::variable(int64_t index) const {
  LATHE_REQUIRE(has(index) && !inputs[index].variable.empty(), "its operand {0} is not a variable",
                index);
  return inputs[index].variable;
}

Vals Node::define(ArrayRef<Slot> contents) {
  frame.define(position, contents);
  isDefined = true;
  return {};
}

Val Node::store(Val value, const TensorRef &tensor) const {
  if (value.dtype() == tensor.dtype())
    return value;
  std::optional<Encoding> encoding = encodingOf(tensor);
  LATHE_REQUIRE(encoding && value.dtype() == DType::F32, "it computes {0}, but {1} is {2}",
                typeText(value.spec()), quoted(tensor.name()), tensor.typeText());
  return encoding->encode(value);
}

void Node::update(int64_t index, Val value) const {
  frame.update(operands[index], store(reshape(value, stored(index).sizes()), operand(index)));
}

Vals Node::eachResult(int64_t count, function_ref<Val(int64_t)> emitOne) const {
  LATHE_REQUIRE(count == numResults(), "it has {0} results, and should have {1}", numResults(),
                count);
  Vals values;
  for (int64_t index : range(count)) {
    Emitter named(nameLocation(Emitter::current().context(), result(index).name()));
    values.push_back(emitOne(index));
  }
  return values;
}

void Node::finish(ArrayRef<Val> values) {
  if (isDefined)
    return;
  Vals held = eachResult(values.size(), [&](int64_t i) { return store(values[i], result(i)); });
  define(llvm::map_to_vector(keepOperator(*this, held), [](Val value) { return Slot{value}; }));
}

} // namespace lathe::tflite::reading
