#include "quantize/calibrate/Stages.h"

#include "ir/analysis/Work.h"
#include "ir/dialect/Ops.h"
#include "run/PackedLayer.h"
#include "tensor/kernels/Winograd.h"

namespace lathe::quant {
namespace {

/// A place before an op: the bytes that the samples carry past it, and the weights up to it.
struct Cut {
  mlir::Block::iterator place;
  double carried, weights;
};

std::vector<Cut> findCuts(mlir::Block &body, int64_t samples, double stretch, bool isRough) {
  // What is recorded of an op counts with its weights.
  constexpr double kBytesPerOp = 8 << 10;
  llvm::DenseMap<mlir::Operation *, double> freed;
  double carried = 0, weights = 0;
  auto carry = [&](Val x, int64_t copies) {
    double bytes = bytesOf(x, stretch) * static_cast<double>(copies);
    carried += bytes;
    freed[lastUser(x)] += bytes;
  };
  for (Val x : body.getArguments())
    carry(x, samples);
  std::vector<Cut> cuts;
  for (mlir::Operation &op : body) {
    // Inputs are read as they are needed.
    cuts.push_back({op.getIterator(), cuts.empty() ? 0 : carried, weights});
    for (Val y : op.getResults())
      carry(y, staysInPlace(&op) ? 0 : isWeight(&op) ? 1 : samples);
    carried -= freed.lookup(&op);
    op.walk([&](mlir::Operation *inner) {
      weights += kBytesPerOp +
                 (isWeight(inner) && !staysInPlace(inner) ? bytesOf(inner->getResult(0), 1) : 0);
      if (isRough && hasRoughKernel(inner))
        weights += (kWinogradGrowth - 1) * bytesOf(inner->getOperand(1), 1);
    });
  }
  return cuts;
}

/// The fewest stages of which none needs more than `most` bytes, or none if there are no such.
std::vector<Interpreter::Ops> stagesWithin(ArrayRef<Cut> cuts, double most) {
  std::vector<Interpreter::Ops> stages;
  for (const Cut *first = cuts.begin(), *last = first; first != &cuts.back(); first = last) {
    for (const Cut *next = first + 1; next != cuts.end() && next->weights - first->weights <= most;
         ++next)
      if (std::max(first->carried, next->carried) + next->weights - first->weights <= most)
        last = next;
    if (last == first)
      return {};
    stages.emplace_back(first->place, last->place);
  }
  return stages;
}

} // namespace

double bytesOf(Val x, double stretch) {
  return elementsIn(x.shape()) * byteWidth(x.dtype()) * (x.isStatic() ? 1 : stretch);
}

double stretchOf(Function function, ArrayRef<Tensor> inputs) {
  double stretch = 1;
  for (auto [argument, input] : llvm::zip(function.getArguments(), inputs))
    stretch =
        std::max(stretch, static_cast<double>(input.size()) / elementsIn(Val(argument).shape()));
  return stretch;
}

std::vector<Interpreter::Ops> findStages(Function function, int64_t samples, double stretch,
                                         bool isRough) {
  constexpr double kLeastBytes = 4 << 20, kMostBytes = 0x1p40, kGrowth = 1.15;
  std::vector<Cut> cuts = findCuts(function.front(), samples, stretch, isRough);
  for (double most = kLeastBytes; most < kMostBytes; most *= kGrowth)
    if (std::vector<Interpreter::Ops> stages = stagesWithin(cuts, most); !stages.empty())
      return stages;
  return {function.front().without_terminator()};
}

} // namespace lathe::quant
