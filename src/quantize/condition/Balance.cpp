#include "quantize/condition/Balance.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "quantize/weights/Channels.h"
#include "quantize/weights/FourBits.h"

namespace lathe::quant {
namespace {

/// The squared error, up to a factor, from rounding values with these mean `squares` with one scale
/// for each `group`, when each is then multiplied by something with the mean square in `others`.
double roundingNoise(ArrayRef<double> squares, ArrayRef<double> others, int64_t group) {
  double noise = 0;
  for (size_t at = 0; at < squares.size(); at += group) {
    ArrayRef<double> own = squares.slice(at, group);
    // The largest of n even normal values has a square of about 2 ln n.
    double even = 2 * std::log(group) * llvm::sum_of(own) / static_cast<double>(group);
    noise += (*llvm::max_element(own) + even) * llvm::sum_of(others.slice(at, group));
  }
  return noise;
}

/// The mean square of each column, as it is rounded but for the gains.
std::vector<double> weightSquares(const Columns &columns, const Balance &balance) {
  std::vector<double> squares = columns.weights;
  if (balance.subtractsCommon)
    for (auto [square, common] : llvm::zip(squares, columns.common))
      square = std::max(square - double{common} * common, 0.0);
  return squares;
}

double expectedNoise(const Columns &columns, const Balance &balance, Mode mode) {
  auto n = std::ssize(columns.weights);
  std::vector<double> inputs(n), variances(n), weights = weightSquares(columns, balance);
  for (int64_t i = 0; i < n; ++i) {
    double square = double{balance.gains[i]} * balance.gains[i];
    variances[i] = columns.variances[i] / square;
    inputs[i] = variances[i] + (balance.subtractsMean ? 0 : columns.offsets[i] / square);
    weights[i] *= square;
  }
  // The bias takes out what the weights' errors do to the mean. Four bits have 16 times the step.
  double noise = mode == Mode::Weights4 ? 256 * roundingNoise(weights, variances, kBlockSize)
                                        : roundingNoise(weights, variances, n);
  return noise + (mode == Mode::Weights8 ? 0 : roundingNoise(inputs, weights, n));
}

/// The roots of `squares`, raised so that a channel that was idle in the samples may still wake.
std::vector<double> flooredRoots(ArrayRef<double> squares) {
  constexpr double kFloor = 0.25;
  double floor = 0;
  for (double square : squares)
    floor += std::sqrt(square) / static_cast<double>(squares.size()) * kFloor;
  std::vector<double> roots;
  for (double square : squares)
    roots.push_back(std::sqrt(square + floor * floor));
  return roots;
}

/// sum(x^2 / g^2) sum(w^2 g^2) is least for g^2 = x / w. Their geometric mean is made 1.
std::vector<float> evenGains(const Columns &columns, const Balance &balance) {
  std::vector<double> logs;
  for (auto [x, w] :
       llvm::zip(flooredRoots(columns.variances), flooredRoots(weightSquares(columns, balance))))
    logs.push_back(std::log(x / w) / 2);
  double middle = llvm::sum_of(logs) / static_cast<double>(logs.size());
  std::vector<float> gains;
  for (double log : logs)
    gains.push_back(static_cast<float>(std::exp(log - middle)));
  return gains;
}

/// The operands of `x`, with the constant last, if it is such a `function`.
std::optional<std::pair<Val, Val>> withConstant(Val x, Binary function) {
  BinaryOp op = definedBy(x, function);
  if (!op)
    return std::nullopt;
  std::pair<Val, Val> operands(op.getLhs(), op.getRhs());
  if (operands.first.constant())
    std::swap(operands.first, operands.second);
  return operands.second.constant() ? std::optional(operands) : std::nullopt;
}

/// Whether `x` is divided by a root along its last axis, as the last step of a normalization.
bool isNormalized(Val x) {
  BinaryOp op = definedBy(x, Binary::Mul);
  return op && llvm::any_of(op->getOperands(), [](Val factor) {
           return definedBy(factor, Unary::Rsqrt) && factor.rank() > 0 &&
                  factor.shape().back() == 1;
         });
}

} // namespace

Balance chooseBalance(const Columns &columns, Mode mode) {
  constexpr double kLeastGain = 1.25;
  Balance best;
  double least = 0;
  for (unsigned steps = 0; steps < 8; ++steps) {
    Balance balance{(steps & 1) != 0, (steps & 2) != 0, (steps & 4) != 0};
    balance.gains = balance.hasGains ? evenGains(columns, balance)
                                     : std::vector<float>(columns.weights.size(), 1);
    // Inputs or weights that are all zero make the gains NaN, and then this is never less.
    double noise =
        expectedNoise(columns, balance, mode) * std::pow(kLeastGain, std::popcount(steps));
    if (steps == 0 || noise < least)
      std::tie(least, best) = std::pair(noise, balance);
  }
  return best;
}

std::optional<Moments> assumeUnevenInput(Val x) {
  int64_t width = x.shape().back();
  while (llvm::isa_and_present<ReshapeOp, SliceOp>(x.getDefiningOp()) &&
         Val(x.getDefiningOp()->getOperand(0)).shape().take_back() == IntsRef(width))
    x = x.getDefiningOp()->getOperand(0);
  auto sum = withConstant(x, Binary::Add);
  auto product = withConstant(sum ? sum->first : x, Binary::Mul);
  auto isRow = [&](Val row) {
    return elementCount(row.shape()) == width && row.shape().take_back() == IntsRef(width);
  };
  if (!product || !isNormalized(product->first) || !isRow(product->second) ||
      (sum && !isRow(sum->second)))
    return std::nullopt;
  SmallVector<float, 6> factors = product->second.constant().toVector<float>();
  double squares = 0;
  for (double factor : factors)
    squares += factor * factor;
  // Among even channels too, the largest value of a row is three or four times the typical one.
  constexpr double kUneven = 5;
  if (!(peakOf(factors) > kUneven * std::sqrt(squares / static_cast<double>(width))))
    return std::nullopt;
  return Moments::independent(
      sum ? sum->second.constant().toVector<float>() : SmallVector<float, 6>(width), factors);
}

Val shiftAndScale(Val x, Val offsets, Val factors) {
  if (!offsets && !factors)
    return x;
  if (auto sum = withConstant(x, Binary::Add); sum && x.hasOneUse()) {
    x = sum->first;
    offsets = offsets ? offsets + sum->second : sum->second;
  }
  if (factors) {
    auto product = withConstant(x, Binary::Mul);
    x = product && x.hasOneUse() ? product->first * (product->second * factors) : x * factors;
  }
  return !offsets ? x : x + (factors ? offsets * factors : offsets);
}

} // namespace lathe::quant
