#include "verify/Pairing.h"

#include "ir/dialect/TensorName.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "verify/AxisOrder.h"
#include "verify/Errors.h"
#include "verify/Inputs.h"
#include "llvm/ADT/StringExtras.h"

namespace lathe {
namespace {

/// A class or a token that is off by one is as wrong as any other.
double shareThatDiffers(const Tensor &got, const Tensor &want) {
  auto differs = [](auto pair) { return std::get<0>(pair) != std::get<1>(pair); };
  auto count = llvm::count_if(llvm::zip(got.toVector<double>(), want.toVector<double>()), differs);
  return static_cast<double>(count) / static_cast<double>(std::max<int64_t>(want.size(), 1));
}

/// What is left of a name once converters have added to it, or replaced its punctuation.
std::string looseName(StringRef name) {
  name = bareTensorName(name);
  name.consume_front(kDefaultSignature);
  std::string letters = name.lower();
  llvm::erase_if(letters, [](char c) { return llvm::isASCII(c) && !llvm::isAlnum(c); });
  return letters;
}

std::optional<AxisOrder> orderOf(const End &from, IntsRef shape, const End &to, IntsRef other) {
  return AxisOrder::between(shape, other, from.hasChannelsFirst - to.hasChannelsFirst);
}
std::optional<AxisOrder> orderOf(const End &from, const End &to) {
  return orderOf(from, from.spec.sizes(), to, to.spec.sizes());
}

TensorInfo infoOf(const End &end, IntsRef shape) {
  TensorInfo info = {end.name, nameOf(end.spec.dtype).str(), shape.vec()};
  if (end.grid)
    info.levels = {end.grid->scale, end.grid->zeroPoint};
  return info;
}

std::vector<int64_t> permOf(const std::optional<AxisOrder> &order) {
  return !order || isIdentity(order->perm) ? std::vector<int64_t>() : IntsRef(order->perm).vec();
}

/// `x`, which has the meaning that `grid` gives it, in the type of the input `to`.
Tensor retyped(Tensor x, const std::optional<quant::Grid> &grid, const End &to) {
  DType dtype = to.spec.dtype;
  if (grid && (to.grid || isFloat(dtype)))
    x = realsOf(x, *grid);
  if (to.grid && isFloat(x.dtype()))
    return levelsOf(x, *to.grid, dtype);
  Tensor y = x.cast(dtype).resident();
  LATHE_REQUIRE(isFloat(dtype) || isComplex(dtype) || y.toVector<double>() == x.toVector<double>(),
                "the input {0} is {1}, which cannot hold the other model's values", quoted(to.name),
                nameOf(dtype));
  return y;
}

/// Pairs the ports of two lists by one rule after another.
template <typename Link> class Matcher {
public:
  Matcher(ArrayRef<End> a, ArrayRef<End> b, Chosen chosen) : a(a), b(b) {
    for (size_t i = 0; i < a.size(); ++i)
      leftInA.push_back(i);
    for (size_t j = 0; j < b.size(); ++j)
      leftInB.push_back(j);
    pairAll("choice", [&](size_t i, size_t j) {
      return llvm::any_of(chosen, [&](const auto &names) {
        return isSameTensorName(names.first, a[i].name) &&
               isSameTensorName(names.second, b[j].name);
      });
    });
  }

  using Rule = function_ref<bool(size_t, size_t)>;

  void pair(size_t i, size_t j, StringRef basis) {
    links.insert(std::ranges::upper_bound(links, i, {}, &Link::a), {i, j, basis});
    llvm::erase(leftInA, i);
    llvm::erase(leftInB, j);
  }
  /// Gives each port of A the first one of B that the rule allows.
  void pairAll(StringRef basis, Rule allows) {
    for (size_t i : std::vector(leftInA))
      if (auto j = llvm::find_if(leftInB, std::bind_front(allows, i)); j != leftInB.end())
        pair(i, *j, basis);
  }
  /// The same where neither port has another choice.
  void pairUnique(StringRef basis, Rule allows) {
    for (size_t i : std::vector(leftInA)) {
      auto js = llvm::filter_to_vector(leftInB, std::bind_front(allows, i));
      if (js.size() == 1 &&
          llvm::count_if(leftInA, [&](size_t other) { return allows(other, js[0]); }) == 1)
        pair(i, js[0], basis);
    }
  }
  void pairByName(Rule fits) {
    pairAll("name", [&](size_t i, size_t j) {
      return isSameTensorName(a[i].name, b[j].name) && fits(i, j);
    });
    pairUnique("name", [&](size_t i, size_t j) {
      return looseName(a[i].name) == looseName(b[j].name) && fits(i, j);
    });
  }

  ArrayRef<End> a, b;
  std::vector<size_t> leftInA, leftInB;
  /// In A's order.
  std::vector<Link> links;
};

std::string portsText(StringRef model, ArrayRef<End> ports, ArrayRef<size_t> some) {
  std::string text;
  for (size_t index : some)
    text +=
        format("\n  {0}  {1}  {2}", model, quoted(ports[index].name), typeText(ports[index].spec));
  return text;
}

/// Refuses a pair that is neither two inputs nor two outputs.
void checkChosen(const Subject &a, const Subject &b, Chosen chosen) {
  auto has = [](ArrayRef<End> ports, StringRef name) {
    return llvm::any_of(ports, [&](const End &end) { return isSameTensorName(end.name, name); });
  };
  for (const auto &[first, second] : chosen) {
    for (const auto &[model, name, kind] : {std::tuple(&a, first, "input or output of A"),
                                            std::tuple(&b, second, "input or output of B")})
      if (!has(model->inputs, name) && !has(model->outputs, name))
        refuseUnknownName(kind, name,
                          llvm::map_to_vector(join(model->inputs, model->outputs),
                                              [](const End &end) { return end.name; }));
    LATHE_REQUIRE((has(a.inputs, first) && has(b.inputs, second)) ||
                      (has(a.outputs, first) && has(b.outputs, second)),
                  "{0} and {1} cannot be a pair, as one is an input and the other an output",
                  quoted(first), quoted(second));
  }
}

/// The errors of B's output `got` against A's `want`.
OutputPair measure(const End &a, Tensor want, const End &b, Tensor got) {
  std::optional<AxisOrder> order = orderOf(a, want.shape(), b, got.shape());
  OutputPair pair = {{infoOf(a, want.shape()), infoOf(b, got.shape()), "", permOf(order)}};
  if (!order) {
    pair.error = pair.worst = kInfinity;
    return pair;
  }
  if (a.isRandom && b.isRandom)
    return pair;
  bool areReals = (a.grid || isFloat(want.dtype())) && (b.grid || isFloat(got.dtype()));
  want = order->apply(areReals && a.grid ? realsOf(want, *a.grid) : want);
  got = areReals && b.grid ? realsOf(got, *b.grid) : got;
  // ncnn gives its integers as floats.
  auto isWide = [](const Tensor &x) { return isInteger(x.dtype()) && byteWidth(x.dtype()) >= 4; };
  bool areIds = (isWide(want) && !a.holdsAmounts) || (isWide(got) && !b.holdsAmounts);
  if (isFloat(got.dtype()) && !isComplex(want.dtype()))
    want = want.cast(DType::F64);
  pair.worst = errorOf(got, want);
  // The noise passes over the places where `want` is not finite. Amounts are measured from zero.
  pair.error = std::isinf(*pair.worst) ? kInfinity
               : areIds                ? shareThatDiffers(got, want)
                                       : noiseOf(got, isWide(want) ? want.cast(DType::F64) : want);
  return pair;
}

} // namespace

Tensor realsOf(const Tensor &levels, const quant::Grid &grid) {
  Tensor reals = Tensor::zeros(DType::F32, levels.shape());
  for (auto [real, level] : llvm::zip(reals.values<float>(), levels.toVector<int64_t>()))
    real = static_cast<float>(grid.real(level));
  return reals;
}

Tensor levelsOf(const Tensor &reals, const quant::Grid &grid, DType dtype) {
  Tensor levels = Tensor::zeros(DType::F64, reals.shape());
  for (auto [level, real] : llvm::zip(levels.values<double>(), reals.toVector<double>()))
    level = std::round(real / grid.scale) + static_cast<double>(grid.zeroPoint);
  return levels.cast(dtype);
}

Pairing::Pairing(const Subject &a, const Subject &b, Chosen chosen) : a(a), b(b) {
  checkChosen(a, b, chosen);
  Matcher<Link> matcher(a.inputs, b.inputs, chosen);
  auto fits = [&](size_t i, size_t j) { return orderOf(a.inputs[i], b.inputs[j]).has_value(); };
  auto isAlike = [&](size_t i, size_t j) {
    auto isReal = [](const End &end) { return end.grid || isFloat(end.spec.dtype); };
    return fits(i, j) && isReal(a.inputs[i]) == isReal(b.inputs[j]);
  };
  auto isSame = [&](size_t i, size_t j) {
    return isAlike(i, j) && a.inputs[i].spec.sizes() == b.inputs[j].spec.sizes();
  };
  matcher.pairByName(fits);
  matcher.pairUnique("shape", isSame);
  matcher.pairUnique("shape", isAlike);
  matcher.pairAll("order", isAlike);
  matcher.pairAll("order", fits);
  LATHE_REQUIRE(matcher.leftInA.empty() && matcher.leftInB.empty(),
                "these inputs have no partner of a shape that fits in the other model:{0}{1}\n"
                "note: --input A/NAME=SHAPE fixes a shape, --constant A/NAME=VALUE a value, and "
                "--state B/IN=OUT takes state out of the inputs",
                portsText("A", a.inputs, matcher.leftInA),
                portsText("B", b.inputs, matcher.leftInB));
  inputs = std::move(matcher.links);
  for (const Link &link : inputs)
    LATHE_REQUIRE(fits(link.a, link.b), "the shapes of these inputs do not fit:{0}{1}",
                  portsText("A", a.inputs, link.a), portsText("B", b.inputs, link.b));
}

Feed Pairing::feed(ArrayRef<Tensor> values, bool areForA) const {
  Feed fed = {Tensors(inputs.size()), Tensors(inputs.size())};
  for (const Link &link : inputs) {
    std::pair from(&a.inputs[link.a], &fed.a[link.a]), to(&b.inputs[link.b], &fed.b[link.b]);
    if (!areForA)
      std::swap(from, to);
    const End &own = *from.first, &other = *to.first;
    const Tensor &x = values[areForA ? link.a : link.b];
    bool areReals = own.grid && isInteger(own.spec.dtype) && isFloat(x.dtype());
    LATHE_REQUIRE(own.spec.fits(Spec::of(areReals ? own.spec.dtype : x.dtype(), x.shape())),
                  "the input {0} must be {1}, not {2}", quoted(own.name), typeText(own.spec),
                  typeText(x));
    *from.second = areReals ? retyped(x, std::nullopt, own) : x;
    *to.second = orderOf(own, other)->apply(retyped(x, areReals ? std::nullopt : own.grid, other));
  }
  return fed;
}

std::vector<std::function<Feed()>> Pairing::read(const Inputs &given) const {
  auto readFor = [&](const Subject &subject) {
    std::vector<Port> ports(subject.inputs.begin(), subject.inputs.end());
    std::vector<std::function<Feed()>> feeds;
    for (const samples::Source &call : findCalls(given, samples::signatureOf(subject.function)))
      feeds.emplace_back(
          [this, call, ports, isA = &subject == &a] { return feed(readInputs(call, ports), isA); });
    // The first shows whether they are this model's, and in a batch that the other takes too.
    Feed first = feeds.front()();
    for (auto [end, x] :
         llvm::zip(&subject == &a ? b.inputs : a.inputs, &subject == &a ? first.b : first.a))
      LATHE_REQUIRE(end.spec.fits(Spec::of(x.dtype(), x.shape())),
                    "the other model's input {0} must be {1}, not {2}", quoted(end.name),
                    typeText(end.spec), typeText(x));
    return feeds;
  };
  try {
    return readFor(a);
  } catch (const Refusal &first) {
    try {
      return readFor(b);
    } catch (const Refusal &) {
      refuse("the inputs fit neither model; for A, {0}", first.what());
    }
  }
}

Feed Pairing::seeded(int64_t batch, int64_t extent, uint64_t seed) const {
  // Values are drawn in the type that holds fewer, so that neither model has to round them.
  std::vector<Port> ports;
  std::vector<std::optional<quant::Grid>> grids;
  for (const Link &link : inputs) {
    const End &x = a.inputs[link.a], &y = b.inputs[link.b];
    auto rankOf = [](const End &end) {
      return std::pair(isFloat(end.spec.dtype), byteWidth(end.spec.dtype));
    };
    const End &coarser = rankOf(y) < rankOf(x) ? y : x;
    Spec spec(coarser.spec.dtype, x.spec.shape);
    for (auto [size, known] : llvm::zip(spec.shape, orderOf(x, y)->narrowed(x.spec.sizes())))
      size = known == kUnknown ? size : known;
    ports.push_back({x.name, spec});
    grids.push_back(coarser.grid);
  }
  Tensors values = seededInputs(ports, batch, extent, seed);
  for (auto [x, grid, end] : llvm::zip(values, grids, a.inputs))
    x = retyped(x, grid, end);
  return feed(values, true);
}

Difference Pairing::compare(ArrayRef<Feed> results, Chosen pairs) const {
  Difference found;
  for (const Link &link : inputs) {
    const End &x = a.inputs[link.a], &y = b.inputs[link.b];
    found.inputs.push_back({infoOf(x, x.spec.sizes()), infoOf(y, y.spec.sizes()), link.basis.str(),
                            permOf(orderOf(x, y))});
  }
  const Feed &first = results.front();
  auto measureIn = [&](const Feed &call, size_t i, size_t j) {
    return measure(a.outputs[i], call.a[i], b.outputs[j], call.b[j]);
  };
  auto fits = [&](size_t i, size_t j) {
    return orderOf(a.outputs[i], first.a[i].shape(), b.outputs[j], first.b[j].shape()).has_value();
  };
  Matcher<Link> matcher(a.outputs, b.outputs, pairs);
  matcher.pairByName(fits);
  matcher.pairUnique("shape", fits);
  std::vector<std::tuple<double, size_t, size_t>> nearest;
  for (size_t i : matcher.leftInA)
    for (size_t j : matcher.leftInB)
      if (fits(i, j))
        nearest.emplace_back(measureIn(first, i, j).error.value_or(kInfinity), i, j);
  llvm::sort(nearest);
  for (auto [error, i, j] : nearest)
    if (llvm::is_contained(matcher.leftInA, i) && llvm::is_contained(matcher.leftInB, j))
      matcher.pair(i, j, "values");
  matcher.pairByName([](size_t, size_t) { return true; });

  for (const Link &link : matcher.links) {
    OutputPair &pair = found.outputs.emplace_back(measureIn(first, link.a, link.b));
    pair.basis = link.basis;
    for (const Feed &call : results.drop_front()) {
      OutputPair later = measureIn(call, link.a, link.b);
      pair.error = std::max(pair.error, later.error);
      pair.worst = std::max(pair.worst, later.worst);
    }
  }
  for (size_t i : matcher.leftInA)
    found.onlyInA.push_back(infoOf(a.outputs[i], first.a[i].shape()));
  for (size_t j : matcher.leftInB)
    found.onlyInB.push_back(infoOf(b.outputs[j], first.b[j].shape()));
  return found;
}

} // namespace lathe
