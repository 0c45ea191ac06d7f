#include "formats/hlo/bounds/PadToBounds.h"

#include "format/read/Bookmark.h"
#include "formats/hlo/bounds/Intervals.h"
#include "formats/hlo/bounds/Padded.h"
#include "ir/analysis/Match.h"
#include "ir/dialect/Ops.h"
#include "passes/boundary/PaddedOutputs.h"
#include "support/Names.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::hlo {
namespace {

using Paddeds = SmallVector<Padded>;

/// A region needs a value that could not be padded.
struct Missing {};

/// How padded tensors cross the edge of a region: each as its data, and then its open sizes.
class Layout {
public:
  /// The sizes that are unknown in these are open.
  explicit Layout(mlir::ValueRange values) {
    for (Val value : values) {
      declared.emplace_back(value.shape());
      llvm::replace(bounds.emplace_back(value.shape()), kUnknown, int64_t{0});
    }
  }

  /// Raises the bounds to hold `xs`, and says whether any was too low.
  bool admit(ArrayRef<Padded> xs) {
    bool grew = false;
    for (auto [x, sizes, limits] : llvm::zip_equal(xs, declared, bounds))
      for (auto [size, limit, bound] : llvm::zip_equal(sizes, limits, x.data.shape()))
        if (size == kUnknown && bound > limit) {
          limit = bound;
          grew = true;
        }
    return grew;
  }

  Vals pack(ArrayRef<Padded> xs) const {
    Vals flat;
    for (auto [x, sizes, limits] : llvm::zip_equal(xs, declared, bounds)) {
      flat.push_back(fitted(x.data, limits));
      for (auto [size, real] : llvm::zip_equal(sizes, x.sizes))
        if (size == kUnknown)
          flat.push_back(real.val());
    }
    return flat;
  }

  Paddeds unpack(ArrayRef<Val> flat) const {
    Paddeds xs;
    for (IntsRef sizes : declared) {
      Padded &x = xs.emplace_back(flat.consume_front());
      for (auto [size, real] : llvm::zip_equal(sizes, x.sizes))
        if (size == kUnknown)
          real = Size(flat.consume_front());
    }
    return xs;
  }

private:
  std::vector<Ints> declared, bounds;
};

class Translation {
public:
  /// What a block gives for these arguments.
  Paddeds block(mlir::Block &source, ArrayRef<Padded> arguments) {
    for (auto [argument, x] : llvm::zip_equal(source.getArguments(), arguments))
      keep(argument, x);
    for (mlir::Operation &op : source.without_terminator())
      attempt(&op);
    return lookUp(source.getTerminator()->getOperands());
  }

  /// Binds the results of `op`, unless it or something before it fails.
  void attempt(mlir::Operation *op) {
    for (mlir::Value result : op->getResults())
      values.erase(result);
    try {
      bind(op);
    } catch (const Missing &) {
      LATHE_REQUIRE(!failures.empty(), "a value is used before it is computed");
    } catch (const Refusal &refusal) {
      failures[op] = refusal.what();
    }
  }

  Paddeds lookUp(mlir::ValueRange sources) const {
    Paddeds xs;
    for (mlir::Value source : sources) {
      auto found = values.find(source);
      if (found == values.end())
        throw Missing();
      xs.push_back(found->second);
    }
    return xs;
  }

  llvm::DenseMap<mlir::Value, Padded> values;
  Reasons failures;

private:
  void bind(mlir::Operation *op) {
    Emitter located(op->getLoc());
    Paddeds results = translate(op, lookUp(op->getOperands()));
    for (auto [result, y] : llvm::zip_equal(op->getResults(), results))
      keep(result, y);
  }

  /// Each size is made to show its bound, so that the sizes which come from it have one too.
  void keep(Val source, Padded x) {
    for (auto [size, known, bound] : llvm::zip_equal(x.sizes, source.shape(), x.data.shape())) {
      Interval range = intervalOf(size);
      if (known != kUnknown)
        size = known;
      else if (range.low < 0 || range.high > static_cast<double>(bound))
        size = smaller(larger(size, 0), bound);
    }
    values[source] = {x.data, x.sizes};
  }

  Paddeds translate(mlir::Operation *op, const Paddeds &xs) {
    if (auto choice = dyn_cast<IfOp>(op))
      return branches(choice, xs[0].data);
    if (auto repeated = dyn_cast<WhileOp>(op))
      return loop(repeated, xs);
    if (llvm::all_of(xs, std::mem_fn(&Padded::isStatic))) {
      Bookmark start;
      Vals results = reemit(op, llvm::map_to_vector(xs, std::mem_fn(&Padded::data)));
      if (llvm::all_of(results, std::mem_fn(&Val::isStatic)))
        return {results.begin(), results.end()};
      start.cut();
    }
    std::optional<Paddeds> results = emitPadded(op, xs);
    return results ? *results : decomposed(op);
  }

  /// The decomposition is written beside the op, and is gone once it has been translated.
  Paddeds decomposed(mlir::Operation *op) {
    Replacement simpler;
    std::unique_ptr<mlir::Block> parts;
    if (auto computation = dyn_cast<Computation>(op); computation && depth < kDeepest) {
      Emitter beside(op);
      Bookmark start;
      simpler = computation.decompose();
      parts = start.cut();
    }
    LATHE_REQUIRE(simpler, "XLA cannot run it on sizes that depend on the data");
    llvm::SaveAndRestore deeper(depth, depth + 1);
    size_t known = failures.size();
    for (mlir::Operation &part : *parts)
      attempt(&part);
    std::string reason;
    if (failures.size() > known)
      parts->walk([&](mlir::Operation *part) {
        reason = reason.empty() ? failures.lookup(part) : reason;
        failures.erase(part);
      });
    LATHE_REQUIRE(reason.empty(), "{0}", reason);
    return lookUp(simpler->values());
  }

  /// Each branch is set aside until the bounds of both are known.
  Paddeds branches(IfOp op, Val predicate) {
    Layout layout(op.getResults());
    std::unique_ptr<mlir::Block> ops[2];
    Paddeds results[2];
    for (int64_t side : range(2)) {
      Bookmark start;
      results[side] = block(op->getRegion(side).front(), {});
      ops[side] = start.cut();
      layout.admit(results[side]);
    }
    auto emit = [&](int64_t side) {
      mlir::OpBuilder &builder = Emitter::current().builder;
      builder.getBlock()->getOperations().splice(builder.getInsertionPoint(),
                                                 ops[side]->getOperations());
      return layout.pack(results[side]);
    };
    return layout.unpack(ifElse(predicate, [&] { return emit(0); }, [&] { return emit(1); }));
  }

  /// The positions of the loop's values that a condition holds below a limit, and those limits.
  void findLimits(Val condition, WhileOp op, std::map<unsigned, Val> &limits, int64_t level = 0) {
    auto test = condition.getDefiningOp<BinaryOp>();
    if (!test || level > kDeepest)
      return;
    if (test.getFunction() == Binary::And)
      for (Val part : test->getOperands())
        findLimits(part, op, limits, level + 1);
    auto counter = dyn_cast<mlir::BlockArgument>(test.getLhs());
    Val limit = test.getRhs();
    if (test.getFunction() != Binary::Less || !counter ||
        counter.getParentRegion() != &op.getCondition() || limit.rank() != 0 ||
        Val(counter).rank() != 0 || limit.dtype() != DType::I32)
      return;
    if (Tensor fixed = limit.constant())
      limit = constant(fixed);
    else if (!op->isAncestor(limit.getParentBlock()->getParentOp()))
      limit = lookUp(limit)[0].data;
    else
      return;
    Val &least = limits[counter.getArgNumber()];
    least = least ? min(least, limit) : limit;
  }

  static bool countsUp(WhileOp op, unsigned slot) {
    mlir::Block &body = op.getBody().front();
    BinaryOp step = definedBy(body.getTerminator()->getOperand(slot), Binary::Add);
    return step && step.getLhs() == body.getArgument(slot) && Val(step.getRhs()).splat() == 1;
  }

  /// A bound on the number of iterations, from the values that count up to a limit.
  static double mostSteps(WhileOp op, const Paddeds &inits, const std::map<unsigned, Val> &limits) {
    double most = kInfinity;
    for (auto [slot, limit] : limits)
      if (countsUp(op, slot))
        most =
            std::min(most, intervalOf(Size(limit)).high - intervalOf(Size(inits[slot].data)).low);
    return std::max(most, 0.0);
  }

  /// A value that each iteration appends to needs room for what all of them can append.
  static void makeRoom(mlir::Block &body, double steps, const Paddeds &inits, const Paddeds &xs,
                       Paddeds &next) {
    for (auto [slot, y] : llvm::enumerate(next)) {
      auto join = body.getTerminator()->getOperand(slot).getDefiningOp<ConcatOp>();
      if (!join || llvm::count(join.getInputs(), body.getArgument(slot)) != 1)
        continue;
      int64_t axis = join.getAxis();
      double room = steps * static_cast<double>(y.bound(axis) - xs[slot].bound(axis));
      if (room <= kLargestBound)
        y = y.resized(axis, y.sizes[axis], inits[slot].bound(axis) + static_cast<int64_t>(room));
    }
  }

  /// The bounds are raised until the body keeps to them, which it never does if a value grows
  /// without end.
  Paddeds loop(WhileOp op, const Paddeds &inits) {
    Layout layout(op.getBody().getArguments());
    layout.admit(inits);
    std::map<unsigned, Val> limits;
    findLimits(op.getCondition().front().getTerminator()->getOperand(0), op, limits);
    double steps = mostSteps(op, inits, limits);
    for (int64_t round = 0; round < kMostRounds; ++round) {
      Layout wider = layout;
      bool grew = false;
      Bookmark start;
      Vals results = whileLoop(
          layout.pack(inits),
          [&](ArrayRef<Val> flat) {
            return block(op.getCondition().front(), layout.unpack(flat))[0].data;
          },
          [&](ArrayRef<Val> flat) {
            Paddeds xs = layout.unpack(flat);
            // This changes no value, but gives a bound to the sizes that come from a counter.
            for (auto [slot, limit] : limits) {
              Val &x = xs[slot].data;
              x = min(x, max(limit, INT32_MIN + 1) - 1);
              x = countsUp(op, slot) ? max(x, inits[slot].data) : x;
            }
            Paddeds next = block(op.getBody().front(), xs);
            makeRoom(op.getBody().front(), steps, inits, xs, next);
            grew |= wider.admit(next);
            return layout.pack(next);
          });
      if (!grew)
        return layout.unpack(results);
      start.cut();
      layout = wider;
    }
    refuse("a value changes its size between iterations, whose number is not known");
  }

  static constexpr int64_t kDeepest = 8, kMostRounds = 3;
  int64_t depth = 0;
};

} // namespace

Reasons padToBounds(Function function) {
  mlir::Block &body = function.front();
  mlir::Operation *end = body.getTerminator();
  // The new ops gather in a function of their own, where the module's facts are at hand.
  mlir::OpBuilder before(function);
  mlir::OwningOpRef<Function> scratch =
      Function::create(before, function.getLoc(), "", before.getFunctionType({}, {}));
  mlir::Block *padded = scratch->addEntryBlock();
  Emitter emitter(padded, function.getLoc());
  Translation translation;
  for (Val input : body.getArguments())
    translation.values[input] = input;
  for (mlir::Operation &op : body.without_terminator())
    translation.attempt(&op);
  if (!translation.failures.empty())
    return translation.failures;

  std::vector<std::string> names;
  Vals outputs;
  std::vector<Port> ports = outputsOf(function);
  for (auto [port, y] : llvm::zip(ports, translation.lookUp(end->getOperands()))) {
    names.push_back(port.name);
    outputs.push_back(y.masked(0));
    if (y.isStatic())
      continue;
    names.push_back(shapeOutputOf(port.name));
    outputs.push_back(y.sizes.vector());
    LATHE_REQUIRE(
        !llvm::is_contained(llvm::map_range(ports, std::mem_fn(&Port::name)), names.back()),
        "the sizes of {0} need the name of the output {1}", quoted(port.name),
        quoted(names.back()));
    assume(
        function,
        format(
            "the output {0} is padded with zeros to {1}, and the output {2} gives its real sizes",
            quoted(port.name), shapeText(y.data.shape()), quoted(names.back())));
  }
  body.clear();
  body.getOperations().splice(body.end(), padded->getOperations());
  setOutputs(function, names, outputs);
  return Reasons();
}

} // namespace lathe::hlo
