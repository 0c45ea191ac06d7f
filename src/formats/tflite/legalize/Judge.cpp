#include "formats/tflite/legalize/Routes.h"
#include "ir/analysis/Work.h"
#include "ir/dialect/CompositeOps.h"
#include "support/Names.h"

namespace lathe::tflite::writer {
namespace {

bool isEmpty(Val x) { return llvm::is_contained(x.shape(), 0); }

constexpr StringRef kTooLarge = "LiteRT's tensors hold fewer than 2^31 elements";

/// Kernels count elements in int32.
bool isTooLarge(IntsRef shape) { return elementsIn(shape) > INT32_MAX; }

/// Such an op may yet merge with its neighbours, so only the finished graph shows whether a runtime
/// needs it.
bool mayVanish(mlir::Operation *op) { return isa<ReshapeOp, QuantizeOp, DequantizeOp>(op); }

/// What `profile` asks of the kernel `code` for `op`, if it has that for the type of `op`.
std::optional<Limits> limitsFor(mlir::Operation *op, Code code, const Profile &profile) {
  if (mayVanish(op))
    return Limits();
  std::optional<Limits> allowed = profile.limitsOf(code);
  auto isOnLevels = [&](Val x) {
    auto levels = x.getDefiningOp<DequantizeOp>();
    return levels && profile.hasIntegers(code, dataTypeOf(levels));
  };
  bool hasType = allowed && (allowed->types.has(dataTypeOf(op)) ||
                             llvm::any_of(op->getOperands(), isOnLevels));
  return hasType ? allowed : std::nullopt;
}

/// The rank to bring `op` down to, if it has more axes.
std::optional<int64_t> rankToReach(mlir::Operation *op, Code code, const Limits &allowed) {
  Vals tensors(op->getOperands());
  int64_t maxRank = builtinOf(code).plain.maxRank;
  if (op->hasTrait<Pointwise>()) {
    bool broadcasts = llvm::any_of(tensors, [&](Val x) { return x.dims() != tensors[0].dims(); });
    maxRank = broadcasts ? std::min(maxRank, kXnnpackRank) : kXnnpackRank;
  }
  maxRank = std::min(maxRank, allowed.maxRank);
  tensors.append(Vals(op->getResults()));
  bool exceeds = llvm::any_of(tensors, [&](Val x) { return x.rank() > maxRank; });
  return exceeds ? std::optional(maxRank) : std::nullopt;
}

/// The route that is particular to LiteRT's kernels, unless it takes one that `profile` lacks.
Route findRoute(mlir::Operation *op, const Profile &profile) {
  mlir::Operation *previous = op->getPrevNode();
  Route route;
  for (auto *family : {routeIntegerMath, routeFloatMath, routeImage, routeIndexing})
    route = route ? route : family(op);
  for (mlir::Operation *at = op->getPrevNode(); at != previous; at = at->getPrevNode())
    if (std::optional<Code> code = builtinCodeOf(at); code && !profile.limitsOf(*code)) {
      while (op->getPrevNode() != previous)
        op->getPrevNode()->erase();
      return Verdict::decompose(
          format("{0} has no {1}", profile.name, schema::EnumNameBuiltinOperator(*code)));
    }
  return route;
}

} // namespace

Route routeEmpty(mlir::Operation *op) {
  Vals results(op->getResults()), operands(op->getOperands());
  if (llvm::all_of(results, [](Val y) { return y.isStatic() && isEmpty(y); })) {
    for (Val &y : results)
      y = constant(Tensor::zeros(y.dtype(), y.shape()));
    return Verdict::replace(results);
  }
  if (isa<ConcatOp>(op)) {
    int64_t axis = llvm::cast<ConcatOp>(op).getAxis();
    llvm::erase_if(operands, [&](Val x) { return x.shape()[axis] == 0; });
    if (operands.empty() || operands.size() == op->getNumOperands())
      return std::nullopt;
    return Verdict::replace(concat(operands, axis));
  }
  if (isa<ScatterOp, UpdateSliceOp>(op) && isEmpty(operands[1]))
    return Verdict::replace(operands[0]);
  Val result = results.front();
  if (!isEmpty(operands[0]) || !result.isStatic())
    return std::nullopt;

  Val fill;
  if (auto reduction = dyn_cast<ReduceOp>(op))
    fill = reduction.getCombiner() == Combiner::Mean
               ? scalarOf(result.dtype(), std::nan(""))
               : constant(identityOf(reduction.getCombiner(), result.dtype()));
  else if (isa<PadOp>(op))
    fill = operands[1];
  else if (op->hasTrait<SumsProducts>())
    fill = operands.size() > 2 ? operands[2] : scalarOf(result.dtype(), 0);
  return replaceWith(fill ? broadcast(fill, result.shape()) : fill);
}

void requireWritable(mlir::ModuleOp program) {
  auto require = [](StringRef role, StringRef name, const Spec &spec) {
    LATHE_REQUIRE(!isTooLarge(spec.sizes()), "the {0} {1} is {2}, and {3}", role, quoted(name),
                  typeText(spec), kTooLarge);
  };
  for (Function function : program.getOps<Function>())
    for (const Port &port : inputsOf(function))
      require("input", port.name, port.spec);
  for (VariableOp variable : program.getOps<VariableOp>())
    require("variable", variable.getName(), Spec::of(toTensor(variable.getInitial())));
  program.walk([](CustomOp op) {
    LATHE_REQUIRE(!builtinCodeOf(op), "the options of the custom op {0} must not be a bare number",
                  quoted(op.getKind()));
  });
}

Verdict judge(mlir::Operation *op, const Profile &profile) {
  if (llvm::any_of(op->getResults(), [](Val y) { return isTooLarge(y.shape()); }))
    return Verdict::refuse(kTooLarge.str());
  if (!isa<Computation>(op) || isa<RandomOp>(op) || op->hasTrait<Composite>())
    return Verdict::legal();
  if (Route route = routeEmpty(op))
    return *route;

  std::optional<Code> code = kernelFor(op);
  std::optional<Limits> allowed = code ? limitsFor(op, *code, profile) : std::nullopt;
  if (std::optional<int64_t> rank = allowed ? rankToReach(op, *code, *allowed) : std::nullopt)
    return Verdict::limitRank(*rank);
  if (Route route = allowed ? std::nullopt : routeType(op))
    return *route;
  if (Route route = findRoute(op, profile))
    return *route;
  return allowed ? Verdict::legal()
                 : Verdict::decompose(lathe::format("{0} has no kernel for it", profile.name));
}

} // namespace lathe::tflite::writer
