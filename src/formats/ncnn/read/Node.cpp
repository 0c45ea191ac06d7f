#include "formats/ncnn/read/Node.h"

#include "support/Limits.h"

namespace lathe::ncnn {

Val Node::operator[](size_t index) const {
  LATHE_REQUIRE(index < inputs.size(), "it lacks an input");
  return inputs[index];
}

ArrayRef<double> Node::numbers(int id) const {
  return has(id) ? ArrayRef(layer.params.at(id).values) : ArrayRef<double>();
}

double Node::number(int id, double otherwise) const {
  return numbers(id).empty() ? otherwise : numbers(id).front();
}

Ints Node::ints(int id) const {
  // A port's axes are those of its tensor, and those of its blob that the tensor lacks.
  LATHE_REQUIRE(numbers(id).size() <= limits::kRank + kBlobRank,
                "its parameter {0} lists more axes than a tensor can have", id);
  return llvm::map_to_vector<6>(numbers(id), [&](double value) {
    LATHE_REQUIRE(std::abs(value) <= INT32_MAX && value == std::trunc(value),
                  "its parameter {0} is no integer", id);
    return static_cast<int64_t>(value);
  });
}

int64_t Node::integer(int id, int64_t otherwise) const {
  return numbers(id).empty() ? otherwise : ints(id).front();
}

int64_t Node::count(int id, int64_t otherwise) const {
  LATHE_REQUIRE(integer(id, otherwise) >= 1, "its parameter {0} must be positive", id);
  return integer(id, otherwise);
}

Ints Node::shape() const {
  Ints sizes;
  for (int id : shapeIds(kBlobRank))
    if (integer(id, kAutomatic) != kAutomatic)
      sizes.push_back(integer(id));
  return sizes;
}

Ints Node::storedShape() const {
  Ints sizes = shape();
  llvm::erase(sizes, 0);
  return sizes;
}

void Node::forbid(std::initializer_list<int> ids) const {
  for (int id : ids)
    LATHE_REQUIRE(number(id) == 0, "its parameter {0} is not read", id);
}

Tensor Node::nextArray() const {
  LATHE_REQUIRE(taken < stored.arrays.size(), "{0}",
                stored.whyNoMore.empty() ? "it lacks weights" : stored.whyNoMore);
  return stored.arrays[taken++];
}

Val Node::weights(IntsRef shape) const {
  Val values = constant(nextArray().reshape(shape));
  return isFloat(values.dtype()) ? cast(values, DType::F32) : values;
}

Val Node::steps(int64_t count) const {
  SmallVector<float, 6> scales = nextArray().reshape(count).toVector<float>();
  for (float &scale : scales)
    scale = scale == 0 ? 0 : 1 / scale;
  return constant(Tensor::of<float>(scales));
}

Val activated(const Node &node, Val x) {
  auto number = [&](size_t index) {
    LATHE_REQUIRE(index < node.numbers(10).size(), "its activation lacks a parameter");
    return node.numbers(10)[index];
  };
  switch (
      static_cast<ActivationCode>(std::clamp<int64_t>(node.integer(kActivation), 0, UINT8_MAX))) {
  case ActivationCode::None:
    return x;
  case ActivationCode::Relu:
    return relu(x);
  case ActivationCode::Leaky:
    return prelu(x, number(0));
  case ActivationCode::Clip:
    return clamp(x, number(0), number(1));
  case ActivationCode::Sigmoid:
    return sigmoid(x);
  case ActivationCode::Mish:
    return x * tanh(softplus(x));
  case ActivationCode::HardSwish:
    return x * clamp(x * number(0) + number(1), 0, 1);
  }
  refuse("its activation {0} is unknown", node.integer(kActivation));
}

Val onImage(Val blob, int64_t spatialRank, function_ref<Val(Val)> formula) {
  LATHE_REQUIRE(blob.rank() == spatialRank + 1, "its input must have {0} axes", spatialRank + 1);
  return moveAxis(squeeze(formula(expandAxes(moveAxis(blob, 0, -1), 0)), 0), -1, 0);
}

} // namespace lathe::ncnn
