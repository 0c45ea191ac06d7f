#include "ir/analysis/Work.h"
#include "ir/ops/Kernels.h"
#include "ir/rewrite/Account.h"
#include "tensor/kernels/Fourier.h"

namespace lathe {
namespace {

using enum FftKind;

/// Longer transforms are split in two where their length allows, to keep the matrices small.
constexpr int64_t kMaxMatrixLength = 256;

int64_t spectrumSize(int64_t length) { return length / 2 + 1; }

/// The matrix of `weight(column)` * exp(sign * 2 pi i * row * column / length).
Val waves(DType dtype, int64_t rows, int64_t columns, int64_t length, double sign,
          function_ref<double(int64_t)> weight, std::optional<Unary> part = {}) {
  constexpr int64_t kMaxEntries = 1 << 24;
  LATHE_REQUIRE(rows * columns <= kMaxEntries,
                "a transform of {0} points would take a table of more than {1} numbers", length,
                kMaxEntries);
  Account::Budget &budget = Account::of(Emitter::current().context()).tableEntries;
  LATHE_REQUIRE(rows * columns <= kMaxMatrixLength * kMaxMatrixLength ||
                    budget.pay(static_cast<double>(rows * columns)),
                "the model's transforms would take tables of more than {0} numbers", budget.total);
  Tensor matrix = Tensor::empty(DType::C128, {rows, columns});
  auto *entry = matrix.values<std::complex<double>>().data();
  forEachIndex(matrix.shape(), [&](IntsRef at) {
    double angle = sign * 2 * std::numbers::pi * static_cast<double>(at[0] * at[1] % length) /
                   static_cast<double>(length);
    *entry++ = weight(at[1]) * std::polar(1.0, angle);
  });
  return constant((part ? evaluateUnary(*part, matrix) : matrix).cast(dtype));
}

Val transformByMatrix(FftKind kind, Val x, int64_t length) {
  bool isInverse = kind == Ifft || kind == Irfft;
  auto weight = [&](int64_t column) {
    // Each bin between the ends stands for its mirror image too.
    bool isPaired = kind == Irfft && column != 0 && 2 * column != length;
    return isInverse ? (isPaired ? 2.0 : 1.0) / static_cast<double>(length) : 1.0;
  };
  auto matrix = [&](Unary part) {
    return waves(partOf(x.dtype()), kind == Rfft ? spectrumSize(length) : length,
                 kind == Irfft ? spectrumSize(length) : length, length, isInverse ? 1 : -1, weight,
                 part);
  };
  Val cosines = matrix(Unary::Real), sines = matrix(Unary::Imag);
  if (kind == Rfft)
    return makeComplex(dense(x, cosines), dense(x, sines));
  Val a = real(x), b = imag(x), first = dense(a, cosines) - dense(b, sines);
  return kind == Irfft ? first : makeComplex(first, dense(a, sines) + dense(b, cosines));
}

/// One step of Cooley and Tukey, for a length of `rows` * `columns`.
Val transformInTwo(FftKind kind, Val x, int64_t rows, int64_t columns) {
  Sizes sizes = x.sizes();
  Val grid = reshape(x, {sizes.sub(0, x.rank() - 1).product(), rows, columns});
  grid = fft(kind, moveAxis(grid, 1, 2), rows);
  grid = grid * waves(x.dtype(), columns, rows, rows * columns, kind == Ifft ? 1 : -1,
                      [](int64_t) { return 1.0; });
  return reshape(moveAxis(fft(kind, moveAxis(grid, 1, 2), columns), 1, 2), sizes);
}

} // namespace

Val fft(FftKind kind, Val x, int64_t length) { return emit<FftOp>(x, kind, length); }

Specs FftOp::infer(Shapes op) {
  Spec x = op.getInput();
  FftKind kind = op.getKind();
  int64_t length = op.getLength();
  requireType(x, kind == Rfft ? kFloat : kComplex, "the signal");
  requireMinRank(x, 1, "the signal");
  LATHE_REQUIRE(length > 0 && llvm::isInt<32>(length), "a transform cannot have the length {0}",
                length);
  unify(x.dim(-1), kind == Irfft ? spectrumSize(length) : length,
        "the signal and the transform's length");
  x.shape.back() = kind == Rfft ? spectrumSize(length) : length;
  return Spec(kind == Irfft ? partOf(x.dtype) : complexOf(x.dtype), x.shape);
}

Tensor FftOp::evaluate(Args op, const Spec &result) {
  Tensor x = op.getInput();
  int64_t last = x.rank() - 1, length = op.getLength(), given = x.dim(-1);
  if (op.getKind() == Irfft) {
    Tensor whole = Tensor::empty(x.dtype(), result.sizes());
    whole.slice(last, 0, given).assign(x);
    whole.slice(last, given, length - given)
        .assign(evaluateUnary(Unary::Conj, x.slice(last, 1, length - given).reverse(last)));
    x = whole;
  }
  Tensor transformed = fourierTransform(x, op.getKind() == Ifft || op.getKind() == Irfft);
  return transformed.slice(last, 0, result.dim(-1).value()).cast(result.dtype);
}

/// A transform takes this many steps for each point.
static int64_t sumOfPrimeFactors(int64_t number) {
  int64_t sum = 0;
  for (int64_t factor = 2; factor * factor <= number; ++factor)
    for (; number % factor == 0; number /= factor)
      sum += factor;
  return sum + number;
}

double FftOp::getSteps(ArrayRef<Spec> operands, const Spec &result) {
  return placesIn(operands[0].sizes()) * placesIn(sumOfPrimeFactors(getLength()));
}

Factors FftOp::getFactors() { return Factors::aligned(*this, Val(getInput()).rank() - 1); }

Replacement FftOp::decompose() {
  Val x = getInput();
  int64_t length = getLength(), rows = std::sqrt(length);
  while (length % rows != 0)
    --rows;
  if (length <= kMaxMatrixLength || rows == 1)
    return transformByMatrix(getKind(), x, length);
  if (getKind() == Rfft)
    return sliceAxis(fft(Fft, lathe::cast(x, complexOf(x.dtype())), length), -1, 0,
                     spectrumSize(length));
  if (getKind() == Irfft) {
    Val mirrored = conj(reverse(sliceAxis(x, -1, 1, length - spectrumSize(length)), -1));
    return real(fft(Ifft, concat({x, mirrored}, -1), length));
  }
  return transformInTwo(getKind(), x, rows, length / rows);
}

} // namespace lathe
