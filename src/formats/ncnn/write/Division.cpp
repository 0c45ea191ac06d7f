#include "formats/ncnn/write/Division.h"

#include "formats/ncnn/write/Routes.h"

namespace lathe::ncnn {
namespace {

/// Two parts of 12 bits, whose products are exact.
std::pair<Term, Term> halves(Term x) {
  Term high = x.roundedTo(12);
  return {high, x - high};
}

/// Adds the exact remainder's share to a rough quotient, which rounds it as IEEE 754 does. Past the
/// bound that share means nothing, but it is finite and within the last few bits.
Term refined(Term rough, Term x, Term y, Term reciprocal) {
  auto bounded = [](Term term) { return term.clip(-0x1p60, 0x1p60); };
  Term quotient = bounded(rough), rest = bounded(x);
  auto [quotientHigh, quotientLow] = halves(quotient);
  auto [high, low] = halves(bounded(y));
  for (auto [a, b] : {std::pair(quotientHigh, high),
                      {quotientHigh, low},
                      {quotientLow, high},
                      {quotientLow, low}})
    rest = rest - a * b;
  Term most = quotient.abs() * 0x1p-21;
  Term share = (rest * bounded(reciprocal)).apply(BinaryCode::Min, most);
  return rough + share.apply(BinaryCode::Max, -most);
}

} // namespace

std::optional<Term> divide(BinaryOp op, const Terms &terms) {
  Range divisor = terms.writer.ranges.pastLayers(op.getRhs());
  bool mustBeExact = reachesDecision(op.getResult());
  bool isPlain = Val(op.getRhs()).constant()
                     ? !divisor.mayBeInfinite() &&
                           !llvm::is_contained(Val(op.getRhs()).constant().toVector<float>(), 0)
                     : !divisor.mayBeInfinite() && !divisor.mayBeZero();
  if (isPlain && !mustBeExact)
    return std::nullopt;
  Term x = terms.of(op.getLhs()), y = terms.of(op.getRhs());
  Term reciprocal = y.pow(-1), rough = x * reciprocal;
  return mustBeExact ? refined(rough, x, y, reciprocal) : rough;
}

} // namespace lathe::ncnn
