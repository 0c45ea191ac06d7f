#include "formats/ncnn/write/Rulers.h"

#include "ir/analysis/Match.h"
#include "ir/analysis/Symbols.h"
#include "ir/rewrite/Rewrite.h"
#include "support/Names.h"
#include "llvm/ADT/MapVector.h"

namespace lathe::ncnn {
namespace {

constexpr size_t kMostOps = 256;

Val cutFrom(Val x, int64_t axis) {
  Ints zeros(x.rank(), 0), ones(x.rank(), 1);
  Val line = slice(x, zeros, Sizes(ones).with(axis, x.size(axis)));
  line = cast(squeeze(line, otherAxes(axis, x.rank())), DType::F32);
  // A comparison leaves no NaN or infinity for the product.
  return cast(greater(line, 0), DType::F32) * 0 + 1;
}

Val buildRuler(const Dim &size, ArrayRef<Val> sources);

/// The ruler of `rest` + `offset`.
Val shifted(const Dim &rest, int64_t offset, ArrayRef<Val> sources) {
  // The quotient alone may be 0, and no blob is empty.
  auto quotient = dyn_cast<mlir::AffineBinaryOpExpr>(rest.expression(nullptr));
  if (quotient && quotient.getKind() == mlir::AffineExprKind::FloorDiv) {
    int64_t divisor = Dim(quotient.getRHS()).value();
    LATHE_REQUIRE(divisor > 0, "{0}", kFixShapes);
    Window window = Window::plain(1);
    window.strides = {divisor};
    Val whole = buildRuler(Dim(quotient.getLHS()) + offset * divisor, sources);
    return squeeze(pool(Combiner::Max, along(whole, 1, 3), divisor, window), {0, 2});
  }
  return padAxis(buildRuler(rest, sources), 0, offset, 0, 1);
}

Val buildRuler(const Dim &size, ArrayRef<Val> sources) {
  if (size.isStatic()) {
    LATHE_REQUIRE(size.value() > 0, "{0}", kFixShapes);
    return broadcast(scalarOf(DType::F32, 1), {size.value()});
  }
  LATHE_REQUIRE(size.isSymbolic(), "{0}", kFixShapes);
  for (Val x : sources)
    for (int64_t axis : range(x.rank()))
      if (x.dim(axis) == size && !llvm::is_contained(x.shape(), 0))
        return cutFrom(x, axis);
  if (Dim whole = uncapped(size); whole.isSymbolic()) {
    Val ruler = buildRuler(whole, sources);
    return sliceAxis(ruler, 0, 0, smaller(ruler.size(0), capOf(size)));
  }
  auto formula = dyn_cast<mlir::AffineBinaryOpExpr>(size.expression(nullptr));
  LATHE_REQUIRE(formula, "{0}", kFixShapes);
  Dim left(formula.getLHS()), right(formula.getRHS());
  switch (formula.getKind()) {
  case mlir::AffineExprKind::Add:
    return right.isStatic() ? shifted(left, right.value(), sources)
                            : concat({buildRuler(left, sources), buildRuler(right, sources)}, 0);
  case mlir::AffineExprKind::Mul: {
    Val rows = along(buildRuler(left, sources), 0, 2), all = rows * buildRuler(right, sources);
    return reshape(all, {all.sizes().product()});
  }
  case mlir::AffineExprKind::FloorDiv:
    return shifted(size, 0, sources);
  default:
    refuse("{0}", kFixShapes);
  }
}

Val measuredShape(ShapeOp op) {
  Vals sources = sourcesOfSizes(op), sizes;
  for (const Dim &size : Val(op.getInput()).dims())
    sizes.push_back(
        size.isStatic()
            ? intsConstant(size.value())
            : cast(reduce(Combiner::Sum, buildRuler(size, sources), 0, true), DType::I32));
  return concat(sizes, 0);
}

/// Emits the ops that compute the sizes `x` again. `given` has what stands for each shape op, and
/// `finish` may change what stands for the result of any other.
Val recomputed(Val x, function_ref<Val(ShapeOp)> given, function_ref<Val(Val, Val)> finish,
               mlir::IRMapping &done) {
  if (x.constant() || done.contains(mlir::Value(x)))
    return done.lookupOrDefault(mlir::Value(x));
  Val y;
  if (auto shape = x.getDefiningOp<ShapeOp>()) {
    y = given(shape);
  } else {
    Vals operands(x.getDefiningOp()->getOperands());
    for (Val &operand : operands)
      operand = recomputed(operand, given, finish, done);
    y = finish(
        x, reemit(x.getDefiningOp(), operands)[llvm::cast<mlir::OpResult>(x).getResultNumber()]);
  }
  done.map(mlir::Value(x), mlir::Value(y));
  return y;
}

/// What is known of the elements of the sizes `x` if `symbol` is `value`.
Dims elementsAt(Val x, mlir::AffineExpr symbol, int64_t value) {
  mlir::Block scratch;
  Emitter emitter(&scratch, x.getLoc());
  auto given = [&](ShapeOp op) -> Val {
    Spec spec = Spec::of(op.getResult());
    for (Dim &size : spec.values)
      if (size.isSymbolic())
        size = Dim(size.expression(nullptr).replace(
            symbol, mlir::getAffineConstantExpr(value, x.getContext())));
    return scratch.addArgument(spec.toType(x.getContext()), x.getLoc());
  };
  mlir::IRMapping done;
  return recomputed(x, given, [](Val, Val y) { return y; }, done).spec().values;
}

/// The least value of `symbol` at which none of the slice's sizes is sure to be 0.
int64_t leastToFill(SliceOp op, mlir::AffineExpr symbol) {
  constexpr int64_t kMostTried = 1024;
  int64_t value = 1;
  while (value < kMostTried && llvm::is_contained(elementsAt(op.getSizes(), symbol, value), Dim(0)))
    ++value;
  return value;
}

Verdict judgeIota(IotaOp op) {
  Dim size = Val(op.getResult()).dim(0);
  return size.isStatic() ? Verdict::refuse(kTooLargeToStore.str())
                         : Verdict::replace(countUpTo(size, op));
}

} // namespace

bool computesSizes(mlir::Operation *op) {
  llvm::SetVector<mlir::Operation *> seen;
  seen.insert(op);
  for (size_t i = 0; i < seen.size(); ++i) {
    if (isa<ShapeOp, ConstantOp>(seen[i]))
      continue;
    if (!isa<Computation>(seen[i]) || !Spec::of(seen[i]->getResult(0)).isTrackable() ||
        i > kMostOps)
      return false;
    for (mlir::Value operand : seen[i]->getOperands()) {
      if (!operand.getDefiningOp())
        return false;
      seen.insert(operand.getDefiningOp());
    }
  }
  return true;
}

bool isSize(Val x) {
  return !x.constant() && x.getDefiningOp() && computesSizes(x.getDefiningOp());
}

Val measured(Val x, Ranges &ranges) {
  // A padded or joined size is a size, and as exact.
  auto finish = [&](Val old, Val y) {
    bool isSum = computes(old.getDefiningOp(), {Binary::Add, Binary::Sub});
    return isSum && ranges.of(old).peak() <= 4 * kLargestExact
               ? clamp(y, -kLargestExact, kLargestExact)
               : y;
  };
  mlir::IRMapping done;
  return recomputed(x, measuredShape, finish, done);
}

void assumeSlicesHoldElements(Function function) {
  // A slice of a slice gets its formula a round later.
  constexpr int kMostRounds = 8;
  llvm::MapVector<mlir::AffineExpr, int64_t> least;
  for (Val input : function.getArguments())
    for (mlir::AffineExpr symbol : symbolsOf(input.dims()))
      least[symbol] = 0;
  bool isNew = !least.empty();
  for (int round = 0; isNew && round < kMostRounds; ++round) {
    isNew = false;
    for (SliceOp op : function.getOps<SliceOp>()) {
      if (Val(op.getResult()).isStatic() || !isSize(op.getSizes()))
        continue;
      for (auto &[symbol, known] : least)
        if (int64_t needed = leastToFill(op, symbol); needed > known) {
          assumeAtLeast(Dim(symbol), known = needed);
          isNew = true;
        }
    }
    if (isNew)
      inferShapes(function);
  }
  for (auto [port, input] : llvm::zip(inputsOf(function), Vals(function.getArguments())))
    for (auto [axis, size] : llvm::enumerate(input.dims()))
      if (int64_t needed = size.isSymbolic() ? least.lookup(size.expression(nullptr)) : 0;
          needed > 1)
        assume(function, format("axis {0} of {1} has at least {2} elements; with fewer, ncnn fails "
                                "on an empty blob",
                                axis, quoted(port.name), needed));
}

// The inputs come first, since they are in float32 and nothing waits for them.
Vals sourcesOfSizes(mlir::Operation *op) {
  Vals sources(op->getParentOfType<Function>().getArguments());
  llvm::SetVector<mlir::Value> seen(op->operand_begin(), op->operand_end());
  for (size_t i = 0; i < std::min(seen.size(), kMostOps); ++i)
    if (Val x = seen[i]; !x.spec().isTrackable())
      sources.push_back(x);
    else if (mlir::Operation *maker = x.getDefiningOp())
      seen.insert_range(maker->getOperands());
  return sources;
}

Val rulerOf(const Dim &size, mlir::Operation *op) { return buildRuler(size, sourcesOfSizes(op)); }

Val countUpTo(const Dim &size, mlir::Operation *op) {
  if (size.isStatic())
    return iota(size.value());
  return cast(scan(Combiner::Sum, rulerOf(size, op), 0) - 1, DType::I32);
}

void addRulers(Routes &routes) { routes.add(judgeIota); }

} // namespace lathe::ncnn
