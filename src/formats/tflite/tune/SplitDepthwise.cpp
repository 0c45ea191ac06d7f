// XNNPACK's depthwise kernels hold up to 25 taps. A larger filter runs as one matrix product for
// each channel, at a sixth of the speed. Each piece here is a dilated filter with the centre of the
// whole one, so SAME padding stays SAME and nothing is copied.
#include "formats/tflite/tune/Rules.h"
#include "passes/simplify/Layer.h"

namespace lathe::tflite {
namespace {

constexpr int64_t kKernelTaps[] = {4, 9, 25}, kLongestSide = 64;
/// Adding a piece to the sum takes about as long as this many taps.
constexpr int64_t kCostOfSum = 8;

/// Evenly spaced taps along one axis.
struct Taps {
  int64_t first, count, step;
};
using Piece = SmallVector<Taps, 2>;

/// Two sets with the centre of `taps`: the ends and the rest, or every other tap and the rest.
std::array<Taps, 2> divide(Taps taps, bool alternates) {
  auto [first, count, step] = taps;
  if (alternates)
    return {{{first, count / 2 + 1, 2 * step}, {first + step, count / 2, 2 * step}}};
  return {{{first, 2, (count - 1) * step}, {first + step, count - 2, step}}};
}

/// Finds the cheapest pieces. Their cost depends only on the counts of taps.
class Divider {
public:
  void collect(const Piece &piece, SmallVector<Piece> &pieces) {
    Choice choice = choose(piece);
    if (choice.axis < 0)
      pieces.push_back(piece);
    else
      for (const Piece &half : halves(piece, choice))
        collect(half, pieces);
  }

private:
  struct Choice {
    int64_t axis = -1;
    bool alternates = false;
    int64_t cost = std::numeric_limits<int64_t>::max();
  };

  static std::array<Piece, 2> halves(const Piece &piece, const Choice &choice) {
    std::array<Piece, 2> both{piece, piece};
    for (auto [half, taps] : llvm::zip(both, divide(piece[choice.axis], choice.alternates)))
      half[choice.axis] = taps;
    return both;
  }

  Choice choose(const Piece &piece) {
    Ints counts = llvm::map_to_vector<6>(piece, [](Taps taps) { return taps.count; });
    if (const int64_t *kernel = llvm::lower_bound(kKernelTaps, elementCount(counts));
        kernel != std::end(kKernelTaps))
      return {.cost = *kernel + kCostOfSum};
    if (auto known = chosen.find(counts); known != chosen.end())
      return known->second;
    Choice best;
    for (int64_t axis : range(std::ssize(counts)))
      for (bool alternates : {true, false}) {
        if (counts[axis] < 3 || (alternates && counts[axis] % 2 == 0))
          continue;
        Choice choice{axis, alternates, 0};
        for (const Piece &half : halves(piece, choice))
          choice.cost += choose(half).cost;
        best = choice.cost < best.cost ? choice : best;
      }
    return chosen[counts] = best;
  }

  std::map<Ints, Choice> chosen;
};

Val convolvePiece(ConvOp op, const Piece &piece, Val bias) {
  Val x = op.getInput(), filter = op.getFilter();
  Window window = Window::of(op);
  Ints cutLow(x.rank()), cutHigh(x.rank());
  for (auto [i, taps] : llvm::enumerate(piece)) {
    filter = sliceAxis(filter, i + 1, taps.first, taps.count, taps.step);
    int64_t margin = taps.first * window.dilations[i];
    for (auto [padding, cut] :
         {std::pair(&window.low[i], &cutLow[i + 1]), {&window.high[i], &cutHigh[i + 1]}}) {
      *cut = std::min<int64_t>(*padding - margin, 0);
      *padding -= margin + *cut;
    }
    window.dilations[i] = taps.count == 1 ? 1 : window.dilations[i] * taps.step;
  }
  return conv(pad(x, cutLow, cutHigh), filter, window, op.getGroups(), bias);
}

} // namespace

Replacement splitDepthwise(mlir::Operation *op) {
  constexpr int64_t kFewestChannels = 8;
  auto layer = dyn_cast<ConvOp>(op);
  if (!layer || layer.getSame() || layer.getStrides().size() > 2)
    return {};
  Val filter = layer.getFilter();
  IntsRef extent = filter.shape().drop_front().drop_back();
  if (!filter.constant() || filter.dtype() != DType::F32 || filter.shape().back() != 1 ||
      filter.shape().front() != layer.getGroups() || layer.getGroups() < kFewestChannels ||
      elementCount(extent) <= std::end(kKernelTaps)[-1] ||
      *llvm::max_element(extent) > kLongestSide)
    return {};
  SmallVector<Piece> pieces;
  Divider().collect(llvm::map_to_vector<2>(extent, [](int64_t count) { return Taps{0, count, 1}; }),
                    pieces);
  Val sum = convolvePiece(layer, pieces.front(), layer.getBias());
  for (const Piece &piece : llvm::drop_begin(pieces))
    sum = sum + convolvePiece(layer, piece, {});
  return sum;
}

} // namespace lathe::tflite
