// ncnn holds integers in floats, which do not wrap, and which round past 2^24.
#include "formats/ncnn/write/Prepare.h"
#include "formats/ncnn/write/Routes.h"

namespace lathe::ncnn {

static bool isAllowed(mlir::Operation *op) {
  bool allowed = op->getParentOfType<mlir::ModuleOp>()->hasAttr(kAllowsNarrowing);
  if (allowed)
    assume(op, "integers stay within 2^24, as ncnn computes them in floats");
  return allowed;
}

Verdict judgeIntegers(mlir::Operation *op, Ranges &ranges) {
  Val y = op->getResult(0);
  if (ranges.of(y).mayWrap && y.dtype() != DType::I32 && y.dtype() != DType::I64)
    return Verdict::refuse("ncnn computes in floats, which do not wrap");
  auto binary = dyn_cast<BinaryOp>(op);
  if (!binary)
    return Verdict::legal();
  using enum Binary;
  Binary function = binary.getFunction();
  Range a = ranges.of(binary.getLhs()), b = ranges.of(binary.getRhs());
  // An index is in range, and so are the terms of a row's number.
  if (function == Add && reaches(y, llvm::IsaPred<GatherOp, GatherNdOp>))
    return Verdict::legal();
  // A rounded number is still past any that is not, and a float that is made of it is as good.
  bool cancels = function == Add
                     ? std::max(std::min(a.high, -b.low), std::min(-a.low, b.high)) > kLargestExact
                     : (function == Sub || isComparison(function)) &&
                           std::min(a.peak(), b.peak()) > kLargestExact;
  bool losesAll =
      (cancels || function == Div || function == FloorDiv) && (a.mayBeRounded || b.mayBeRounded);
  return losesAll && !isAllowed(op) ? Verdict::refuse(kRoundsIntegers.str()) : Verdict::legal();
}

void judgeIntegerOutputs(Function function, Ranges &ranges, Unsupported &unsupported) {
  mlir::Operation &end = function.front().back();
  for (auto [port, y] : llvm::zip(outputsOf(function), end.getOperands()))
    if (ranges.of(y).mayBeRounded && !isAllowed(&end))
      unsupported.add({"output", port.name, typeText(port.spec), kRoundsIntegers.str()});
}

} // namespace lathe::ncnn
