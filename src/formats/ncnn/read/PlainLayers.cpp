// Layers without weights, other than those with windows.
#include "formats/ncnn/read/Node.h"

namespace lathe::ncnn {
namespace {

template <typename T> T chosen(const Node &node, int id, std::initializer_list<T> cases) {
  int64_t index = node.integer(id);
  LATHE_REQUIRE(index >= 0 && index < cases.size(), "its parameter {0} is {1}, which is not read",
                id, index);
  return cases.begin()[index];
}

Val unaryOp(const Node &node) {
  using enum Unary;
  Val x = node[0];
  auto is = [&](UnaryCode code) { return node.integer(0) == static_cast<int>(code); };
  if (is(UnaryCode::Reciprocal))
    return 1.0 / x;
  if (is(UnaryCode::Log10))
    return log(x) * std::numbers::log10e;
  if (is(UnaryCode::Trunc))
    return sign(x) * floor(abs(x));
  if (is(UnaryCode::Tanh) || is(UnaryCode::Round))
    return is(UnaryCode::Tanh) ? tanh(x) : round(x);
  return unary(chosen(node, 0,
                      {Abs, Neg, Floor, Ceil, Square, Sqrt, Rsqrt, Exp, Log, Sin, Cos, Tan, Asin,
                       Acos, Atan}),
               x);
}

/// Unequal ranks line up at the outer end, unless a vector fits only the inner one.
Val raisedLike(Val x, Val other) {
  if (x.rank() >= other.rank() || (x.rank() == 1 && differs(x.dim(0), other.dim(0))))
    return x;
  return expandAxes(x, range(x.rank(), other.rank()));
}

Val binaryOp(const Node &node) {
  using enum Binary;
  Val x = node[0], y = node.integer(1) ? scalarOf(DType::F32, node.number(2)) : node[1];
  Binary function =
      chosen(node, 0, {Add, Sub, Mul, Div, Max, Min, Pow, Sub, Div, Pow, Atan2, Atan2});
  auto code = static_cast<BinaryCode>(node.integer(0));
  if (code >= BinaryCode::RSub && code != BinaryCode::Atan2)
    std::swap(x, y);
  return binary(function, raisedLike(x, y), raisedLike(y, x));
}

Val reshapeLayer(const Node &node) {
  node.forbid({3, 12, 13});
  Ints shape = node.shape();
  LATHE_REQUIRE(!shape.empty() && !llvm::is_contained(shape, 0),
                "a size that is copied is not read");
  return reshape(node[0], shape);
}

Val permute(const Node &node) {
  Ints perm = range(node[0].rank());
  for (int64_t order = node.integer(0); order != 0; --order)
    LATHE_REQUIRE(std::ranges::next_permutation(perm).found, "its order does not fit its input");
  return transpose(node[0], perm);
}

Val crop(const Node &node) {
  Val x = node[0];
  Ints starts = node.ints(9), ends = node.ints(10);
  Ints axes = node.has(11) ? node.ints(11) : range(x.rank());
  LATHE_REQUIRE(node.inputs.size() == 1 && starts.size() == axes.size() &&
                    ends.size() == axes.size(),
                "only a crop by starts and ends is read");
  for (auto [axis, start, end] : llvm::zip(axes, starts, ends)) {
    Size size = x.size(normalizeAxis(axis, x.rank()));
    Size first = start == kAutomatic ? Size(0) : start >= 0 ? Size(start) : size + start;
    Size last = end == kAutomatic ? size : end > 0 ? smaller(end, size) : size + end;
    Size count = last - first;
    LATHE_REQUIRE(!count.isStatic() || count.value() >= 0, "it ends before it starts");
    x = sliceAxis(x, axis, first, count);
  }
  return x;
}

Val padding(const Node &node) {
  node.forbid({6});
  Ints low = {0, node.integer(7), node.integer(0), node.integer(2)};
  Ints high = {0, node.integer(8), node.integer(1), node.integer(3)};
  LATHE_REQUIRE(*llvm::min_element(join(low, high)) >= 0, "negative padding is not read");
  PadMode mode = chosen(node, 4, {PadMode::Constant, PadMode::Symmetric, PadMode::Reflect});
  LATHE_REQUIRE(mode != PadMode::Symmetric || *llvm::max_element(join(low, high)) <= 1,
                "an edge that is repeated more than once is not read");
  size_t rank = node[0].rank();
  return pad(node[0], IntsRef(low).take_back(rank), IntsRef(high).take_back(rank), node.number(5),
             mode);
}

Val reduction(const Node &node) {
  using enum Combiner;
  Val x = node[0];
  bool isAll = node.integer(1, 1);
  LATHE_REQUIRE(isAll || node.integer(5) == 1, "its axes are in an old convention");
  Combiner combiner = chosen(node, 0, {Sum, Sum, Sum, Mean, Max, Min, Prod});
  x = node.integer(0) == 1 ? abs(x) : node.integer(0) == 2 ? square(x) : x;
  x = reduce(combiner, x, isAll ? range(x.rank()) : node.ints(3), node.integer(4));
  return raiseRank(x * node.number(2, 1), 1);
}

Val interp(const Node &node) {
  bool isNearest = node.integer(0) == 1;
  LATHE_REQUIRE(isNearest || node.integer(0) == 2, "only nearest and bilinear are read");
  return onImage(node[0], 2, [&](Val x) {
    Sizes size;
    for (int axis : {1, 2})
      if (node.integer(5))
        size.push_back(raiseRank(node[1], 3).size(axis - 3));
      else if (node.integer(3) && node.integer(4))
        size.push_back(node.count(axis + 2));
      else if (node.number(axis, 1) == std::trunc(node.number(axis, 1)))
        size.push_back(x.size(axis) * node.count(axis, 1));
      else
        size.push_back(Size(cast(x.size(axis).val(DType::F32) * node.number(axis), DType::I32)));
    return resize(x, size, isNearest ? Interpolation::Nearest : Interpolation::Linear,
                  isNearest         ? Coordinates::Asymmetric
                  : node.integer(6) ? Coordinates::AlignCorners
                                    : Coordinates::HalfPixel);
  });
}

Val scaledInput(const Node &node) { return node[0] * node.number(1, 1) + node.number(2); }

/// The grid has a channel for each axis of the images, from the innermost out.
Val gridSample(const Node &node) {
  node.forbid({2});
  LATHE_REQUIRE(node.integer(0) == 2 && node.integer(1) == 2 && node.integer(3) == 1,
                "only the nearest pixel within the border, by a grid of channels, is read");
  Val table = transpose(node[0], Ints(llvm::reverse(range(node[0].rank()))));
  Val sizes = cast(table.sizes().sub(0, table.rank() - 1).vector(), DType::F32);
  Val places = floor((moveAxis(node[1], 0, -1) + 1) * (sizes * 0.5));
  return moveAxis(gatherNd(table, cast(looseMin(relu(places), sizes - 1), DType::I32)), -1, 0);
}

Val shuffle(const Node &node, Val (*move)(Val, int64_t)) {
  LATHE_REQUIRE(node.integer(1) == 1, "only TensorFlow's order of channels is read");
  return onImage(node[0], 2, [&](Val x) { return move(x, node.count(0, 1)); });
}

Val localNormLayer(const Node &node) {
  node.forbid({0});
  int64_t size = node.count(1, 5);
  LATHE_REQUIRE(size % 2 == 1, "an even size is not read");
  return onImage(node[0], 2, [&](Val x) {
    return localNorm(x, size / 2, node.number(4, 1), node.number(2, 1) / static_cast<double>(size),
                     node.number(3, 0.75));
  });
}

} // namespace

void addPlainLayers(Formulas &formulas) {
  for (auto [type, function] : {std::pair("Sigmoid", Unary::Sigmoid),
                                {"Swish", Unary::Swish},
                                {"Erf", Unary::Erf},
                                {"TanH", Unary::Tanh},
                                {"AbsVal", Unary::Abs}})
    formulas[type] = [function](const Node &n) { return unary(function, n[0]); };
  formulas["Split"] = [](const Node &n) { return Vals(n.layer.tops.size(), n[0]); };
  formulas["Noop"] = [](const Node &n) { return n.inputs; };
  formulas["UnaryOp"] = unaryOp;
  formulas["BinaryOp"] = binaryOp;
  formulas["ReLU"] = [](const Node &n) {
    return n.number(0) == 0 ? relu(n[0]) : prelu(n[0], n.number(0));
  };
  formulas["Clip"] = [](const Node &n) {
    return clamp(n[0], n.number(0, -kInfinity), n.number(1, kInfinity));
  };
  formulas["ELU"] = [](const Node &n) { return prelu(elu(n[0]), n.number(0, 0.1)); };
  formulas["GELU"] = [](const Node &n) { return n.integer(0) ? geluTanh(n[0]) : gelu(n[0]); };
  formulas["HardSwish"] = [](const Node &n) {
    return n[0] * clamp(n[0] * n.number(0, 0.2) + n.number(1, 0.5), 0, 1);
  };
  formulas["Exp"] = [](const Node &n) {
    return n.number(0, -1) == -1 ? exp(scaledInput(n)) : pow(n.number(0), scaledInput(n));
  };
  formulas["Log"] = [](const Node &n) {
    LATHE_REQUIRE(n.number(0, -1) == -1, "only the base e is read");
    return log(scaledInput(n));
  };
  formulas["Power"] = [](const Node &n) { return pow(scaledInput(n), n.number(0, 1)); };
  formulas["Threshold"] = [](const Node &n) {
    return cast(greater(n[0], n.number(0)), DType::F32);
  };

  formulas["Reshape"] = reshapeLayer;
  formulas["Flatten"] = [](const Node &n) { return reshape(n[0], {-1}); };
  formulas["Squeeze"] = [](const Node &n) { return raiseRank(squeeze(n[0], n.ints(3)), 1); };
  formulas["ExpandDims"] = [](const Node &n) { return expandAxes(n[0], n.ints(3)); };
  formulas["Permute"] = permute;
  formulas["Concat"] = [](const Node &n) {
    return concat(n.inputs, normalizeAxis(n.integer(0), n[0].rank()));
  };
  formulas["Crop"] = crop;
  formulas["Padding"] = padding;
  formulas["Tile"] = [](const Node &n) {
    n.forbid({1});
    return n.has(2) ? tile(n[0], n.ints(2)) : n[0];
  };
  formulas["GridSample"] = gridSample;

  formulas["Reduction"] = reduction;
  formulas["Softmax"] = [](const Node &n) { return softmax(n[0], n.integer(0)); };
  formulas["CumulativeSum"] = [](const Node &n) { return scan(Combiner::Sum, n[0], n.integer(0)); };
  formulas["MatMul"] = [](const Node &n) { return matmul(n[0], n[1], false, n.integer(0)); };
  formulas["Interp"] = interp;
  formulas["PixelShuffle"] = [](const Node &n) { return shuffle(n, depthToSpace); };
  formulas["Reorg"] = [](const Node &n) { return shuffle(n, spaceToDepth); };
  formulas["LRN"] = localNormLayer;
}

} // namespace lathe::ncnn
