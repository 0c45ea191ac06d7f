#include "formats/tflite/legalize/Empties.h"

#include "formats/tflite/Format.h"
#include "ir/analysis/Symbols.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "support/Refusal.h"

namespace lathe::tflite::writer {
namespace {

/// The sizes that count what a model has picked, or what a slice leaves of a short input. Others
/// that only follow from the shapes of its inputs are left out, so that an ordinary model keeps to
/// tensors that every delegate takes.
class Counts {
public:
  explicit Counts(mlir::ModuleOp program) : context(program.getContext()) {
    program.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation *op) { visit(op); });
  }

  bool empty() const { return counts.empty() && rows.empty(); }
  /// Whether `size` is the number of an input's rows.
  bool countsRows(const Dim &size) const { return rows.contains(size.expression(context)); }
  bool has(const Dim &size) const {
    return !isNonNegative(size - 1) &&
           llvm::any_of(partsOf(size), [&](auto part) { return counts.contains(part); });
  }
  bool shapeAnyOf(mlir::ValueRange values) const {
    return llvm::any_of(values, [&](Val x) {
      return llvm::any_of(x.dims(), [&](const Dim &size) { return has(size); });
    });
  }

private:
  /// Null unless `x` follows from shapes alone.
  Tensor leastOf(Val x) const {
    Tensor known = x.constant();
    return known ? known : least.lookup(x);
  }

  void followSizes(Computation op) {
    constexpr int64_t kMostSizes = 64;
    Val y = op->getNumResults() == 1 ? Val(op->getResult(0)) : Val();
    if (!y || !y.isStatic() || elementCount(y.shape()) > kMostSizes)
      return;
    if (isa<ShapeOp>(op)) {
      Ints shape(Val(op->getOperand(0)).shape());
      llvm::replace(shape, kUnknown, int64_t{1});
      least[y] = Tensor::of<int64_t>(shape).cast(y.dtype());
      return;
    }
    Tensors operands;
    for (Val x : op->getOperands())
      if (!operands.emplace_back(leastOf(x)))
        return;
    try {
      least[y] = evaluate(op, operands).front();
    } catch (const Refusal &) {
      // The model takes no such sizes.
      return;
    }
  }

  /// Sizes that layers have worked out are seldom 1, so only a first axis counts among them.
  void addShortened(SliceOp op) {
    Val x = op.getInput(), y = op.getResult();
    Tensor starts = leastOf(op.getStarts()), sizes = leastOf(op.getSizes());
    if (!starts || !sizes)
      return;
    for (auto [axis, start, size] :
         llvm::zip(range(x.rank()), starts.toVector<int64_t>(), sizes.toVector<int64_t>())) {
      Dim whole = x.dim(axis), part = y.dim(axis);
      if (whole.isSymbolic() && part.isSymbolic() && part != whole &&
          (axis == 0 || isa<mlir::AffineSymbolExpr>(whole.expression(context))) &&
          (size == -1 ? start > 0 : size <= 0))
        counts.insert(part.expression(context));
    }
  }

  void visit(mlir::Operation *op) {
    if (auto computation = dyn_cast<Computation>(op))
      followSizes(computation);
    if (auto cut = dyn_cast<SliceOp>(op))
      addShortened(cut);
    auto readsData = [&](mlir::ValueRange values) {
      return llvm::any_of(values, [&](mlir::Value x) { return data.contains(x); });
    };
    bool givesData = isa<Function>(op) || (!isa<ShapeOp>(op) && readsData(op->getOperands()));
    bool givesCounts = (op->hasTrait<SizesFromData>() || isa<IfOp>(op)) ||
                       (isa<IotaOp>(op) && givesData) ||
                       (isa<SliceOp>(op) && readsData(op->getOperands().drop_front())) ||
                       shapeAnyOf(op->getOperands());
    Vals made(op->getResults());
    for (mlir::Region &region : op->getRegions())
      made.append(Vals(region.getArguments()));
    for (Val y : made) {
      if (givesData)
        data.insert(y);
      for (mlir::AffineExpr symbol : symbolsOf(y.dims()))
        if (seen.insert(symbol).second && givesCounts)
          counts.insert(symbol);
    }
    if (isa<Function>(op))
      for (Val input : made)
        if (input.rank() > 0)
          rows.insert_range(symbolsOf(input.dim(0)));
    // Crops of an image are as many as an input lists, which may be none.
    if (isa<GatherOp, GatherNdOp>(op) && readsData(op->getOperand(0)) &&
        readsData(op->getOperand(1))) {
      SmallVector<mlir::AffineExpr> own = symbolsOf(Val(op->getOperand(0)).dims());
      for (mlir::AffineExpr symbol : symbolsOf(Val(op->getOperand(1)).dims()))
        if (!llvm::is_contained(own, symbol))
          counts.insert(symbol);
    }
  }

  mlir::MLIRContext *context;
  /// Values that depend on the elements of an input.
  llvm::DenseSet<mlir::Value> data;
  /// What arithmetic on shapes gives if all unknown sizes are 1.
  llvm::DenseMap<mlir::Value, Tensor> least;
  llvm::DenseSet<mlir::AffineExpr> seen, counts, rows;
};

/// The axes of `x` that `op` combines elements along.
Ints combinedAxes(mlir::Operation *op, Val x) {
  return llvm::TypeSwitch<mlir::Operation *, Ints>(op)
      .Case<ReduceOp, NormOp>([](auto op) { return Ints(op.getAxes()); })
      .Case([](SoftmaxOp op) { return Ints{op.getAxis()}; })
      .Case<MatMulOp, ContractOp>([&](auto) { return range(x.rank()); })
      .Case([&](DenseOp op) { return x == op.getInput() ? Ints{x.rank() - 1} : range(x.rank()); })
      .Default(Ints());
}

bool failsOnNoRows(mlir::Operation *op) {
  if (auto padding = dyn_cast<PadOp>(op))
    return padding.getMode() != PadMode::Constant;
  if (auto transposition = dyn_cast<TransposeOp>(op))
    return transposition.getPerm().front() == 0;
  return isa<ConvOp, ConvTransposeOp, DepthToSpaceOp, PoolOp, ReverseOp, SpaceToDepthOp>(op);
}

/// What a spare row holds, so that `op` gives what it does for none.
Val fillFor(mlir::Operation *op, DType type) {
  auto reduction = dyn_cast<ReduceOp>(op);
  if (reduction && reduction.getCombiner() != Combiner::Mean)
    return constant(identityOf(reduction.getCombiner(), type));
  return scalarOf(type, reduction && isFloat(type) ? std::nan("") : 0);
}

class Padder {
public:
  explicit Padder(const Counts &counts) : counts(counts) {}

  Replacement visit(mlir::Operation *op) {
    auto computation = dyn_cast<Computation>(op);
    if (!computation || op->getNumResults() != 1 || padded.contains(op))
      return {};
    Vals operands(op->getOperands());
    MutableArrayRef<Val> data =
        MutableArrayRef<Val>(operands).take_front(computation.getNumDataOperands());
    bool combines = llvm::any_of(data, [&](Val x) {
      return llvm::any_of(pick(x.dims(), combinedAxes(op, x)), [&](const Dim &size) {
        // What is reduced is a list and no batch, so it may be empty.
        return counts.has(size) || (isa<ReduceOp>(op) && counts.countsRows(size));
      });
    });
    bool carriesOn = (op->hasTrait<Pointwise>() || isa<DenseOp, NormOp, ResizeOp>(op)) &&
                     llvm::any_of(data, [&](Val x) { return uncut.contains(x); });
    if (!combines && !carriesOn && !(failsOnNoRows(op) && counts.shapeAnyOf(op->getOperand(0))))
      return {};

    Val result = op->getResult(0);
    SmallVector<std::optional<Size>> cuts(result.rank());
    for (Val &x : data) {
      auto known = uncut.contains(x) ? x.getDefiningOp<SliceOp>() : nullptr;
      Sizes sizes = known ? Sizes(Val(known.getSizes())) : x.sizes(), spare;
      for (auto [axis, dim, size] : llvm::enumerate(x.dims(), sizes)) {
        size = size == -1 ? x.size(axis) : size;
        // Two operands may know one size by two symbols.
        bool mayBeEmpty =
            combines ? !dim.isStatic() : counts.has(dim) && llvm::is_contained(result.dims(), dim);
        spare.push_back(mayBeEmpty ? larger(1 - size, 0) : 0);
        for (auto [cut, kept] : llvm::zip(cuts, result.dims()))
          if (mayBeEmpty && kept == dim)
            cut = size;
      }
      x = known && !combines ? Val(known.getInput())
                             : pad(x, Ints(x.rank(), 0), spare, fillFor(op, x.dtype()));
    }
    Val whole = reemit(op, operands).front();
    padded.insert(whole.getDefiningOp());
    Sizes sizes = whole.sizes();
    for (auto [size, cut] : llvm::zip(sizes, cuts))
      size = cut.value_or(size);
    Val y = slice(whole, Ints(whole.rank(), 0), sizes);
    if (auto cut = y.getDefiningOp<SliceOp>(); cut && cut.getInput() == whole)
      uncut.insert(y);
    return y;
  }

private:
  const Counts &counts;
  /// The slices that take spare rows off. `rewrite` frees no op before it ends, but it erases those
  /// that are unused, so sizes have to be taken from the slice.
  llvm::DenseSet<mlir::Value> uncut;
  llvm::DenseSet<mlir::Operation *> padded;
};

} // namespace

void addSpareRows(mlir::ModuleOp program) {
  // Its kernels get the tensors that they got in the source, with any spare rows that it had.
  if (isFromTflite(program))
    return;
  Counts counts(program);
  if (counts.empty())
    return;
  Padder padder(counts);
  rewrite(program, [&](mlir::Operation *op) { return padder.visit(op); });
}

} // namespace lathe::tflite::writer
