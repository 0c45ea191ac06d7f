// Layers with weights or windows. Weights are taken in the order of the file.
#include "formats/ncnn/Cells.h"
#include "formats/ncnn/Rounding.h"
#include "formats/ncnn/read/Node.h"
#include "formulas/Sliding.h"

namespace lathe::ncnn {
namespace {

/// A value for each spatial axis, from the outermost in. One left out is the innermost's.
Ints spatial(const Node &node, const SpatialIds &ids, int64_t rank, int64_t otherwise) {
  Ints values;
  for (int id : llvm::reverse(ArrayRef(ids).take_front(rank)))
    values.push_back(node.integer(id, node.integer(ids.front(), otherwise)));
  return values;
}

Window windowOf(const Node &node, const WindowIds &ids, int64_t rank) {
  Window window{spatial(node, ids.stride, rank, 1), Ints(rank, 1), spatial(node, ids.low, rank, 0)};
  for (auto [id, low] : llvm::zip(llvm::reverse(ArrayRef(ids.high).take_front(rank)), window.low))
    window.high.push_back(node.integer(id, low));
  return window;
}

Window same(Window window) {
  window.low = window.high = Ints(window.rank());
  window.same = true;
  return window;
}

/// Negative amounts stand for kinds of automatic padding.
void requirePadding(const Window &window) {
  LATHE_REQUIRE(*llvm::min_element(join(window.low, window.high)) >= 0, "its padding is not read");
}

/// `levels` times the steps that follow in the file, each of which is for as many output channels.
Val scaled(const Node &node, Val levels, int64_t count) {
  int64_t outputs = levels.shape().front();
  LATHE_REQUIRE(outputs % count == 0, "its groups do not divide its outputs");
  Tensor steps = node.steps(count).constant().reshape({count, 1});
  Ints column = join(Ints{outputs}, Ints(levels.rank() - 1, 1));
  return fromLevels(levels, constant(steps.broadcast({count, outputs / count}).reshape(column)));
}

Val convolution(const Node &node, int64_t rank, bool isTransposed) {
  if (isTransposed)
    node.forbid({28, rank == 3 ? 25 : 20});
  bool isFed = !isTransposed && node.integer(kFilterIsBlob);
  int64_t scales = node.integer(kInt8Scales);
  if (rank != 2 || isTransposed || isFed)
    node.forbid({kInt8Scales});
  if (!isTransposed && !scales)
    node.forbid({kPadValue});
  Window window = windowOf(node, kConvolutionIds, rank);
  window.dilations = spatial(node, kDilationIds, rank, 1);
  if (window.low.back() == kAutomatic && !isTransposed)
    window = same(window);
  requirePadding(window);
  if (isTransposed)
    for (auto [high, added] : llvm::zip(window.high, spatial(node, kOutputPaddingIds, rank, 0)))
      high -= added;
  int64_t outputs = node.count(0), groups = node.count(7, 1);
  Ints extent = spatial(node, kConvolutionIds.extent, rank, 0);
  Val filter = moveAxis(
      isFed ? node[1] : reshape(node.weights(node.count(6)), join(Ints{outputs, -1}, extent)), 1,
      -1);
  Val bias = !node.integer(5) ? Val() : isFed ? node[2] : node.weights(outputs);
  if (scales) {
    bool isGrouped = node.layer.type != "Convolution";
    LATHE_REQUIRE(!isGrouped || scales % kRequantizes == 1 || scales % kRequantizes == 2,
                  "its kind of scales is unknown");
    filter = scaled(node, filter, !isGrouped ? outputs : scales % kRequantizes == 1 ? groups : 1);
  }
  return onImage(node[0], rank, [&](Val x) {
    Val step = scales ? node.steps(1) : Val();
    x = scales ? roundToSteps(x, step) : x;
    // To pad with a level is to pad with 0 what is less by that level.
    if (double level = scales ? std::trunc(node.number(kPadValue)) : 0; level != 0) {
      Val fill = step * level, sums = reduce(Combiner::Sum, filter, range(1, filter.rank()));
      x = x - fill;
      bias = bias ? bias + sums * fill : sums * fill;
    }
    Val y = activated(node, (isTransposed ? convTranspose : conv)(x, filter, window, groups, bias));
    return scales > kRequantizes ? roundToSteps(y, node.steps(1)) : y;
  });
}

Val pooling(const Node &node, int64_t rank) {
  node.forbid({7});
  Combiner combiner = node.integer(0) ? Combiner::Mean : Combiner::Max;
  if (node.integer(4))
    return reduce(combiner, node[0], range(1, node[0].rank()));
  int64_t mode = node.integer(5);
  LATHE_REQUIRE(mode == 1 || mode == 2, "its kind of padding is not read");
  Window window = windowOf(node, kPoolingIds, rank);
  window = mode == 2 ? same(window) : window;
  requirePadding(window);
  Ints extent = spatial(node, kPoolingIds.extent, rank, 0);
  return onImage(node[0], rank, [&](Val x) {
    return combiner == Combiner::Max ? pool(combiner, x, extent, window)
                                     : averagePool(x, extent, window, node.integer(6) || mode == 2);
  });
}

Val innerProduct(const Node &node) {
  int64_t outputs = node.count(0);
  Val x = node[0], weights = reshape(node.weights(node.count(2)), {outputs, -1});
  Val bias = node.integer(1) ? node.weights(outputs) : Val();
  bool hasRows = x.rank() == 2 && x.dim(1) == weights.dim(1);
  x = hasRows ? x : reshape(x, {weights.size(1)});
  if (node.integer(kInt8Scales)) {
    weights = scaled(node, weights, outputs);
    x = roundToSteps(x, node.steps(1));
  }
  return activated(node, dense(x, weights, bias));
}

Val gemm(const Node &node) {
  node.forbid({2, 4, 11, 14});
  LATHE_REQUIRE(node.integer(kInt8Matrix) <= 3, "weights in blocks are not read");
  int64_t outputs = node.count(8), biasKind = node.integer(10);
  LATHE_REQUIRE(node.integer(3) && node.integer(5) && node.integer(6) &&
                    (biasKind == -1 || biasKind == 4),
                "only a product with constant, transposed weights is read");
  Val x = node[0], weights = node.weights({outputs, node.count(9)});
  Val bias = biasKind == -1 ? Val() : node.weights(outputs) * node.number(1, 1);
  if (node.integer(kInt8Matrix)) {
    weights = fromLevels(weights, node.steps(1));
    x = roundToSteps(x, rowSteps(x));
  }
  return dense(x, weights, bias) * node.number(0, 1);
}

Val multiHeadAttention(const Node &node) {
  node.forbid({7, kInt8Matrix});
  bool isMasked = node.integer(5);
  LATHE_REQUIRE(node.inputs.size() > isMasked, "it has no queries");
  size_t last = node.inputs.size() - 1 - isMasked;
  int64_t width = node.count(0), heads = node.count(1, 1);
  LATHE_REQUIRE(node.count(2) == width * width, "only queries as wide as its heads are read");
  auto projected = [&](Val x, int id) {
    Val weights = node.weights({width, node.count(id, width)});
    return dense(x, weights, node.weights(width));
  };
  // An input that is left out is the one before it.
  Vals parts;
  for (int id : {0, 3, 4}) {
    Val x = node[std::min(parts.size(), last)];
    LATHE_REQUIRE(x.rank() == 2, "its inputs must have 2 axes");
    parts.push_back(moveAxis(reshape(projected(x, id), {x.size(0), heads, width / heads}), 1, 0));
  }
  double scale = node.number(6, std::sqrt(static_cast<double>(heads) / static_cast<double>(width)));
  Val scores = matmul(parts[0], parts[1], false, true) * scale;
  Val mixed = matmul(softmax(isMasked ? scores + node[last + 1] : scores, -1), parts[2]);
  return projected(reshape(moveAxis(mixed, 0, 1), node[0].sizes()), 0);
}

Val embed(const Node &node) {
  node.forbid({2});
  LATHE_REQUIRE(isInteger(node[0].dtype()), "its ids must be integers");
  Val table = node.weights({node.count(1), node.count(0)});
  return gather(node.integer(kInt8Matrix) ? fromLevels(table, node.steps(1)) : table,
                clamp(node[0], 0, static_cast<double>(node.count(1) - 1)));
}

/// A weight for each index of a blob's outermost axis.
Val perChannel(const Node &node, int64_t channels) {
  return expandAxes(node.weights(channels), range(1, node[0].rank()));
}

Val batchNorm(const Node &node) {
  int64_t channels = node.count(0);
  Val scale = perChannel(node, channels), mean = perChannel(node, channels);
  Val variance = perChannel(node, channels), bias = perChannel(node, channels);
  return (node[0] - mean) * (scale * rsqrt(variance + node.number(1))) + bias;
}

Val instanceNorm(const Node &node) {
  Val y = norm(node[0], range(1, node[0].rank()), node.number(1, 0.001), true);
  if (!node.integer(2, 1))
    return y;
  y = y * perChannel(node, node.count(0));
  return y + perChannel(node, node.count(0));
}

Val groupNorm(const Node &node) {
  Val x = node[0], groups = reshape(x, {node.count(0, 1), -1});
  Val y = reshape(norm(groups, 1, node.number(2, 0.001), true), x.sizes());
  if (!node.integer(3, 1))
    return y;
  y = y * perChannel(node, node.count(1));
  return y + perChannel(node, node.count(1));
}

/// Over the fewest innermost axes that have its number of elements.
Val layerNorm(const Node &node, bool isCentered) {
  Val x = node[0];
  int64_t first = x.rank() - 1;
  while (x.rank() > 2 && first > 1 && !(x.sizes().sub(first).product() == node.integer(0)))
    --first;
  Val y = norm(x, range(first, x.rank()), node.number(1, 0.001), isCentered);
  if (!node.integer(2, 1))
    return y;
  auto weight = [&] { return reshape(node.weights(node.count(0)), x.sizes().sub(first)); };
  y = y * weight();
  return isCentered ? y + weight() : y;
}

Vals recurrentLayer(const Node &node, const CellLayer &kind) {
  node.forbid({3, 8});
  LATHE_REQUIRE((node.integer(2) == 0 || node.integer(2) == 1) && node[0].rank() == 2,
                "only one direction, over rows, is read");
  int64_t units = node.count(0), rows = std::ssize(kind.gates) * units;
  RecurrentLayer layer = {.cell = kind.cell, .timeAxis = 0, .backwards = node.integer(2) == 1};
  layer.add("input", expandAxes(node[0], 1));
  layer.addGates("weights", kind.gates, reshape(node.weights(node.count(1)), {rows, -1}));
  Val bias = node.weights(kind.cell == Cell::Gru ? rows + units : rows);
  layer.addGates("bias", kind.gates, sliceAxis(bias, 0, 0, rows));
  if (kind.cell == Cell::Gru)
    layer.add("recurrent_bias", sliceAxis(bias, 0, rows, units));
  layer.addGates("recurrent", kind.gates, node.weights({rows, units}));
  for (int index = 0; index <= (kind.cell == Cell::Lstm); ++index)
    layer.add(kStateRoles[index], node.inputs.size() > 1 ? reshape(node[index + 1], {1, units})
                                                         : zeros(DType::F32, {1, units}));
  Vals results = recurrent(layer);
  results[0] = squeeze(results[0], 1);
  results.truncate(std::min(results.size(), node.layer.tops.size()));
  return results;
}

} // namespace

void addWeightedLayers(Formulas &formulas) {
  for (auto [rank, suffix] : {std::pair(1, "1D"), {2, ""}, {3, "3D"}}) {
    formulas[format("Pooling{0}", suffix)] = [rank](const Node &n) { return pooling(n, rank); };
    for (StringRef grouping : {"", "DepthWise"})
      for (bool isTransposed : {false, true})
        formulas[format("{0}{1}{2}", isTransposed ? "Deconvolution" : "Convolution", grouping,
                        suffix)] = [rank, isTransposed](const Node &n) {
          return convolution(n, rank, isTransposed);
        };
  }
  formulas["MemoryData"] = [](const Node &n) {
    Val values = n.weights(n.storedShape());
    return n.integer(kIsInteger) ? bitcast(values, DType::I32) : values;
  };
  formulas["InnerProduct"] = innerProduct;
  formulas["Gemm"] = gemm;
  formulas["MultiHeadAttention"] = multiHeadAttention;
  formulas["Embed"] = embed;
  formulas["Dequantize"] = [](const Node &n) {
    n.forbid({1});
    return cast(n[0], DType::F32) * perChannel(n, n.count(0, 1));
  };
  formulas["PReLU"] = [](const Node &n) { return prelu(n[0], perChannel(n, n.count(0))); };
  formulas["BatchNorm"] = batchNorm;
  formulas["GroupNorm"] = groupNorm;
  formulas["InstanceNorm"] = instanceNorm;
  formulas["LayerNorm"] = [](const Node &n) { return layerNorm(n, true); };
  formulas["RMSNorm"] = [](const Node &n) { return layerNorm(n, false); };
  for (const CellLayer &kind : kCellLayers)
    formulas[kind.type] = [&kind](const Node &n) { return recurrentLayer(n, kind); };
}

} // namespace lathe::ncnn
