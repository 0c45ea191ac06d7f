// The ops of PT2E and torchao, and those that imitate them in training.
#include "formats/torch/IntegerKernels.h"
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"
#include "formulas/Levels.h"
#include "ir/rewrite/Fold.h"

namespace lathe::torch {
namespace {

/// A tensor with an axis for the elements of each block that shares a scale, and the sizes that the
/// scales take to broadcast to it.
struct Blocks {
  Blocks(const Node &n, Val whole) : x(whole) {
    StringRef op = n.call.op;
    int64_t rank = x.rank();
    Sizes block = op.contains("per_tensor") || op.contains("choose_qparams") ? x.sizes()
                                                                             : Sizes(Ints(rank, 1));
    if (n.has("block_size"))
      block = n.sizes("block_size");
    else if (n.has("axis"))
      block = x.sizes().with(n.axis("axis"), 1);
    else if (n.has("group_size") || op.contains("per_token"))
      block = Sizes(Ints(rank, 1))
                  .with(rank - 1, n.has("group_size") ? smaller(n.size("group_size"), x.size(-1))
                                                      : x.size(-1));
    LATHE_REQUIRE(block.size() == rank, "it needs a block size for each axis");
    Sizes split;
    for (auto [size, part] : llvm::zip(x.sizes(), block)) {
      // A size that is not known is a whole axis.
      bool isWhole = part == size || !part.isStatic();
      LATHE_REQUIRE(isWhole || part.value() > 0, "its blocks cannot be empty");
      counts.push_back(isWhole ? 1 : size / part);
      if (!isWhole)
        split.push_back(size / part), shape.push_back(size / part);
      if (isWhole || part != 1)
        inner.push_back(std::ssize(split)), split.push_back(isWhole ? size : part),
            shape.push_back(1);
    }
    x = reshape(x, split);
  }

  Val fitted(Val values) const { return reshape(values, shape.product() == 1 ? Sizes() : shape); }

  Val x;
  Sizes shape, counts;
  Ints inner;
};

std::pair<int64_t, int64_t> boundsOf(const Node &n, DType dtype) {
  LATHE_REQUIRE(isInteger(dtype) && byteWidth(dtype) <= 4, "its levels cannot be {0}",
                nameOf(dtype));
  auto bound = [&](const char *name, const Tensor &otherwise) {
    std::optional<Ints> given =
        n.has(name) ? n[name].ints() : Ints(ArrayRef(otherwise.toVector<int64_t>()));
    LATHE_REQUIRE(given && given->size() == 1, "the range of its levels must be known at export");
    return given->front();
  };
  return {bound("quant_min", Tensor::lowest(dtype)), bound("quant_max", Tensor::highest(dtype))};
}

/// The scale and the zero point are the two arguments after the tensor and any block size.
int scaleIndex(const Node &n) { return n.has("block_size") ? 2 : 1; }

std::pair<Val, Val> gridOf(const Node &n, const Blocks &blocks, DType dtype) {
  int at = scaleIndex(n);
  Val zero = n.has(at + 1) ? n[at + 1] : scalarOf(dtype, 0);
  zero = zero.splat() ? scalarOf(zero.dtype(), *zero.splat()) : blocks.fitted(zero);
  return {blocks.fitted(cast(n[at], DType::F32)), zero};
}

/// As PyTorch does it: by the inverse of the scale, and with halves to even.
Val exactLevels(const Node &n, Val x, Val scale, Val zero, std::pair<int64_t, int64_t> bounds) {
  StringRef op = n.call.op;
  bool shiftsFirst = op.ends_with("per_token") || op.ends_with("_group") ||
                     (op.starts_with("fake") && isFloat(zero.dtype()));
  x = x * (1 / scale), zero = cast(zero, DType::F32);
  return clamp(shiftsFirst ? round(x + zero) : round(x) + zero, static_cast<double>(bounds.first),
               static_cast<double>(bounds.second));
}

/// Whether `dtype` holds all of the zero points. Those that are computed are taken to be levels.
bool areLevels(Val zero, DType dtype) {
  Val back = cast(cast(zero, dtype), zero.dtype());
  return !zero.constant() ||
         constantValue(reduce(Combiner::Min, flatten(equal(back, zero)), 0)).toVector<uint8_t>()[0];
}

/// Between the layers of a network, kernels round halves as they like.
Val quantized(const Node &n) {
  Blocks blocks(n, cast(n[0], DType::F32));
  auto [scale, zero] = gridOf(n, blocks, n.dtype);
  auto bounds = boundsOf(n, n.dtype);
  if (constantValue(blocks.x, 16) || !areLevels(zero, n.dtype))
    return reshape(exactLevels(n, blocks.x, scale, zero, bounds), n[0].sizes());
  Val x = blocks.x;
  if (scale.constant() && mayHoldExactHalves(x, scale))
    x = (exactLevels(n, x, scale, zero, bounds) - cast(zero, DType::F32)) * scale;
  Val y = quantize(x, scale, cast(zero, n.dtype), bounds.first, bounds.second);
  mlir::Operation *chooser = n[scaleIndex(n)].getDefiningOp();
  auto covered = chooser ? chooser->getAttrOfType<mlir::StringAttr>(kCovers) : nullptr;
  if (covered && covered == n.atoms(0)[0].text && byteWidth(n.dtype) == 1 &&
      bounds.second - bounds.first >= UINT8_MAX - 1)
    y.getDefiningOp()->setAttr(kCovers, mlir::UnitAttr::get(y.getContext()));
  return reshape(y, n[0].sizes());
}

Val dequantized(const Node &n) {
  Blocks blocks(n, n[0]);
  DType dtype = n[0].dtype();
  auto [scale, zero] = gridOf(n, blocks, dtype);
  boundsOf(n, dtype);
  // A bias has no use for its levels.
  if (byteWidth(dtype) > 2 || !areLevels(zero, dtype))
    return reshape((cast(blocks.x, DType::F32) - cast(zero, DType::F32)) * scale, n[0].sizes());
  zero = cast(zero, dtype);
  Val y = dequantize(blocks.x, scale, zero);
  if (dtype == DType::U8 && !blocks.x.constant() && scale.rank() == 0 && scale.constant() &&
      zero.constant()) {
    auto source = blocks.x.getDefiningOp<QuantizeOp>();
    bool isWhole = source && source.getMin() == 0 && source.getMax() == UINT8_MAX &&
                   Val(source.getScale()).splat() == scale.splat() &&
                   Val(source.getZeroPoint()).splat() == zero.splat();
    y = onSignedGrid(isWhole ? Val(source.getInput()) : y, scale, zero);
  }
  return reshape(y, n[0].sizes());
}

Val imitated(const Node &n) {
  Blocks blocks(n, cast(n[0], DType::F32));
  auto [scale, zero] = gridOf(n, blocks, DType::I32);
  return reshape(
      (exactLevels(n, blocks.x, scale, zero, boundsOf(n, DType::I32)) - cast(zero, DType::F32)) *
          scale,
      n[0].sizes());
}

/// Each op differs a little in how it finds a scale and a zero point from the extremes of a block.
Vals chosen(const Node &n) {
  enum : uint8_t { Asymmetric, Symmetric, Unclipped };
  StringRef op = n.call.op;
  Blocks blocks(n, cast(n[0], DType::F32));
  Val low = min(reduce(Combiner::Min, blocks.x, blocks.inner), 0),
      high = max(reduce(Combiner::Max, blocks.x, blocks.inner), 0);
  bool isByToken = op.contains("per_token"), isAffine = n.has("mapping_type");
  int64_t how =
      isAffine ? n.choice("mapping_type", {"ASYMMETRIC", "SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR"})
               : op.ends_with("_symmetric") || op.ends_with("per_token");
  LATHE_REQUIRE(isByToken || (n.has("quant_min") && n.has("quant_max")),
                "it needs the range of its levels");
  LATHE_REQUIRE(n[0].dtype() == DType::F32 || n.has("eps") || isByToken, "it needs an epsilon");
  n.passOver({"target_dtype", "keepdim"});
  double least = n.real("quant_min", how == Symmetric ? -INT8_MAX : INT8_MIN),
         most = n.real("quant_max", INT8_MAX);
  double epsilon = n.real("eps", isAffine           ? 0x1p-126
                                 : how == Symmetric ? 1e-5 / INT8_MAX
                                                    : 0x1p-23);
  Val scale = max(how == Asymmetric  ? (high - low) / (most - least)
                  : how == Symmetric ? max(-low, high) / ((most - least) / 2)
                                     : max(low / least, high / most),
                  epsilon);
  double middle = isAffine ? std::trunc((most + least + 1) / 2) : least < 0 ? 0 : -INT8_MIN;
  Val zero = how != Asymmetric ? broadcast(scalarOf(DType::F32, middle), scale.sizes())
             : isByToken ? round(clamp(select(greater(least + low / scale + most + high / scale, 0),
                                              least - low / scale, most - high / scale),
                                       least, most))
                         : clamp(least - round(low / scale), least, most);
  Sizes shape = n.flag("keepdim") || isByToken ? blocks.counts
                : isAffine                     ? scale.sizes()
                                               : Sizes{1};
  scale = cast(reshape(scale, shape), n.dtype);
  scale.getDefiningOp()->setAttr(kCovers,
                                 mlir::StringAttr::get(scale.getContext(), n.atoms(0)[0].text));
  return {scale, reshape(zero, shape)};
}

/// Few runtimes have fast products of integers, and scales make floats of a layer's sums anyway.
Val ofLevels(const Node &n) {
  auto source = n[0].getDefiningOp<ReshapeOp>();
  mlir::Operation *rounding = (source ? Val(source.getInput()) : n[0]).getDefiningOp();
  if (!rounding || !rounding->hasAttr(kCovers) || !n[1].constant())
    return matmul(n.typed(0), n.typed(1));
  return matmul(dequantize(n[0], scalarOf(DType::F32, 1), scalarOf(n[0].dtype(), 0)),
                convertedTo(n[1], DType::F32));
}

} // namespace

Rows quantizedRows() {
  constexpr Row::Kind kExact = Row::Exact;
  return {
      {"torchao.quantize_affine quantized_decomposed.quantize_per_tensor "
       "quantized_decomposed.quantize_per_channel quantized_decomposed.quantize_per_token "
       "quantized_decomposed.quantize_per_channel_group",
       quantized, kExact},
      {"torchao.dequantize_affine quantized_decomposed.dequantize_per_tensor "
       "quantized_decomposed.dequantize_per_channel quantized_decomposed.dequantize_per_token "
       "quantized_decomposed.dequantize_per_channel_group",
       dequantized, kExact},
      {"torchao.choose_qparams_affine quantized_decomposed.choose_qparams "
       "quantized_decomposed.choose_qparams_symmetric "
       "quantized_decomposed.choose_qparams_per_token "
       "quantized_decomposed.choose_qparams_per_token_asymmetric",
       chosen, kExact},
      {"fake_quantize_per_tensor_affine fake_quantize_per_channel_affine", imitated, kExact},
      {"_int_mm", ofLevels, kExact},
  };
}

} // namespace lathe::torch
