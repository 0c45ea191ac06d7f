// Formulas in layers, for what ncnn's own kernels would get wrong.
#pragma once

#include "formats/ncnn/write/Routes.h"

namespace lathe::ncnn {

/// A blob. All those of a formula have one rank.
struct Term {
  Term layer(StringRef type, const Params &params = {}) const {
    return {writer, writer->add(type, blob, params)};
  }
  Term apply(UnaryCode code) const { return layer("UnaryOp", {{0, code}}); }
  Term apply(BinaryCode code, double number) const {
    return layer("BinaryOp", {{0, code}, {1, 1}, {2, number}});
  }
  Term apply(BinaryCode code, Term other) const {
    return {writer, writer->add("BinaryOp", {blob, other.blob}, {{0, code}})};
  }
  template <typename T> Term operator+(T other) const { return apply(BinaryCode::Add, other); }
  template <typename T> Term operator-(T other) const { return apply(BinaryCode::Sub, other); }
  template <typename T> Term operator*(T other) const { return apply(BinaryCode::Mul, other); }
  Term operator-() const { return apply(UnaryCode::Neg); }
  Term abs() const { return apply(UnaryCode::Abs); }
  Term clip(double low, double high) const { return layer("Clip", {{0, low}, {1, high}}); }
  /// Large numbers for the infinities, whose reciprocals are still normal.
  Term finite() const { return clip(-0x1p125, 0x1p125); }
  /// Rounded to the nearest number of so many significant bits, or to the even one (Veltkamp).
  Term roundedTo(int bits) const {
    Term scaled = *this * (std::ldexp(1.0, std::numeric_limits<float>::digits - bits) + 1);
    return scaled - (scaled - *this);
  }
  /// Along these axes of the blob, which stay.
  Term reduce(ReductionCode code, const Ints &positions) const {
    return layer("Reduction", {{0, code}, {1, 0}, {3, positions}, {4, 1}, {5, 1}});
  }

  /// For a layer that starts a maximum or minimum from the last finite float. Of halves, only
  /// infinities leave it there, and doubling makes it one again.
  Term extremeOfInfinities(function_ref<Term(Term)> extreme) const {
    return extreme(*this * 0.5) * 2.0;
  }

  // These three layers call the C library. The vector kernels of UnaryOp and BinaryOp are wrong
  // at zeros, infinities, negative numbers or NaN.
  Term exp() const { return layer("Exp"); }
  Term log() const { return layer("Log"); }
  /// The layer first adds its parameter 2, and only -0 leaves the sign of a zero alone.
  Term pow(double exponent) const { return layer("Power", {{0, exponent}, {2, -0.0}}); }

  // Flags are 0 and 1. Threshold is the one layer that compares, and it gives 0 for NaN.
  Term exceeds(double bound) const { return layer("Threshold", {{0, bound}}); }
  Term isNumber() const { return abs().exceeds(-1); }
  Term operator!() const { return apply(BinaryCode::RSub, 1.0); }
  /// This, but NaN where `flag` is 0.
  Term nanUnless(Term flag) const { return *this + flag.apply(BinaryCode::RDiv, 0.0); }

  Writer *writer;
  Blob blob;
};

/// The operands of an elementwise op, in the layout of its result.
struct Terms {
  Terms(mlir::Operation *op, Writer &writer)
      : writer(writer), result(op->getResult(0)),
        layout(op->getNumOperands() == 1 ? writer.layoutOf(op->getOperand(0))
                                         : writer.layoutFor(result, Vals(op->getOperands()))),
        shape(blobShape(result.shape(), layout)) {
    // An activation takes a Gemm's rows as they are, since the next Gemm wants them so too.
    Val x = op->getOperand(0);
    if (isa<UnaryOp, ClampOp>(op) && x.getDefiningOp<DenseOp>() && x.hasOneUse() &&
        layout.size() > 2 && layout.back() == x.rank() - 1 && llvm::count(shape, kUnknown) <= 1)
      rows = {x.isStatic() ? elementCount(x.shape().drop_back()) : kUnknown, shape.back()};
  }

  Term of(Val x) const {
    return {&writer, rows.empty() ? writer.blob(x, aligned(layout, result.rank(), x.rank()))
                                  : writer.blob(x, layout, rows)};
  }
  /// Flags for where none of `values` is NaN, unless that is everywhere.
  std::optional<Term> areNumbers(ArrayRef<Val> values) const {
    std::optional<Term> flags;
    for (Val x : values)
      if (writer.ranges.of(x).mayBeNan)
        flags = flags ? *flags * of(x).isNumber() : of(x).isNumber();
    return flags;
  }
  /// `term`, but NaN where one of `values` is.
  Term keepingNan(Term term, ArrayRef<Val> values) const {
    std::optional<Term> flags = areNumbers(values);
    return flags ? term.nanUnless(*flags) : term;
  }
  /// The same for an activation, whose vector kernel drops a NaN.
  Term activated(Term term, Val x) const {
    bool isSeen = isTestedForNan(result) ||
                  (writer.ranges.pastLayers(x).mayBeNan && !feedsOnlyLayers(result));
    return isSeen ? keepingNan(term, x) : term;
  }
  void finish(Term term) const {
    writer.place(result, rows.empty() ? term.blob : writer.reshaped(term.blob, rows, shape),
                 layout);
  }

  Writer &writer;
  Val result;
  Ints layout, shape, rows;
};

} // namespace lathe::ncnn
