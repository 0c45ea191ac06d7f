#include "passes/loops/Progressions.h"

namespace lathe {

/// Numbers below this neither wrap in int32 when two are added, nor in int64 when multiplied.
static constexpr int64_t kLargest = 1 << 30;

static bool isIndex(Val x) { return x.dtype() == DType::I32 || x.dtype() == DType::I64; }
static bool isModest(const Dim &x) { return !x.isStatic() || std::abs(x.value()) < kLargest; }

static Progression operator-(const Progression &a, const Progression &b) {
  return {a.first - b.first, a.slope - b.slope};
}

Progressions::Progressions(WhileOp loop) : loop(loop) {
  follow(loop.getCondition().front());
  count = countSteps();
  if (!count.isUnknown())
    follow(loop.getBody().front());
}

std::optional<int64_t> Progressions::incrementOf(unsigned slot) const {
  Val now = mlir::Value(loop.getBody().getArgument(slot));
  auto next = loop.getBody().front().back().getOperand(slot).getDefiningOp<BinaryOp>();
  if (!next || !isIndex(now) || now.rank() != 0)
    return std::nullopt;
  bool adds = next.getFunction() == Binary::Add, isLeft = next.getLhs() == now;
  if (adds ? !isLeft && next.getRhs() != now : !isLeft || next.getFunction() != Binary::Sub)
    return std::nullopt;
  std::optional<double> amount = Val(isLeft ? next.getRhs() : next.getLhs()).splat();
  if (!amount || std::abs(*amount) >= kLargest)
    return std::nullopt;
  return static_cast<int64_t>(adds ? *amount : -*amount);
}

SmallVector<Progression> Progressions::of(Val value) const {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  if (!isIndex(value) || !value.spec().isTrackable())
    return {};
  // A symbol that arises in the loop may stand for another number in each step.
  bool isOuter = !loop->isAncestor(value.getParentBlock()->getParentOp());
  return llvm::map_to_vector(value.spec().elements(), [&](const Dim &x) {
    return Progression{(isOuter || x.isStatic()) && isModest(x) ? x : Dim()};
  });
}

bool Progressions::isNeverNegative(const Progression &x) const {
  // The body runs only if count - 1 is at least 0.
  return llvm::all_of(std::array{x.first, x.at(count - 1)}, [&](const Dim &end) {
    Dim least = end.isStatic() ? end : end - (count - 1);
    return !count.isUnknown() && least.isStatic() && least.value() >= 0;
  });
}

Progression Progressions::combine(Binary function, const Progression &a,
                                  const Progression &b) const {
  switch (function) {
  case Binary::Add:
    return {a.first + b.first, a.slope + b.slope};
  case Binary::Sub:
    return a - b;
  case Binary::Mul:
    if (b.slope != 0 || !b.first.isStatic())
      return a.slope == 0 && a.first.isStatic() ? combine(function, b, a) : Progression();
    return {a.first * b.first, a.slope * b.first.value()};
  case Binary::Max:
    return isNeverNegative(a - b) ? a : isNeverNegative(b - a) ? b : Progression();
  case Binary::Min:
    return isNeverNegative(a - b) ? b : isNeverNegative(b - a) ? a : Progression();
  case Binary::Less:
    return {isNeverNegative(a - b) ? Dim(0) : Dim()};
  default:
    return {};
  }
}

SmallVector<Progression> Progressions::compute(mlir::Operation *op) const {
  if (isa<ReshapeOp>(op) || (isa<CastOp>(op) && isIndex(op->getResult(0))))
    return of(op->getOperand(0));
  SmallVector<Progression> elements;
  if (isa<ConcatOp>(op) && isIndex(op->getResult(0)) && Val(op->getResult(0)).rank() == 1 &&
      Val(op->getResult(0)).spec().isTrackable()) {
    for (Val part : op->getOperands())
      elements.append(of(part));
  } else if (auto pair = dyn_cast<BinaryOp>(op)) {
    SmallVector<Progression> a = of(pair.getLhs()), b = of(pair.getRhs());
    if (a.size() == 1 && b.size() == 1)
      elements.push_back(combine(pair.getFunction(), a[0], b[0]));
  } else if (isa<SelectOp>(op)) {
    // As in index < 0 ? index + size : index.
    SmallVector<Progression> flag = of(op->getOperand(0));
    if (flag.size() == 1 && flag[0].first == 0 && of(op->getResult(0)).size() == 1)
      return of(op->getOperand(2));
  }
  return elements;
}

void Progressions::follow(mlir::Block &block) {
  for (auto [slot, init] : llvm::enumerate(loop.getInits()))
    if (std::optional<int64_t> increment = incrementOf(slot))
      known[block.getArgument(slot)] = {{of(init).front().first, *increment}};
  for (mlir::Operation &op : block.without_terminator()) {
    SmallVector<Progression> elements = compute(&op);
    for (Progression &x : elements)
      if (!isModest(x.first) || !isModest(x.slope) || !isModest(x.at(count)))
        x = {};
    if (!elements.empty())
      known[op.getResult(0)] = std::move(elements);
  }
}

Dim Progressions::countSteps() const {
  std::optional<Dim> least;
  llvm::SetVector<mlir::Value> terms;
  terms.insert(loop.getCondition().front().back().getOperand(0));
  for (size_t next = 0; next < terms.size(); ++next) {
    using enum Binary;
    auto term = terms[next].getDefiningOp<BinaryOp>();
    if (term && term.getFunction() == And) {
      terms.insert_range(term->getOperands());
      continue;
    }
    if (!term || !llvm::is_contained({Less, LessEqual, Greater, GreaterEqual}, term.getFunction()))
      return {};
    Binary function = term.getFunction();
    SmallVector<Progression> a = of(term.getLhs()), b = of(term.getRhs());
    if (a.size() != 1 || b.size() != 1)
      return {};
    // The loop goes on while this is positive.
    Progression room = function == Less || function == LessEqual ? b[0] - a[0] : a[0] - b[0];
    if (room.slope >= 0)
      return {};
    Dim steps = room.first + (function == LessEqual || function == GreaterEqual);
    steps = room.slope == -1 ? steps : steps.ceilDiv(-room.slope);
    if (least && least->isStatic() && steps.isStatic())
      steps = std::min(least->value(), steps.value());
    else if (least && *least != steps)
      return {};
    least = steps;
  }
  Dim steps = least.value_or(Dim());
  return isModest(steps) && (!steps.isStatic() || steps.value() > 0) ? steps : Dim();
}

} // namespace lathe
