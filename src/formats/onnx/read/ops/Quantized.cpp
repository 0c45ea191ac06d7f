// Ops on levels. Each is the op on the numbers that they stand for, which writers fuse again.
#include "formats/onnx/Types.h"
#include "formats/onnx/read/Frame.h"
#include "formats/onnx/read/Narrow.h"
#include "formats/onnx/read/ops/Levels.h"
#include "formats/onnx/read/ops/Rows.h"
#include "ir/dialect/Program.h"

namespace lathe::onnx {
namespace {

Items quantizeLinear(const Node &n) {
  Val x = n[0];
  const Narrow *narrow = Narrow::of(n.integer("output_dtype", proto::UINT8));
  Item zero =
      n.has(2)
          ? n.items[2]
          : Item(scalarOf(narrow ? narrow->holder : n.dtype("output_dtype", DType::U8), 0), narrow);
  int64_t axis = n.integer("axis", 1), block = n.integer("block_size", 0);
  auto spread = [&](Val values) {
    return block > 0 && values.rank() > 0 ? gather(values, iota(x.size(axis)) / block, axis)
                                          : perPlace(values, x, axis);
  };
  return {levelsOf(n, x, spread(n[1]), {spread(zero.tensor), zero.narrow})};
}

/// Lets the layers with quantized weights round their inputs in their runtime's own way.
void useDynamicRanges(const Node &n) {
  n.frame.reader.rounding.someRound = true;
  assume(Emitter::current().builder.getInsertionBlock()->getParentOp(), InputRounding::kAssumption);
}

bool hasFourBits(const Node &n) { return n.items[0].narrow && n.items[0].narrow->bits <= 4; }

Val dequantizeLinear(const Node &n) {
  int64_t axis = n.integer("axis", 1), block = n.integer("block_size", 0);
  auto last = [&](Val x) { return x ? moveAxis(x, axis, -1) : x; };
  Val y = n[0];
  if (block > 0 && hasFourBits(n) && y.constant())
    useDynamicRanges(n);
  y = block > 0
          ? moveAxis(realOfBlocks(last(y), last(n[1]), last(n.optional(2)), block, hasFourBits(n)),
                     -1, axis)
          : realOf(n, 0, axis);
  InputRounding::markExact(y);
  return cast(y, n.dtype("output_dtype", n[1].dtype()));
}

Vals quantizeDynamically(const Node &n) {
  Val x = n[0];
  Ints axes = range(x.rank());
  Val least = min(reduce(Combiner::Min, x, axes), 0),
      span = max(reduce(Combiner::Max, x, axes), 0) - least;
  Val scale = select(equal(span, 0), 1, span / UINT8_MAX),
      zero = round(clamp(-least / scale, 0, UINT8_MAX));
  return {cast(clamp(round(x / scale) + zero, 0, UINT8_MAX), DType::U8), scale,
          cast(zero, DType::U8)};
}

Val wholeSteps(const Node &n, size_t index, int64_t axis) {
  Val x = cast(n[index], DType::I32);
  return n.has(index + 2) ? x - perPlace(cast(n[index + 2], DType::I32), x, axis) : x;
}

/// The input of the DynamicQuantizeLinear that gives the levels, the zero point and `scale`.
Val beforeRounding(const Node &layer, size_t zeroPoint, const Node &scaled, size_t scale) {
  constexpr StringRef kKind = "DynamicQuantizeLinear";
  std::optional<Node> source = layer.source(0, kKind);
  auto isOutput = [&](const Node &reader, size_t input, int output) {
    return reader.has(input) && source->wants(output) &&
           reader.message.input(static_cast<int>(input)) == source->message.output(output);
  };
  return source && isOutput(layer, 0, 0) && isOutput(layer, zeroPoint, 2) &&
                 isOutput(scaled, scale, 1)
             ? (*source)[0]
             : Val();
}

/// Dynamic quantization is spelled cast(integer layer) * (the input's scale * the weights').
Val multiply(const Node &n) {
  for (size_t side : {0, 1})
    for (StringRef kind : {"MatMulInteger", "ConvInteger"}) {
      std::optional<Node> widened = n.source(side, "Cast"), scales = n.source(1 - side, "Mul");
      std::optional<Node> layer = widened ? widened->source(0, kind) : std::nullopt;
      if (!layer || n[side].dtype() != DType::F32)
        continue;
      bool isConv = kind == "ConvInteger";
      auto apply = [&](Val x, Val scale) {
        Val weights = realOf(n, (*layer)[1], scale, layer->optional(3), isConv ? 0 : -1);
        return isConv ? convolution(*layer, x, weights, {}) : product(x, weights);
      };
      for (size_t own : {0, 1}) {
        Val x = scales ? beforeRounding(*layer, 2, *scales, own) : Val();
        Val scale = x ? (*scales)[1 - own] : Val();
        bool hasColumns = !isConv && (*layer)[1].rank() > 1;
        if (x && scale.constant() &&
            (hasColumns ? scale.rank() < 2 : scale.sizes().product() == 1)) {
          useDynamicRanges(n);
          return apply(x, scale);
        }
      }
      // Few runtimes have fast products of integers, and the sum is rounded to a float anyway.
      Val one = scalarOf(DType::F32, 1);
      return apply(realOf(n, (*layer)[0], one, layer->optional(2), -2), one) * n[1 - side];
    }
  return n[0] * n[1];
}

Val dynamicProduct(const Node &n) {
  useDynamicRanges(n);
  return plus(product(n[0], realOf(n, 1, -1)), n.optional(4));
}

Val productToFloat(const Node &n) {
  Val x = beforeRounding(n, 4, n, 2);
  if (x)
    useDynamicRanges(n);
  x = x ? x : realOf(n, n[0], n[2], n.optional(4), -1);
  return cast(plus(product(x, realOf(n, n[1], n[3], n.optional(5), -1)), n.optional(6)),
              n[2].dtype());
}

/// Its weights are transposed, and their scales are [directions] or [directions, gates * cells].
Vals dynamicLstm(const Node &n) {
  useDynamicRanges(n);
  auto weights = [&](size_t index, size_t scale) {
    auto shaped = [](Val x) { return expandAxes(x, range(x.rank(), 3)); };
    return dequantize(moveAxis(n.ranked(index, 3), 1, 2), shaped(n[scale]), shaped(n[scale + 1]));
  };
  return recurrentLayer(n, weights(1, 8), weights(2, 10));
}

/// The first `count` of the numbers of `bits` bits that share the bytes along the last axis.
Val unpacked(Val bytes, int64_t bits, const Size &count) {
  LATHE_REQUIRE(bytes.dtype() == DType::U8 && (bits == 2 || bits == 4 || bits == 8),
                "its weights should be bytes with levels of 2, 4 or 8 bits");
  if (bits < 8) {
    LATHE_REQUIRE(bytes.constant(), "its packed weights must be constant");
    Ints shape(bytes.shape());
    shape.back() *= 8 / bits;
    bytes = constant(
        Narrow::of(bits == 4 ? proto::UINT4 : proto::UINT2)->unpack(bytes.constant(), shape));
  }
  return sliceAxis(bytes, -1, 0, count);
}

Val productInBlocks(const Node &n) {
  n.forbid({"weight_prepacked"}, 4);
  useDynamicRanges(n);
  int64_t rows = n.integer("N"), bits = n.integer("bits", 4), size = n.integer("block_size");
  LATHE_REQUIRE(bits > 0 && bits <= 8, "its levels cannot have {0} bits", bits);
  Val scales = reshape(n[2], {rows, -1});
  Val zero = n.has(3) ? reshape(n[3], {rows, -1}) : scalarOf(DType::U8, 1 << (bits - 1));
  if (n.has(3) && !isFloat(zero.dtype()))
    zero = unpacked(zero, bits, scales.size(1));
  Val levels = unpacked(reshape(n[1], {rows, -1}), bits, n.integer("K"));
  Val weights = realOfBlocks(levels, scales, zero, size, bits <= 4);
  constexpr int64_t kInt8Accuracy = 4;
  if (n.integer("accuracy_level", 0) != kInt8Accuracy)
    InputRounding::markExact(weights);
  Val y = dense(cast(n[0], DType::F32), weights);
  return plus(cast(y, n[0].dtype()), n.optional(5));
}

Val gatherInBlocks(const Node &n) {
  Val levels = n[0], zero = n.optional(3);
  int64_t axis = n.integer("quantize_axis", 1), bits = n.integer("bits", 4);
  useDynamicRanges(n);
  if (!n.items[0].narrow) {
    LATHE_REQUIRE(bits > 0 && bits <= 8, "its levels cannot have {0} bits", bits);
    levels = unpacked(levels, bits, levels.size(-1) * (8 / bits));
    zero = zero ? unpacked(zero, bits, n[2].size(-1)) : scalarOf(DType::U8, 1 << (bits - 1));
  }
  auto last = [&](Val x) { return x && x.rank() > 0 ? moveAxis(x, axis, -1) : x; };
  Val table = moveAxis(
      realOfBlocks(last(levels), last(n[2]), last(zero), n.integer("block_size", 128), bits <= 4),
      -1, axis);
  int64_t along = n.integer("gather_axis", 0);
  return cast(gather(table, fromFront(n[1], table.size(along)), along), n[2].dtype());
}

/// `bias` is in steps of the product of the scales in the inputs 1 and 4.
Val realBias(const Node &n, size_t index) {
  return n.has(index)
             ? cast(n[index], DType::F32) * (cast(n[1], DType::F32) * cast(n[4], DType::F32))
             : Val();
}

Items integerGemm(const Node &n) {
  Val sum = gemm(n, realOf(n, 0), realOf(n, 3, !n.flag("transB")), {});
  sum = n.has(6) ? sum + realBias(n, 6) * n.real("alpha", 1) : sum;
  return {n.has(7) ? levelsOf(n, sum, 7) : sum};
}

/// An op of one operand.
template <Val (*formula)(const Node &, Val)> Items integerOp(const Node &n) {
  return {levelsOf(n, formula(n, realOf(n, 0)), 3)};
}

Val averaged(const Node &n, Val x) {
  bool isLast = n.flag("channels_last");
  x = isLast ? moveAxis(x, -1, 1) : x;
  x = n.has("kernel_shape") ? pooled(n, Combiner::Mean, x)
                            : reduce(Combiner::Mean, x, range(2, x.rank()), true);
  return isLast ? moveAxis(x, 1, -1) : x;
}

Val logistic(const Node &, Val x) { return sigmoid(x); }
Val leaky(const Node &n, Val x) { return prelu(x, n.real("alpha", 0.01)); }

Val normalized(const Node &n, Val x) {
  int64_t axis = n.axis(x.rank(), -1);
  Sizes sizes = x.sizes();
  if (n.integer("opset") < 13)
    x = reshape(x, join(sizes.sub(0, axis), Sizes{sizes.sub(axis).product()}));
  return reshape(softmax(x, axis), sizes);
}

Items integerConcat(const Node &n) {
  Vals parts;
  for (size_t index = 2; index < n.items.size(); index += 3)
    parts.push_back(realOf(n, index));
  return {levelsOf(n, concat(parts, n.integer("axis")), n.scalar(0), n.scalar(1))};
}

} // namespace

Rows quantizedRows() {
  return {
      {"QuantizeLinear .QuantizeLinear", quantizeLinear},
      {"DequantizeLinear .DequantizeLinear", dequantizeLinear},
      {"DynamicQuantizeLinear", quantizeDynamically},
      {"MatMulInteger",
       [](const Node &n) { return product(wholeSteps(n, 0, -2), wholeSteps(n, 1, -1)); }},
      {"ConvInteger",
       [](const Node &n) { return convolution(n, wholeSteps(n, 0, 1), wholeSteps(n, 1, 0), {}); }},
      {"Mul", multiply},
      {".DynamicQuantizeMatMul", dynamicProduct},
      {".MatMulIntegerToFloat", productToFloat},
      {".DynamicQuantizeLSTM", dynamicLstm},
      {".MatMulNBits", productInBlocks},
      {".GatherBlockQuantized", gatherInBlocks},
      {"QLinearConv",
       [](const Node &n) {
         return Items{
             levelsOf(n, convolution(n, realOf(n, 0), realOf(n, 3, 0), realBias(n, 8)), 6)};
       }},
      {"QLinearMatMul",
       [](const Node &n) {
         return Items{levelsOf(n, product(realOf(n, 0, -2), realOf(n, 3, -1)), 6)};
       }},
      {".QLinearAdd",
       [](const Node &n) { return Items{levelsOf(n, realOf(n, 0) + realOf(n, 3), 6)}; }},
      {".QLinearMul",
       [](const Node &n) { return Items{levelsOf(n, realOf(n, 0) * realOf(n, 3), 6)}; }},
      {".QLinearWhere",
       [](const Node &n) {
         return Items{levelsOf(n, select(n[0], realOf(n, 1), realOf(n, 4)), 7)};
       }},
      {".QGemm", integerGemm},
      {".QLinearAveragePool .QLinearGlobalAveragePool", integerOp<averaged>},
      {".QLinearSigmoid", integerOp<logistic>},
      {".QLinearLeakyRelu", integerOp<leaky>},
      {".QLinearSoftmax", integerOp<normalized>},
      {".QLinearConcat", integerConcat},
  };
}

} // namespace lathe::onnx
