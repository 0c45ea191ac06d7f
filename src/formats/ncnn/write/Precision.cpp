#include "formats/ncnn/write/Precision.h"

#include "formats/ncnn/write/Int8Layers.h"
#include "formats/ncnn/write/SourceLevels.h"
#include "ir/analysis/Match.h"
#include "ir/analysis/Work.h"

namespace lathe::ncnn {
namespace {

/// The product of two such numbers is a float16, and an integer up to it is a bfloat16.
constexpr double kOrdinary = 256;
/// Past these, a constant leaves float16 no room, or too few bits.
constexpr double kLarge = 0x1p14, kTiny = 0x1p-10;
/// Multiplications. A product of fewer than the first is not worth changing the precision for, and
/// the second take about a tenth of a millisecond.
constexpr double kSlightWork = 0x1p16, kCheapWork = 0x1p20;
/// Of a model's work, what may be done in float32 for the sake of a fragile op after it.
constexpr double kSpareShare = 0.03;

bool isTolerant(mlir::Operation *op) {
  auto isInteger = [](Val x) { return !isFloat(x.dtype()) && x.dtype() != DType::Bool; };
  if (isa<GatherOp, GatherNdOp>(op) || llvm::any_of(dataOperandsOf(op), isInteger) ||
      !isFloat(Val(op->getResult(0)).dtype()))
    return false;
  using enum Unary;
  if (isa<UnaryOp>(op))
    return computes(op, {Abs, Neg, Sigmoid, Tanh, Swish, HardSwish, Gelu, GeluTanh, Elu, Erf});
  if (computes(op, Binary::Div))
    return Val(op->getOperand(1)).splat().has_value();
  if (auto conversion = dyn_cast<CastOp>(op))
    return byteWidth(conversion.getTo()) > 2;
  // ARM adds these two up in float16.
  if (auto pooling = dyn_cast<PoolOp>(op))
    return pooling.getCombiner() == Combiner::Max ||
           elementsIn(pooling.getExtent()) * kOrdinary <= kLarge;
  if (auto softmax = dyn_cast<SoftmaxOp>(op)) {
    int64_t length = Val(softmax.getInput()).shape()[softmax.getAxis()];
    return length != kUnknown && static_cast<double>(length) * kTiny <= 1;
  }
  return !computes(op, {Binary::Pow, Binary::Atan2});
}

bool isLinear(mlir::Operation *op) {
  if (auto binary = dyn_cast<BinaryOp>(op))
    return computes(op, {Binary::Add, Binary::Sub}) || Val(binary.getRhs()).constant();
  return op->hasTrait<MovesElements>() || isa<PadOp, CastOp>(op) || multiplicationsOf(op) > 0;
}

/// On x86, such a layer hands float32 blobs to a layer for each group, which may expect bfloat16.
bool hasWideGroups(mlir::Operation *op) {
  if (!isa<ConvOp, ConvTransposeOp>(op))
    return false;
  int64_t groups = op->getAttrOfType<mlir::IntegerAttr>("groups").getInt();
  return groups > 1 && (Val(op->getOperand(0)).shape().back() != groups ||
                        Val(op->getResult(0)).shape().back() != groups);
}

/// bfloat16 has no more bits than the levels of a quantized source.
bool isQuantizedLayer(mlir::Operation *op) {
  if (op->hasTrait<HasWeights>() && hasSourceLevels(op))
    return true;
  return op->hasTrait<HasWeights>() && reaches(op->getResult(0), [](mlir::Operation *user) {
           return isa<QuantizeOp>(user) && !isPartOfInt8Layer(user);
         });
}

/// Whether `op` brings numbers of any size back to ordinary ones.
bool normalizes(mlir::Operation *op) {
  using enum Unary;
  auto isVariable = [](Val x) { return !x.constant(); };
  auto isRsqrt = [](Val x) { return definedBy(x, Rsqrt); };
  return isa<NormOp>(op) || computes(op, {Log, Log1p, Sqrt}) ||
         (computes(op, Binary::Div) && llvm::all_of(op->getOperands(), isVariable)) ||
         (computes(op, Binary::Mul) && llvm::any_of(op->getOperands(), isRsqrt));
}

bool isFloatInput(Val x) {
  while (x.getDefiningOp() && x.getDefiningOp()->hasTrait<MovesElements>())
    x = x.getDefiningOp()->getOperand(0);
  return !x.getDefiningOp() && isFloat(x.dtype());
}

/// Whether `op` can take ordinary numbers out of float16's range.
bool widens(mlir::Operation *op, Ranges &ranges) {
  using enum Unary;
  if (isa<UnaryOp>(op))
    return computes(op, {Square, Rsqrt, Exp, Expm1, Tan});
  if (isa<ReduceOp, PoolOp>(op))
    return llvm::is_contained({Combiner::Sum, Combiner::Prod}, combinerOf(op));
  Val y = op->getResult(0);
  auto isUnbounded = [&](Val x) { return !x.constant() && ranges.of(x).peak() > kOrdinary; };
  if ((isa<MatMulOp>(op) || definedBy(y, Binary::Mul)) &&
      llvm::all_of(op->getOperands(), isUnbounded))
    return !isa<MatMulOp>(op) || !reaches(y, llvm::IsaPred<SoftmaxOp>);
  // A mask that the caller gives may hold -1e9.
  if (isa<BinaryOp, SelectOp>(op) && llvm::any_of(op->getOperands(), isFloatInput) &&
      reaches(y, llvm::IsaPred<SoftmaxOp>))
    return true;
  BinaryOp quotient = definedBy(y, Binary::Div), product = definedBy(y, Binary::Mul);
  if (isa<ScanOp>(op) || definedBy(y, Binary::Pow) ||
      (quotient && !Val(quotient.getRhs()).constant()) ||
      (isa<CastOp>(op) && isInteger(Val(op->getOperand(0)).dtype())))
    return true;
  return isFloat(y.dtype()) && multiplicationsOf(op) == 0 &&
         llvm::any_of(op->getOperands(), [&](Val x) {
           double peak = x.constant() && isFloat(x.dtype()) ? ranges.of(x).peak() : 0;
           if (peak == 0 || peak == kInfinity || (isa<GatherOp>(op) && peak == kLargestFloat))
             return false;
           double factor = quotient ? 1 / peak : peak;
           return quotient || product ? factor > kOrdinary || factor < kTiny : peak > kLarge;
         });
}

/// How far the values of a blob have come from the model's inputs.
enum class Stage : uint8_t {
  Raw,
  /// Through products, but nothing else that is not linear: a spectrum, say.
  Filtered,
  Deep
};
enum class Wish : uint8_t { None, ForOutput, ForFragileOp };

class Chooser {
public:
  explicit Chooser(Net &net) : net(net), blobs(net.blobs.size()), layers(net.layers.size()) {}

  /// A layer stays in float32 if it reads or writes what float16 cannot hold.
  void followMagnitudes() {
    for (auto [layer, facts] : llvm::zip(net.layers, layers)) {
      Stage stage = Stage::Raw;
      bool isWide = false;
      for (Blob bottom : layer.bottoms) {
        stage = std::max(stage, blobs[bottom].stage);
        isWide |= blobs[bottom].isWide;
      }
      bool hasWork = layer.needs.multiplications > 0;
      bool bends = layer.needs.bends || (hasWork && layer.params.contains(kActivation));
      // Nothing says how large a model's own features are, unlike pixels and samples.
      facts.isHeavy =
          layer.needs.isConvolution ||
          layer.needs.multiplications >= (stage == Stage::Raw ? kCheapWork : kSlightWork);
      facts.isFilter = stage != Stage::Deep && !bends;
      if (hasWork || layer.type == "Embed")
        stage = std::max(stage, Stage::Filtered);
      if (bends && stage != Stage::Raw)
        stage = Stage::Deep;

      for (const Weight &weight : layer.weights)
        isWide |= weight.peak > kLarge && !layer.bottoms.empty() && !hasLevels(layer);
      double peak = hasWork && !layer.weights.empty() ? layer.weights.front().peak : 0;
      facts.isExact = isWide || layer.needs.isFragile || (peak > 0 && peak < kTiny);
      for (Blob top : layer.tops) {
        Magnitude magnitude = net.magnitudes.lookup(top);
        blobs[top].stage = stage;
        blobs[top].isWide =
            magnitude == Magnitude::Inherited ? isWide : magnitude == Magnitude::Wide;
        facts.isExact |= blobs[top].isWide;
      }
    }
  }

  /// So does one that leads to a fragile op or an output, as far back as that costs little.
  void followWishes() {
    double spare = 0;
    for (const Layer &layer : net.layers)
      spare += layer.needs.multiplications * kSpareShare;
    spare = std::max(spare, kCheapWork);
    for (auto [layer, facts] : llvm::reverse(llvm::zip_equal(net.layers, layers))) {
      Wish wish = layer.type == "Noop" ? Wish::ForOutput : Wish::None;
      for (Blob top : layer.tops)
        wish = std::max(wish, blobs[top].wish);
      if (wish == Wish::ForOutput && (facts.isHeavy || layer.needs.elements >= kSlightWork))
        wish = Wish::None;
      if (wish == Wish::ForFragileOp && facts.isHeavy && !facts.isExact && !facts.isFilter) {
        if (layer.needs.multiplications <= spare)
          spare -= layer.needs.multiplications;
        else
          wish = Wish::None;
      }
      bool magnifies =
          !facts.isHeavy && net.magnitudes.lookup(layer.tops.front()) == Magnitude::Wide;
      if (layer.needs.isFragile || magnifies)
        wish = Wish::ForFragileOp;
      facts.isExact |= wish != Wish::None;
      for (Blob bottom : layer.bottoms)
        blobs[bottom].wish = std::max(blobs[bottom].wish, wish);
    }
  }

  /// Of the others, half precision starts at the heavy ones. A mark also turns off the conversion
  /// of a layer's inputs, so an unmarked Tile, which has only a float32 kernel, does that.
  void mark() {
    std::vector<Layer> all;
    llvm::DenseMap<Blob, Blob> widened;
    auto isHalf = [&](Blob blob) { return blobs[blob].isHalf; };
    for (auto [layer, facts] : llvm::zip(net.layers, layers)) {
      bool staysHalf = !facts.isExact && (facts.isHeavy || llvm::any_of(layer.bottoms, isHalf));
      for (Blob top : layer.tops)
        blobs[top].isHalf = staysHalf;
      if (staysHalf ? layer.needs.failsInBfloat16 : !layer.bottoms.empty())
        layer.params[kFeatureMask] =
            staysHalf ? kNoBfloat16
                      : kFullPrecision | (layer.needs.failsInWinograd ? kNoWinograd : 0);
      for (Blob &bottom : layer.bottoms) {
        if (!layer.params.contains(kFeatureMask) || !isHalf(bottom))
          continue;
        auto [entry, isNew] = widened.try_emplace(bottom, std::ssize(net.blobs));
        if (isNew) {
          all.push_back({kWidener.str(), {bottom}, {entry->second}});
          net.blobs.push_back(net.blobs[bottom]);
        }
        bottom = entry->second;
      }
      all.push_back(std::move(layer));
    }
    net.layers = std::move(all);
  }

private:
  struct BlobFacts {
    Stage stage = Stage::Raw;
    Wish wish = Wish::None;
    bool isWide = false, isHalf = false;
  };
  struct LayerFacts {
    bool isHeavy = false, isFilter = false, isExact = false;
  };

  Net &net;
  std::vector<BlobFacts> blobs;
  std::vector<LayerFacts> layers;
};

} // namespace

Needs needsOf(mlir::Operation *op) {
  return {.isFragile = !isTolerant(op) || (hasSourceLevels(op) && isInt8Layer(op)),
          .bends = !isLinear(op),
          .isConvolution = isa<ConvOp, ConvTransposeOp>(op),
          .failsInBfloat16 = hasWideGroups(op) || isQuantizedLayer(op),
          .failsInWinograd = overflowsWinograd(op),
          .multiplications = multiplicationsOf(op),
          .elements = elementsIn(Val(op->getResult(0)).shape())};
}

Magnitude magnitudeOf(Val y, Ranges &ranges) {
  mlir::Operation *op = y.getDefiningOp();
  if (!op)
    return Magnitude::Inherited;
  if (double peak = ranges.of(y).peak(); peak <= kOrdinary)
    return peak > 0 && peak < kTiny ? Magnitude::Wide : Magnitude::Ordinary;
  return normalizes(op)       ? Magnitude::Ordinary
         : widens(op, ranges) ? Magnitude::Wide
                              : Magnitude::Inherited;
}

void choosePrecision(Net &net) {
  Chooser chooser(net);
  chooser.followMagnitudes();
  chooser.followWishes();
  chooser.mark();
}

} // namespace lathe::ncnn
