#include "formats/hlo/lower/QuantizedTypes.h"

#include "formulas/Levels.h"
#include "ir/rewrite/Fold.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/TypeUtilities.h"
#include "support/Names.h"

namespace lathe::hlo {
namespace {

using mlir::quant::QuantizedType;
using mlir::quant::UniformQuantizedPerAxisType;
using mlir::quant::UniformQuantizedType;

constexpr StringRef kQuantize = "stablehlo.uniform_quantize",
                    kDequantize = "stablehlo.uniform_dequantize", kGrid = "lathe.grid";
/// On the conversion of a reduction's first value: the name of the op in its body.
constexpr StringRef kStartOf = "lathe.start_of";
/// On a quantization that no integer kernel will take over.
constexpr StringRef kToEven = "lathe.to_even";

/// Null unless `type` is uniformly quantized, or a tensor of such elements.
QuantizedType gridOf(mlir::Type type) {
  mlir::Type element = mlir::getElementTypeOrSelf(type);
  return isa<UniformQuantizedType, UniformQuantizedPerAxisType>(element)
             ? llvm::cast<QuantizedType>(element)
             : nullptr;
}

SmallVector<double> scalesOf(QuantizedType grid) {
  auto each = dyn_cast<UniformQuantizedPerAxisType>(grid);
  return each ? SmallVector<double>(each.getScales())
              : SmallVector<double>{llvm::cast<UniformQuantizedType>(grid).getScale()};
}

mlir::Type levelsType(QuantizedType grid) {
  return mlir::IntegerType::get(grid.getContext(), grid.getStorageTypeIntegralWidth(),
                                grid.isSigned() ? mlir::IntegerType::Signless
                                                : mlir::IntegerType::Unsigned);
}

mlir::Type realType(mlir::Type type) {
  QuantizedType grid = gridOf(type);
  auto tensor = dyn_cast<mlir::TensorType>(type);
  return grid && tensor ? tensor.clone(grid.getExpressedType()) : type;
}

bool isOneOf(mlir::Operation *op, StringRef names) {
  StringRef name = op->getName().getStringRef();
  return name.consume_front("stablehlo.") && llvm::is_contained(llvm::split(names, ' '), name);
}

/// Whether `op` hands levels on as they are.
bool takesLevels(mlir::Operation *op) {
  return op->isRegistered() || op->getName().getDialectNamespace() == "sdy" ||
         isOneOf(op, "bitcast_convert case composite constant custom_call get_tuple_element if "
                     "optimization_barrier return tuple while");
}

/// Whether `op` gives the 32-bit sums of an integer kernel, which lie on their grid already. What
/// reads them may then take the floats, and a layer stays in one piece with its bias.
bool needsNoRounding(mlir::Operation *op, QuantizedType grid) {
  if (grid.getStorageTypeIntegralWidth() < 32 || grid.getStorageTypeMax() < INT32_MAX)
    return false;
  SmallVector<SmallVector<double>> operands;
  for (mlir::Type type : op->getOperandTypes())
    if (QuantizedType own = gridOf(type))
      operands.push_back(scalesOf(own));
  SmallVector<double> scales = scalesOf(grid);
  if (isOneOf(op, "add subtract maximum minimum broadcast_in_dim dynamic_broadcast_in_dim reshape "
                  "transpose"))
    return !operands.empty() && llvm::all_of(operands, [&](auto &own) { return own == scales; });
  if (!isOneOf(op, "convolution dynamic_conv dot dot_general") || operands.size() != 2 ||
      operands[0].size() != 1 || (operands[1].size() != 1 && operands[1].size() != scales.size()))
    return false;
  return llvm::all_of(range(std::ssize(scales)), [&](size_t i) {
    return std::abs(operands[0][0] * operands[1][i % operands[1].size()] / scales[i] - 1) < 1e-6;
  });
}

/// Whether `op` reduces one tensor by one op, from and to the grid of its first value.
bool reducesOnOneGrid(mlir::Operation *op) {
  if (!isOneOf(op, "reduce reduce_window") || op->getNumOperands() != 2 || op->getNumResults() != 1)
    return false;
  QuantizedType grid = gridOf(op->getResult(0).getType());
  return grid && llvm::hasNItems(op->getRegion(0).front(), 2) &&
         llvm::all_of(op->getOperandTypes(), [&](mlir::Type type) { return gridOf(type) == grid; });
}

/// Whether a layer of `module` reads quantized activations.
bool isIntegerNetwork(mlir::ModuleOp module) {
  auto findsLayer = [](mlir::Operation *op) {
    if (!isOneOf(op, "convolution dynamic_conv dot dot_general") || op->getNumOperands() == 0)
      return mlir::WalkResult::advance();
    mlir::Operation *maker = op->getOperand(0).getDefiningOp();
    return gridOf(op->getOperand(0).getType()) || (maker && isOneOf(maker, "uniform_dequantize"))
               ? mlir::WalkResult::interrupt()
               : mlir::WalkResult::advance();
  };
  return module.walk(findsLayer).wasInterrupted();
}

class Speller {
public:
  explicit Speller(mlir::ModuleOp module)
      : builder(module.getContext()), hasIntegerLayers(isIntegerNetwork(module)) {}

  void visit(mlir::Operation *op) {
    for (mlir::Region &region : op->getRegions())
      for (mlir::Block &block : region)
        if (takesLevels(op) || !touchesGrid(op))
          for (mlir::Operation &inner : llvm::make_early_inc_range(block))
            visit(&inner);
    if (!touchesGrid(op))
      return;
    if (isOneOf(op, "constant"))
      spellOutConstant(op);
    else if (!takesLevels(op))
      spellOut(op);
  }

private:
  static bool touchesGrid(mlir::Operation *op) {
    return llvm::any_of(op->getOperandTypes(), gridOf) ||
           llvm::any_of(op->getResultTypes(), gridOf);
  }

  mlir::Operation *create(StringRef name, mlir::Value x, mlir::Type type, QuantizedType grid) {
    mlir::OperationState state(*location, name, x, type);
    if (grid)
      state.addAttribute(kGrid, mlir::TypeAttr::get(grid));
    return builder.create(state);
  }

  /// The elements of unsigned levels may be declared as signless.
  void spellOutConstant(mlir::Operation *op) {
    mlir::Value y = op->getResult(0);
    auto type = dyn_cast<mlir::TensorType>(y.getType());
    auto value = op->getAttrOfType<mlir::TypedAttr>("value");
    if (!type || !value || !isa<mlir::TensorType>(value.getType()))
      return;
    location = op->getLoc();
    builder.setInsertionPointAfter(op);
    mlir::Operation *levels = create("stablehlo.convert", y, type, nullptr);
    y.replaceAllUsesExcept(levels->getResult(0), levels);
    y.setType(value.getType());
  }

  /// A reduction's sums and extremes are the same on levels and on floats.
  static void spellOutBody(mlir::Operation *op) {
    for (mlir::Region &region : op->getRegions()) {
      for (mlir::Value argument : region.getArguments())
        argument.setType(realType(argument.getType()));
      for (mlir::Operation &inner : region.front()) {
        LATHE_REQUIRE(isOneOf(&inner, "add and compare maximum minimum or return select"),
                      "{0} of quantized tensors has {1} in its body, which is not supported",
                      printable(op->getName().getStringRef()),
                      printable(inner.getName().getStringRef()));
        for (mlir::Value y : inner.getResults())
          y.setType(realType(y.getType()));
      }
    }
  }

  void spellOut(mlir::Operation *op) {
    location = op->getLoc();
    bool onlyConverts = isOneOf(op, "uniform_quantize uniform_dequantize");
    auto isExact = llvm::map_to_vector(op->getResultTypes(), [&](mlir::Type type) {
      return gridOf(type) && needsNoRounding(op, gridOf(type));
    });
    bool isReduction = reducesOnOneGrid(op);
    QuantizedType given = onlyConverts ? gridOf(op->getOperand(0).getType()) : nullptr;
    bool endsNoLayer = !hasIntegerLayers || (given && given.getStorageTypeIntegralWidth() < 32);
    builder.setInsertionPoint(op);
    for (mlir::OpOperand &operand : op->getOpOperands())
      if (mlir::Value x = operand.get(); mlir::Value known = unrounded.lookup(x))
        operand.set(known);
      else if (QuantizedType grid = gridOf(x.getType()))
        operand.set(create(kDequantize, x, realType(x.getType()), grid)->getResult(0));
    if (isReduction)
      op->getOperand(1).getDefiningOp()->setAttr(
          kStartOf, op->getRegion(0).front().front().getName().getIdentifier());
    spellOutBody(op);
    builder.setInsertionPointAfter(op);
    for (auto [y, exact] : llvm::zip(op->getResults(), isExact)) {
      mlir::Type type = y.getType();
      if (!gridOf(type))
        continue;
      mlir::Operation *rounding = create(kQuantize, y, type, gridOf(type));
      if (onlyConverts && endsNoLayer)
        rounding->setAttr(kToEven, builder.getUnitAttr());
      y.replaceAllUsesExcept(rounding->getResult(0), rounding);
      y.setType(realType(type));
      if (exact)
        unrounded[rounding->getResult(0)] = y;
    }
    if (onlyConverts) {
      op->getResult(0).replaceAllUsesWith(op->getOperand(0));
      op->erase();
    }
  }

  mlir::OpBuilder builder;
  bool hasIntegerLayers;
  std::optional<mlir::Location> location;
  llvm::DenseMap<mlir::Value, mlir::Value> unrounded;
};

/// The grid of a conversion, as tensors that broadcast against `x`.
struct Levels {
  Levels(const Node &node, Val x, DType dtype) {
    auto attribute = llvm::dyn_cast_if_present<mlir::TypeAttr>(node.get(kGrid));
    type = attribute ? gridOf(attribute.getValue()) : nullptr;
    LATHE_REQUIRE(type && isInteger(dtype), "it converts no uniformly quantized tensor");
    auto each = dyn_cast<UniformQuantizedPerAxisType>(type);
    Ints zeros = each ? Ints(each.getZeroPoints())
                      : Ints{llvm::cast<UniformQuantizedType>(type).getZeroPoint()};
    Ints shape = each ? Ints{std::ssize(zeros)} : Ints();
    scale = constant(Tensor::of<double>(scalesOf(type), shape).cast(DType::F32));
    zeroPoint = constant(Tensor::of<int64_t>(zeros, shape).cast(dtype));
    if (!each)
      return;
    int64_t axis = normalizeAxis(each.getQuantizedDimension(), x.rank());
    unify(x.dim(axis), std::ssize(zeros), "the quantized axis and the number of its scales");
    scale = perPlace(scale, x, axis);
    zeroPoint = perPlace(zeroPoint, x, axis);
  }

  QuantizedType type;
  Val scale, zeroPoint;
};

/// StableHLO rounds a half to the even level. Integer kernels have their own way, which they keep
/// where a float's last bit decides anyway.
Val quantized(const Node &node) {
  Val x = cast(node[0], DType::F32);
  Levels grid(node, x, node.resultType());
  if (x.constant() || node.get(kToEven) || mayHoldExactHalves(x, grid.scale)) {
    Val zero = cast(grid.zeroPoint, DType::F32);
    x = (round(x / grid.scale + zero) - zero) * grid.scale;
  }
  return quantize(x, grid.scale, grid.zeroPoint, grid.type.getStorageTypeMin(),
                  grid.type.getStorageTypeMax());
}

Val dequantized(const Node &node) {
  Levels grid(node, node[0], node[0].dtype());
  Val y = dequantize(node[0], grid.scale, grid.zeroPoint);
  // The last level changes no extreme, and neither does an infinity, which needs no op.
  StringRef combiner = node.text(kStartOf, "");
  if (combiner == "stablehlo.maximum" && node[0].splat() == grid.type.getStorageTypeMin())
    y = scalarOf(DType::F32, -kInfinity);
  if (combiner == "stablehlo.minimum" && node[0].splat() == grid.type.getStorageTypeMax())
    y = scalarOf(DType::F32, kInfinity);
  // A layer takes its bias as floats.
  bool unpacks = byteWidth(node[0].dtype()) == 4 || !combiner.empty();
  Tensor known = unpacks && node[0].constant() ? constantValue(y) : Tensor();
  return cast(known ? constant(known) : y, node.resultType());
}

} // namespace

void spellOutQuantizedTypes(mlir::ModuleOp module) {
  Speller(module).visit(module);
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([](mlir::TensorType type) -> std::optional<mlir::Type> {
    QuantizedType grid = gridOf(type);
    return grid ? type.clone(levelsType(grid)) : type;
  });
  module.walk([&](mlir::Operation *op) {
    replacer.replaceElementsIn(op, /*replaceAttrs=*/op->isRegistered(), /*replaceLocs=*/false,
                               /*replaceTypes=*/true);
  });
}

void addQuantization(Lowerings &table) {
  // The levels are in range, so a narrow type needs no further rounding.
  table[kQuantize] = {quantized, OpKind::Passing};
  table[kDequantize] = {dequantized};
}

} // namespace lathe::hlo
