// Ops that read, compute or change shapes, and those that make a tensor from one.
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Rearranging.h"
#include "support/Limits.h"
#include "support/Names.h"

namespace lathe::tf {
namespace {

Val shapeAs(Val x, DType dtype) {
  return x.isStatic() ? intsConstant(x.shape(), dtype) : cast(shapeOf(x), dtype);
}

Vals shapes(const Node &n) {
  Vals results;
  for (Val x : n.operands())
    results.push_back(shapeAs(x, n.resultType()));
  return results;
}

/// A size that only this op gives is static from here on.
Val ensured(const Node &n) {
  Val x = n[0];
  std::optional<Ints> wanted = n.shape("shape");
  if (!wanted)
    return x;
  LATHE_REQUIRE(Spec::of(x.dtype(), *wanted).fits(x.spec()), "{0} cannot have the shape {1}",
                typeText(x.spec()), shapeText(*wanted));
  // No other input would pass, and runtimes that start with unknown sizes of 1 would stop here.
  if (auto input = dyn_cast<mlir::BlockArgument>(x);
      input && input.getOwner() == Emitter::current().builder.getBlock())
    if (auto function = dyn_cast<Function>(input.getOwner()->getParentOp())) {
      Spec spec = x.spec();
      for (auto [size, known] : llvm::zip(spec.shape, *wanted))
        if (known != kUnknown)
          size = known;
      input.setType(spec.toType(input.getContext()));
      updateType(function);
      return x;
    }
  Sizes sizes = x.sizes();
  for (auto [size, known] : llvm::zip(sizes, *wanted))
    if (known != kUnknown)
      size = known;
  return reshape(x, sizes);
}

template <int value> Val filledLike(const Node &n) {
  return broadcast(scalarOf(n[0].dtype(), value), n[0].sizes());
}

Val evenlySpaced(const Node &n) {
  Size count(n[2]);
  Val places = iota(count), last = larger(count - 1, 1).val();
  Val step = (n[1] - n[0]) / cast(last, n[0].dtype());
  return select(equal(places, last), n[1], n[0] + cast(places, n[0].dtype()) * step);
}

/// For each of two shapes, the axes along which a gradient is summed to undo broadcasting.
Vals broadcastAxes(const Node &n) {
  Size rank = larger(n[0].size(0), n[1].size(0));
  auto extended = [&](Val shape) { return padAxis(shape, 0, rank - shape.size(0), 0, 1); };
  Val a = extended(n[0]), b = extended(n[1]);
  Val differ =
      reduce(Combiner::Max, notEqual(a, b), {0}) | notEqual(n[0].size(0).val(), n[1].size(0).val());
  auto ones = [&](Val shape) {
    return cast(flatten(nonzero(equal(shape, 1) & differ)), n[0].dtype());
  };
  return {ones(a), ones(b)};
}

Vals concatOffsets(const Node &n) {
  Size rank = n[1].size(0);
  Val isJoined = equal(iota(rank), floorMod(n[0], rank.val()));
  Vals offsets = zeros(n[1].dtype(), {rank});
  for (Val shape : n.operands(1, 1))
    offsets.push_back(offsets.back() + select(isJoined, shape, 0));
  return offsets;
}

Val invertedPermutation(const Node &n) {
  Val x = n.ranked(0, 1);
  return scatter(Combiner::Replace, zeros(x.dtype(), x.sizes()), expandAxes(x, {1}),
                 cast(iota(x.size(0)), x.dtype()), {.inRange = true, .distinct = true});
}

Val unraveled(const Node &n) {
  Val sizes = expandAxes(n.ranked(1, 1), range(1, n[0].rank() + 1));
  return floorMod(n[0] / scan(Combiner::Prod, sizes, 0, true, true), sizes);
}

/// Where each letter of `letters` stands in `layout`.
Val placesIn(StringRef layout, StringRef letters) {
  LATHE_REQUIRE(!layout.empty() && layout.size() <= limits::kRank &&
                    std::ranges::is_permutation(layout, letters),
                "{0} and {1} are not orders of the same axes", quoted(layout), quoted(letters));
  Ints places;
  for (char letter : letters)
    places.push_back(layout.find(letter));
  return intsConstant(places);
}

Val mappedAxes(const Node &n) {
  Val places = placesIn(n.text("dst_format", "NCHW"), n.text("src_format", "NHWC"));
  return cast(gather(places, floorMod(n[0], places.shape()[0])), n[0].dtype());
}

/// A vector that is two short holds only the spatial axes.
Val permutedVector(const Node &n) {
  std::string from = n.text("src_format", "NHWC").str(), to = n.text("dst_format", "NCHW").str();
  if (n[0].size(0) + 2 == from.size())
    for (std::string *layout : {&from, &to})
      std::erase_if(*layout, [](char letter) { return letter == 'N' || letter == 'C'; });
  unify(n[0].dim(0), from.size(), "the length of a vector to permute");
  return gather(n[0], placesIn(from, to));
}

} // namespace

Rows shapeRows() {
  return {
      {"Shape ShapeN", shapes},
      {"Size", [](const Node &n) { return n[0].sizes().product().val(n.resultType()); }},
      {"Rank", [](const Node &n) { return scalarOf(DType::I32, n[0].rank()); }},
      {"Reshape", [](const Node &n) { return reshape(n[0], n[1]); }},
      {"ExpandDims", [](const Node &n) { return expandAxes(n[0], {n.intOperand(1)}); }},
      {"Squeeze",
       [](const Node &n) { return squeezeOrAll(n[0], n.integers("squeeze_dims", Ints())); }},
      {"EnsureShape", ensured},
      {"Fill", [](const Node &n) { return broadcast(reshape(n[1], {}), n[0]); }},
      {"Empty", [](const Node &n) { return zeros(n.resultType(), n[0]); }},
      {"ZerosLike", filledLike<0>},
      {"OnesLike", filledLike<1>},
      {"Range", [](const Node &n) { return arange(n[0], n[1], n[2]); }},
      {"LinSpace", evenlySpaced},
      {"OneHot",
       [](const Node &n) { return oneHot(n[0], Size(n[1]), n[2], n[3], n.integer("axis", -1)); }},
      {"BroadcastTo", [](const Node &n) { return broadcast(n[0], n[1]); }},
      {"BroadcastArgs", [](const Node &n) { return broadcastShapes(n[0], n[1]); }},
      {"BroadcastGradientArgs", broadcastAxes},
      {"ConcatOffset", concatOffsets},
      {"InvertPermutation", invertedPermutation},
      {"UnravelIndex", unraveled},
      {"DataFormatDimMap", mappedAxes},
      {"DataFormatVecPermute", permutedVector},
  };
}

} // namespace lathe::tf
