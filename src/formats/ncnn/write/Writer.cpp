#include "formats/ncnn/write/Writer.h"

#include "formats/ncnn/write/Precision.h"
#include "support/Refusal.h"

namespace lathe::ncnn {

Params shapeParams(IntsRef shape, int64_t unknown) {
  Params params;
  for (auto [id, size] : llvm::zip(shapeIds(std::ssize(shape)), shape))
    params[id] = size == kUnknown ? unknown : size;
  return params;
}

void Writer::start(StringRef newName, const Needs &newNeeds) {
  name = newName;
  needs = newNeeds;
  hasFourAxes = false;
}

Blob Writer::add(StringRef type, ArrayRef<Blob> bottoms, Params params, ArrayRef<Weight> weights) {
  for (const Param &param : llvm::make_second_range(params))
    for (double value : param.values) {
      LATHE_REQUIRE(!std::isnan(value), "a parameter of a layer is NaN, which ncnn cannot read");
      LATHE_REQUIRE(param.isFloat || std::abs(value) <= INT32_MAX,
                    "ncnn counts in 32 bits, and a layer needs {0:F0}", value);
    }
  Layer &layer = net.layers.emplace_back(type.str(), SmallVector<Blob, 2>(bottoms));
  layer.params = std::move(params);
  layer.weights.assign(weights);
  layer.needs = needs;
  layer.mayHaveFourAxes = hasFourAxes;
  // An op's other layers only bring its operands and results into shape.
  if (bottoms.empty() ||
      (weights.empty() && type != "MatMul" && !type.starts_with("Convolution"))) {
    layer.needs.isConvolution = layer.needs.failsInBfloat16 = layer.needs.failsInWinograd = false;
    layer.needs.multiplications = 0;
  }
  return addTop();
}

void Writer::place(Val y, Blob blob, IntsRef layout) {
  // Only a tensor that needs more axes than a blob has may be flat.
  if (Ints solid = solidAxes(y, layout);
      !isPlaced(y) && layout.size() > kBlobRank && solid.size() <= kBlobRank)
    return place(y, reshaped(blob, blobShape(y.shape(), layout), blobShape(y.shape(), solid)),
                 solid);
  if (!isPlaced(y) && !y.constant())
    if (Magnitude magnitude = magnitudeOf(y, ranges); magnitude != Magnitude::Inherited) {
      net.magnitudes.try_emplace(blob, magnitude);
      // A later layer may read past the Reshape.
      if (auto source = unreshaped.find(blob); source != unreshaped.end())
        net.magnitudes.try_emplace(source->second.first, magnitude);
    }
  places[y].push_back({blob, Ints(layout)});
}

Blob Writer::addTop() {
  net.blobs.push_back(name);
  return net.layers.back().tops.emplace_back(net.blobs.size() - 1);
}

Blob Writer::reshaped(Blob blob, IntsRef from, IntsRef to) {
  if (from == to)
    return blob;
  if (llvm::count(to, kUnknown) <= 1) {
    auto [first, shape] = unreshaped.lookup_or(blob, std::pair(blob, Ints(from)));
    if (IntsRef(shape) == to)
      return first;
    Blob made = add("Reshape", first, shapeParams(to, -1));
    unreshaped[made] = {first, shape};
    return made;
  }
  for (auto [type, shape] : {std::pair("Squeeze", from), {"ExpandDims", to}}) {
    Ints ones(llvm::make_filter_range(range(std::ssize(shape)),
                                      [&](int64_t axis) { return shape[axis] == 1; }));
    blob = ones.empty() ? blob : add(type, blob, {{3, ones}});
  }
  return blob;
}

Ints Writer::layoutOf(Val x) const {
  auto found = places.find(x);
  return found == places.end() || x.constant() ? solidAxes(x) : found->second.front().layout;
}

Ints Writer::layoutFor(Val y, ArrayRef<Val> operands, IntsRef needed) const {
  Ints wish = wishes.contains(y) ? wishes.lookup(y) : solidAxes(y);
  std::optional<Ints> best;
  for (Val x : operands) {
    Ints layout = including(y, aligned(layoutOf(x), x.rank(), y.rank()), needed);
    if (x.constant() || solidAxes(y, layout).size() != solidAxes(y).size())
      continue;
    if (!best ||
        (solidAxes(y, layout) == solidAxes(y, wish) && solidAxes(y, *best) != solidAxes(y, wish)))
      best = layout;
  }
  Ints layout = best.value_or(including(y, wish, needed));
  return layout.empty() ? Ints{kUnit} : layout;
}

Writer::Place Writer::permuted(Val x, const Place &from, IntsRef layout) {
  Ints wanted = solidAxes(x, layout), source = from.layout;
  LATHE_REQUIRE(wanted.size() <= kBlobRank, "a blob has at most {0} axes", kBlobRank);
  Blob blob = from.blob;
  if (source.size() != layout.size()) {
    source = solidAxes(x, source);
    blob = reshaped(blob, blobShape(x.shape(), from.layout), blobShape(x.shape(), source));
    layout = wanted;
  }
  // Permute's orders are numbered as the permutations are sorted.
  Ints perm = range(std::ssize(source));
  int64_t order = 0;
  for (; blobShape(x.shape(), pick(source, perm)) != blobShape(x.shape(), layout) ||
         solidAxes(x, pick(source, perm)) != wanted;
       ++order)
    std::ranges::next_permutation(perm);
  return {add("Permute", blob, {{0, order}}), Ints(layout)};
}

Writer::Place Writer::ordered(Val x, IntsRef layout) {
  Ints order = solidAxes(x, layout), shape = blobShape(x.shape(), layout);
  if (order.size() != solidAxes(x).size())
    throw std::logic_error("a layout lacks an axis");
  SmallVector<Place, 1> known = places.lookup(x);
  llvm::erase_if(known, [&](const Place &place) { return solidAxes(x, place.layout) != order; });
  for (const Place &place : known)
    if (blobShape(x.shape(), place.layout) == shape)
      return place;
  if (Tensor values = x.constant()) {
    Params params = shapeParams(shape, 0);
    params[21] = 0; // The weight is tagged.
    Weight weight{values.transpose(permutationOf(x.rank(), layout)), true};
    place(x, add("MemoryData", {}, params, weight), layout);
  } else if (known.empty()) {
    LATHE_REQUIRE(isPlaced(x), "it computes with a size that is known only at run time\n"
                               "note: fix the inputs' shapes with --input");
    Place made = permuted(x, places[x].front(), layout);
    place(x, made.blob, made.layout);
  } else {
    return known.front();
  }
  return places[x].back();
}

Blob Writer::blob(Val x, IntsRef layout) {
  hasFourAxes |= layout.size() == kBlobRank;
  Place from = ordered(x, layout);
  Blob made = reshaped(from.blob, blobShape(x.shape(), from.layout), blobShape(x.shape(), layout));
  if (made != from.blob)
    place(x, made, layout);
  return made;
}

Blob Writer::blob(Val x, IntsRef layout, IntsRef shape) {
  Place from = ordered(x, layout);
  return reshaped(from.blob, blobShape(x.shape(), from.layout), shape);
}

} // namespace lathe::ncnn
