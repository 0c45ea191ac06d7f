#include "passes/stream/Masks.h"

#include "ir/analysis/Match.h"
#include "ir/rewrite/Fold.h"
#include "llvm/ADT/ScopeExit.h"

namespace lathe::stream {
namespace {

/// The highest number that models use for a mask.
constexpr double kDropped = -1e4;
constexpr Reach kNothing = {-Reach::kAll, -Reach::kAll, false, true};

/// Hidden where either is, and where both are.
Reach either(const Reach &a, const Reach &b) {
  return {std::min(a.behind, b.behind), std::min(a.ahead, b.ahead), false,
          a.hasEmptyRows || b.hasEmptyRows};
}
Reach both(const Reach &a, const Reach &b) {
  return {std::max(a.behind, b.behind), std::max(a.ahead, b.ahead), false,
          a.hasEmptyRows && b.hasEmptyRows};
}

bool hides(double value, Hidden kind) {
  return kind == Hidden::Dropped ? value <= kDropped : (value == 0) == (kind == Hidden::Zero);
}

enum Code : uint8_t { kHidden, kPlain, kChanged };

/// A code for each pair of the queries from `first` on and any key.
Tensor codesOf(Val mask, const Place &query, const Place &key, Hidden kind, int64_t first,
               int64_t count) {
  mlir::Block scratch;
  Emitter emitter(&scratch, mask.getLoc());
  Rows rows = {Rows::Other, iota(count) + first};
  Val x = Picker().at(mask, {{query, &rows}});
  auto code = [](Code value) { return scalarOf(DType::U8, int{value}); };
  // The bytes of a bool are codes as they are.
  Val codes = x.dtype() == DType::Bool && kind == Hidden::True ? ~x : x;
  if (x.dtype() != DType::Bool) {
    Val isHidden = kind == Hidden::Dropped ? lessEqual(x, kDropped)
                   : kind == Hidden::Zero  ? equal(x, 0)
                                           : notEqual(x, 0);
    codes = select(isHidden, code(kHidden),
                   select(equal(x, kind == Hidden::Zero ? 1 : 0), code(kPlain), code(kChanged)));
  }
  Ints own = {query.axis, key.axis};
  codes = transpose(codes, join(otherAxes(own, x.rank()), own));
  int64_t keys = x.shape()[key.axis] / key.outer;
  codes = reshape(codes, {-1, query.outer, count, key.outer, keys});
  if (elementCount(codes.shape()) > count * keys) {
    codes = cast(codes, DType::U8);
    Val most = reduce(Combiner::Max, codes, {0, 1, 3});
    codes = select(equal(most, reduce(Combiner::Min, codes, {0, 1, 3})), most, code(kChanged));
  }
  Tensor found = constantValue(codes);
  return found ? found.dense() : found;
}

/// Goes through the mask in bands, as all of it may be large.
Reach measured(Val mask, const Place &query, const Place &key, Hidden kind) {
  constexpr int64_t kBandElements = 1 << 19;
  int64_t queries = mask.shape()[query.axis] / query.outer,
          keys = mask.shape()[key.axis] / key.outer;
  int64_t band = std::max<int64_t>(kBandElements * queries / elementCount(mask.shape()), 1),
          plain = 0;
  Reach reach = kNothing;
  bool hasEmptyRows = false;
  for (int64_t first = 0; first < queries; first += band) {
    int64_t count = std::min(band, queries - first);
    Tensor codes = codesOf(mask, query, key, kind, first, count);
    if (!codes)
      return {};
    for (int64_t row : range(count)) {
      StringRef line = codes.bytes().substr(row * keys, keys);
      size_t start = line.find_first_not_of(char{kHidden});
      hasEmptyRows |= start == StringRef::npos;
      if (start != StringRef::npos)
        reach =
            both(reach, {first + row - static_cast<int64_t>(start),
                         static_cast<int64_t>(line.find_last_not_of(char{kHidden})) - first - row});
      plain += static_cast<int64_t>(line.count(char{kPlain}));
    }
  }
  for (int64_t row : range(queries))
    plain -= std::max<int64_t>(
        std::min(row + reach.ahead, keys - 1) - std::max<int64_t>(row - reach.behind, 0) + 1, 0);
  reach.isExact = plain == 0;
  reach.hasEmptyRows = hasEmptyRows;
  return reach;
}

} // namespace

Masks::Masks(mlir::Block &body, Proofs &proofs, std::function<bool(Val)> isConstant)
    : proofs(proofs), isConstant(std::move(isConstant)) {
  for (auto [position, op] : llvm::enumerate(body))
    positions[&op] = static_cast<int64_t>(position);
}

Reach Masks::reachOf(Val x, std::optional<Place> query, std::optional<Place> key, Hidden kind) {
  constexpr int64_t kMaxDepth = 64;
  mlir::Operation *op = x.getDefiningOp();
  if (isConstant(x) && elementCount(x.shape()) == 1)
    if (Tensor value = constantValue(x))
      return hides(value.toVector<double>()[0], kind) ? kNothing : Reach();
  if (std::optional<double> same = x.splat())
    return hides(*same, kind) ? kNothing : Reach();
  if (!query || !key || !positions.contains(op) || depth == kMaxDepth)
    return {};
  std::tuple name(positions[op], *query, *key, kind);
  if (auto found = proofs.find(name); found != proofs.end())
    return found->second;
  ++depth;
  llvm::scope_exit leave([&] { --depth; });
  return proofs[name] =
             isConstant(x) ? measured(x, *query, *key, kind) : throughOp(op, *query, *key, kind);
}

bool Masks::mayHideRows(Val x) const {
  constexpr int64_t kMostElements = 1 << 20;
  bool dropsByData = false, dropsFinitely = false;
  llvm::SetVector<mlir::Value> open;
  open.insert(x);
  for (size_t at = 0; at < open.size(); ++at) {
    mlir::Operation *op = open[at].getDefiningOp();
    if (!op || (!op->hasTrait<Pointwise>() && !op->hasTrait<GivesView>()))
      continue;
    for (Val operand : dataOperandsOf(op)) {
      if (!isFloat(operand.dtype()))
        continue;
      auto made = operand.getDefiningOp<SelectOp>();
      if (!isConstant(operand) || made) {
        open.insert(operand);
        continue;
      }
      Tensor values =
          elementCount(operand.shape()) > kMostElements ? Tensor() : constantValue(operand);
      SmallVector<double> numbers =
          values ? values.toVector<double>() : SmallVector<double>{kDropped};
      auto isFar = [](double number) { return std::abs(number) >= -kDropped; };
      llvm::erase_if(numbers, std::not_fn(isFar));
      dropsFinitely |= llvm::any_of(numbers, [](double number) { return std::isfinite(number); });
      // A condition or a factor that is computed from the inputs says where.
      dropsByData |= !numbers.empty() && (isa<SelectOp>(op) ? !isConstant(op->getOperand(0))
                                                            : computes(op, {Binary::Mul}) &&
                                                                  !isConstant(op->getResult(0)));
    }
  }
  return dropsByData && dropsFinitely;
}

Reach Masks::throughOp(mlir::Operation *op, const Place &query, const Place &key, Hidden kind) {
  using enum Hidden;
  Rows queries = {Rows::Other}, keys = {Rows::Other};
  auto picks =
      picksOfOperands(op, {{query, &queries}, {key, &keys}}, isa<SoftmaxOp>(op) ? &keys : nullptr);
  if (!picks)
    return {};
  auto of = [&](unsigned index, Hidden wanted) {
    std::optional<Place> places[2];
    for (const Pick &pick : (*picks)[index])
      places[pick.rows == &keys] = pick;
    return either({}, reachOf(op->getOperand(index), places[0], places[1], wanted));
  };
  auto number = [&](unsigned index) { return Val(op->getOperand(index)).splat().value_or(0); };
  if (op->hasTrait<GivesView>() || isa<QuantizeOp, DequantizeOp>(op) ||
      (isa<CastOp>(op) && (kind != Dropped || isFloat(Val(op->getResult(0)).dtype()))))
    return of(0, kind);
  if (isa<SelectOp>(op)) {
    // Measuring a condition takes long, and is of no use unless the branch that it takes hides.
    auto where = [&](Hidden condition, const Reach &taken) {
      return taken.ahead == Reach::kAll && taken.behind == Reach::kAll
                 ? Reach()
                 : both(of(0, condition), taken);
    };
    return either(both(of(1, kind), of(2, kind)),
                  either(where(Zero, of(2, kind)), where(True, of(1, kind))));
  }
  if (computes(op, {Unary::Not}) && Val(op->getResult(0)).dtype() == DType::Bool)
    return of(0, kind == Zero ? True : Zero);
  if (kind == True)
    return computes(op, {Binary::Or}) ? either(of(0, True), of(1, True)) : Reach();
  if (kind == Zero) {
    auto shares = dyn_cast<SoftmaxOp>(op);
    if (computes(op, {Unary::Exp}))
      return of(0, Dropped);
    // A softmax spreads its weight over all of a row that it should drop.
    if (shares && !shares.getLogarithm())
      return of(0, Dropped).hasEmptyRows ? Reach() : of(0, Dropped);
    if (computes(op, {Binary::Mul, Binary::And}))
      return either(of(0, Zero), of(1, Zero));
    return computes(op, {Binary::Div}) ? of(0, Zero) : Reach();
  }
  // A scale may bring a dropped score a little nearer.
  constexpr double kLeastScale = 1.0 / 32;
  auto held = dyn_cast<ClampOp>(op);
  if (computes(op, {Binary::Add, Binary::Min}))
    return either(of(0, Dropped), of(1, Dropped));
  if (computes(op, {Binary::Max}))
    return both(of(0, Dropped), of(1, Dropped));
  bool keeps = (computes(op, {Binary::Sub}) && !of(0, Dropped).hasEmptyRows) ||
               (held && held.getMin() <= kDropped) ||
               (computes(op, {Binary::Mul}) && number(1) >= kLeastScale) ||
               (computes(op, {Binary::Div}) && number(1) > 0 && number(1) <= 1 / kLeastScale);
  return keeps ? of(0, Dropped) : Reach();
}

} // namespace lathe::stream
