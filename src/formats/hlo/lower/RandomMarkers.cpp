#include "formats/hlo/lower/RandomMarkers.h"

#include "formats/hlo/lower/Matching.h"
#include "formats/hlo/lower/Node.h"
#include "ir/dialect/Program.h"
#include "support/Limits.h"
#include "support/Names.h"

namespace lathe::hlo {
namespace {

using mlir::Operation;
using mlir::Value;
using Ops = llvm::SetVector<Operation *>;

constexpr StringRef kUniform = "tfl_wrapped_jax_random_uniform";
constexpr StringRef kNormal = "tfl_wrapped_jax_random_normal";

/// `path` up to the end of its first part that holds a marker, or nothing.
StringRef markedPart(StringRef path) {
  size_t at = std::min(path.find(kUniform), path.find(kNormal));
  return at == StringRef::npos ? "" : path.take_front(path.find('/', at));
}

DType dtypeOfReal(Value value) { return heldType(llvm::cast<mlir::TensorType>(value.getType())); }

/// Fresh standard values in place of `like`, whose sizes are static or those of `shape`.
void replaceWithDraw(Value like, bool isNormal, Value shape = nullptr) {
  Operation *old = like.getDefiningOp();
  mlir::OpBuilder builder(old);
  auto type = llvm::cast<mlir::RankedTensorType>(like.getType());
  auto constantOp = [&](const Tensor &tensor) {
    mlir::DenseElementsAttr value = toDenseAttribute(tensor, old->getContext());
    return builder
        .create(old->getLoc(), builder.getStringAttr("stablehlo.constant"), {}, value.getType(),
                {{"value", value}})
        ->getResult(0);
  };
  LATHE_REQUIRE(shape || type.hasStaticShape(),
                "the shape of the marked random values is unknown; export with static shapes");
  SmallVector<Value> operands = {constantOp(Tensor::scalar(heldType(type), 0)),
                                 constantOp(Tensor::scalar(heldType(type), 1)),
                                 shape ? shape : constantOp(Tensor::of<int64_t>(type.getShape()))};
  Value drawn =
      builder
          .create(old->getLoc(), builder.getStringAttr("stablehlo.rng"), operands, type,
                  {{"rng_distribution", builder.getStringAttr(isNormal ? "NORMAL" : "UNIFORM")}})
          ->getResult(0);
  like.replaceAllUsesWith(drawn);
}

void replaceIfAlike(Value value, Value other) {
  if (value.getType() == other.getType())
    value.replaceAllUsesWith(other);
}

/// JAX puts random bits under the exponent of 1, and subtracts 1.
void raiseUnitUniform(Value value) {
  Value one = operandOf(value, "subtract", 1);
  Value filled = operandOf(operandOf(value, "subtract", 0), "bitcast_convert", 0);
  if (producerOf(filled) == "or" && isReal(value) && scalarValue(one) == 1.0)
    replaceWithDraw(value, false, operandOf(one, "dynamic_broadcast_in_dim", 1));
}

/// unit * (high - low) + low, with constant bounds.
struct Scaled {
  static std::optional<Scaled> of(Value value) {
    while (Value before = operandOf(value, "reshape", 0))
      value = before;
    Value product = operandOf(value, "add", 0), unit = operandOf(product, "multiply", 0);
    std::optional<double> low = scalarValue(operandOf(value, "add", 1));
    std::optional<double> span = scalarValue(operandOf(product, "multiply", 1));
    if (!low || !span || scalarValue(operandOf(unit, "rng", 0)) != 0.0 ||
        scalarValue(operandOf(unit, "rng", 1)) != 1.0 ||
        Fields(unit.getDefiningOp()).text("rng_distribution") != "UNIFORM")
      return {};
    return Scaled{unit, *low, *low + *span};
  }

  Value unit;
  double low, high;
};

/// JAX holds the values above `minval`, which they are already if `maxval` is not less.
void dropLowerBound(Value value) {
  Value bounded = operandOf(value, "maximum", 1);
  std::optional<Scaled> scaled = Scaled::of(bounded);
  if (scaled && scaled->low <= scaled->high &&
      scalarValue(operandOf(value, "maximum", 0)) == scaled->low)
    replaceIfAlike(value, bounded);
}

/// The x of erf_inv(x), also as JAX spells it out: |x| == 1 ? x * inf : polynomial * x.
Value erfInvOperand(Value value) {
  Operation *op = value ? value.getDefiningOp() : nullptr;
  if (op && op->getNumOperands() == 1 && identify(op).first == "chlo.erf_inv")
    return op->getOperand(0);
  Value x = operandOf(operandOf(operandOf(value, "select", 0), "compare", 0), "abs", 0);
  return x == operandOf(operandOf(value, "select", 2), "multiply", 1) ? x : nullptr;
}

/// JAX's normal is sqrt(2) * erf_inv(u), for u uniform between the float above -1 and 1.
void raiseNormal(Value value) {
  std::optional<double> factor = scalarValue(operandOf(value, "multiply", 0));
  if (!factor || !isReal(value))
    return;
  Value inverse = operandOf(value, "multiply", 1), widened = operandOf(inverse, "convert", 0);
  Value uniform = erfInvOperand(widened ? widened : inverse);
  Value narrow = operandOf(uniform, "convert", 0);
  std::optional<Scaled> scaled = Scaled::of(narrow ? narrow : uniform);
  double slack = bitWidth(dtypeOfReal(value)) == 16 ? 0x1p-7 : 0x1p-22;
  if (scaled && std::abs(*factor - std::numbers::sqrt2) <= slack && scaled->low + 1 <= slack &&
      std::abs(scaled->high - 1) <= slack && scaled->unit.getType() == value.getType())
    replaceWithDraw(value, true, operandOf(scaled->unit, "rng", 2));
}

/// What the marked parts of a module share.
struct Inlining {
  /// A draw takes a few hundred ops.
  static constexpr int64_t kMostOps = 1'000'000;

  mlir::SymbolTable functions;
  int64_t ops = 0;
};

/// The ops of one marked function or scope.
class Marked {
public:
  Marked(Inlining &inlining, StringRef name) : inlining(inlining), name(name) {}

  /// Adds `op` and all within it. Calls are inlined, since unmarked code may share their callees.
  void add(Operation *op, int64_t depth = 0) {
    LATHE_REQUIRE(
        depth < limits::kNesting && ++inlining.ops <= Inlining::kMostOps,
        "the calls in {0} recur, nest more than {1} deep, or come to more than {2} operations",
        quoted(name), limits::kNesting, Inlining::kMostOps);
    auto call = dyn_cast<mlir::func::CallOp>(op);
    if (!call) {
      ops.insert(op);
      for (mlir::Region &region : op->getRegions())
        for (Operation &inner : llvm::make_early_inc_range(region.front()))
          add(&inner, depth + 1);
      return;
    }
    mlir::Block &callee = inlining.functions.lookup<Function>(call.getCallee()).front();
    LATHE_REQUIRE(llvm::equal(callee.getArgumentTypes(), call.getOperandTypes()) &&
                      !callee.getParentOp()->isAncestor(call),
                  "the call of {0} recurs, or does not fit it", quoted(call.getCallee()));
    mlir::IRMapping copies;
    copies.map(callee.getArguments(), call.getOperands());
    mlir::OpBuilder builder(call);
    SmallVector<Operation *> inlined;
    for (Operation &original : llvm::drop_end(callee))
      inlined.push_back(builder.clone(original, copies));
    for (auto [result, returned] : llvm::zip(call.getResults(), callee.back().getOperands()))
      result.replaceAllUsesWith(copies.lookupOrDefault(returned));
    call.erase();
    for (Operation *copy : inlined)
      add(copy, depth + 1);
  }

  void legalize() {
    for (Operation *op : ops)
      lookThroughTuple(op);
    for (auto rule : {raiseUnitUniform, dropLowerBound, raiseNormal})
      for (Operation *op : ops)
        if (op->getNumResults() == 1)
          rule(op->getResult(0));
    if (llvm::none_of(ops, isDrawn))
      replaceWholeBody();
    for (Operation *op : llvm::reverse(ops))
      if (op->use_empty() && op->getNumResults() > 0 && !Fields(op).flag("has_side_effect"))
        op->erase();
  }

private:
  static void lookThroughTuple(Operation *op) {
    Value element = op->getNumResults() == 1 ? op->getResult(0) : nullptr;
    if (Value tuple = operandOf(element, "get_tuple_element", 0))
      if (Value source = operandOf(tuple, "tuple", Fields(op).integer("index")))
        replaceIfAlike(element, source);
  }

  /// Whether `op` is a draw, or a draw has taken its place.
  static bool isDrawn(Operation *op) {
    return stablehloName(op) == "rng" || stablehloName(op->getPrevNode()) == "rng";
  }

  /// A body with no generator that is known stands for standard values, unless it could scale them.
  void replaceWholeBody() {
    SmallVector<Value> results;
    bool couldScale = false;
    auto isOutside = [&](Operation *user) {
      return !ops.contains(user) || stablehloName(user) == "tuple";
    };
    for (Operation *op : ops) {
      for (Value result : op->getResults())
        if (isReal(result) && llvm::any_of(result.getUsers(), isOutside))
          results.push_back(result);
      for (Value operand : op->getOperands())
        couldScale |=
            isReal(operand) && (op->getNumOperands() > 1 ||
                                (!ops.contains(operand.getDefiningOp()) && !scalarValue(operand)));
    }
    LATHE_REQUIRE(results.size() == 1 && !couldScale,
                  "{0} is marked for the runtime's generator, but is not a draw of floats whose "
                  "minval and maxval can be kept\nnote: mark a call of jax.random.uniform or "
                  "jax.random.normal, or drop the marker to get JAX's own bits",
                  quoted(name));
    replaceWithDraw(results[0], name.contains(kNormal));
  }

  Inlining &inlining;
  StringRef name;
  Ops ops;
};

} // namespace

void legalizeRandomMarkers(mlir::ModuleOp module) {
  Inlining inlining{mlir::SymbolTable(module)};
  // Functions go first, so that a scope that calls one finds it done.
  for (Function function : module.getOps<Function>()) {
    if (markedPart(function.getSymName()).empty())
      continue;
    Marked marked(inlining, function.getSymName());
    for (Operation &op : llvm::make_early_inc_range(llvm::drop_end(function.front())))
      marked.add(&op);
    marked.legalize();
  }
  for (Function function : module.getOps<Function>()) {
    if (!markedPart(function.getSymName()).empty())
      continue;
    llvm::MapVector<StringRef, SmallVector<Operation *>> scopes;
    function.walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
      // Inner locations are Python's frames, which a shared function has from its first caller.
      auto named = dyn_cast<mlir::NameLoc>(op->getLoc());
      StringRef scope = named ? markedPart(named.getName()) : "";
      if (scope.empty() || op == function || op->getName().stripDialect() == "return" ||
          op->getName().stripDialect() == "constant")
        return mlir::WalkResult::advance();
      scopes[scope].push_back(op);
      return mlir::WalkResult::skip();
    });
    for (const auto &[name, ops] : scopes) {
      Marked marked(inlining, name);
      for (Operation *op : ops)
        marked.add(op);
      marked.legalize();
    }
  }
}

} // namespace lathe::hlo
