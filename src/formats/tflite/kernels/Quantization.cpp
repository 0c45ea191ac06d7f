#include "formats/tflite/kernels/Quantization.h"

#include "formats/tflite/graph/Recurrent.h"
#include "formats/tflite/kernels/IntegerKernels.h"
#include "formats/tflite/legalize/Routes.h"
#include "ir/analysis/Contains.h"
#include "passes/legalize/types/ComputeInFloat32.h"
#include "quantize/activations/Roles.h"
#include "quantize/weights/Shrink.h"

namespace lathe::tflite::writer {
namespace {

using quant::Grid;
using quant::Role;

class Rules : public quant::KernelRules {
public:
  explicit Rules(const Profile &profile) : profile(profile) {}

  bool hasFastFloats() const override { return profile.name == kLiteRt.name; }
  bool hasDynamicConvolutions() const override { return true; }

  /// XNNPACK has these only in float, and LiteRT's own kernels take an element at a time.
  bool prefersFloat(mlir::Operation *op) const override {
    return llvm::is_contained({Code::GELU, Code::HARD_SWISH, Code::PRELU}, kernelFor(op));
  }

  Role roleOf(mlir::Operation *op, DType dtype) const override {
    if (startsAnew(op) && dtype == DType::I8)
      return Role::Recurs;
    if (op->getNumResults() != 1 || Val(op->getResult(0)).dtype() != DType::F32)
      return Role::None;
    std::optional<Code> code = integerKernelFor(op);
    // The int16 EXP is a table that holds only for a narrow range.
    bool has =
        code && profile.hasIntegers(*code, dtype) && (code != Code::EXP || dtype == DType::I8);
    // An int8 grid that lies within the bounds clamps without a kernel.
    if (isa<ClampOp>(op))
      return has || dtype == DType::I8 ? Role::Clamps : Role::None;
    if (!has)
      return Role::None;
    const Builtin &row = builtinOf(*code);
    switch (row.integer.result) {
    case Result::Exact:
      return std::has_single_bit(row.data.bits) ? Role::Moves : Role::Joins;
    case Result::Same:
      return Role::Averages;
    case Result::Any:
      return Role::Computes;
    case Result::Fixed:
      return Role::Fixed;
    case Result::Weighted:
      return quant::isLayer(op) ? Role::Weighted : Role::None;
    }
  }

  Grid fixedGrid(mlir::Operation *op, DType dtype) const override {
    Quantization fixed = fixedResult(builtinOf(integerKernelFor(op).value()).integer, dtype);
    return {dtype, fixed.scales[0], fixed.zeroPoints[0]};
  }

  float finestScore() const override { return 0x1p-24F; }

  /// These keep well inside of what `takesScales` asks.
  float finestStep(mlir::Operation *op, ArrayRef<Grid> inputs) const override {
    constexpr float kLargestRescale = 60;
    float first = inputs.front().scale, last = inputs.back().scale, most = std::max(first, last);
    // Before it saturates, a product must fit twice the bits of its factors.
    if (integerKernelFor(op) == Code::MUL)
      return 2.1F * first * last;
    if (isa<MatMulOp>(op))
      return first * last / kLargestRescale;
    if (computes(op, Binary::SquaredDifference))
      return most * most / 4000;
    // These are tables, or as good as tables.
    if (isa<UnaryOp>(op) && !computes(op, {Unary::Abs, Unary::HardSwish}))
      return 0;
    return most / kLargestRescale;
  }

  /// A pool has its input's grid, so it leaves a clamp its own.
  bool takesActivation(mlir::Operation *op, mlir::Operation *clamp) const override {
    std::optional<Code> code = kernelFor(op);
    return isa<ClampOp>(clamp) && clamp->getBlock() == op->getBlock() &&
           llvm::is_contained({Code::RELU, Code::RELU6, Code::RELU_N1_TO_1}, kernelFor(clamp)) &&
           code && builtinOf(*code).fuses && !isa<PoolOp>(op);
  }

  /// Microcontrollers have only ReLU and ReLU6.
  bool hasKernel(mlir::Operation *clamp) const override {
    auto [low, high] = quant::boundsOf(clamp).value();
    return low == 0 && high >= 6;
  }

  /// XNNPACK takes a product of activations only then.
  bool wantsCentered(mlir::OpOperand &use) const override {
    return isa<MatMulOp>(use.getOwner()) && use.getOperandNumber() == 1;
  }

private:
  const Profile &profile;
};

/// Whether the route of `op` serves only to keep a NaN, which a quantized operand cannot hold.
bool guardsNan(mlir::Operation *op) {
  return computes(op, {Binary::Min, Binary::Max}) || computes(op, Unary::Rsqrt);
}

/// Takes ops apart as legalizing will, as far as the interpreter can still run the program.
void expandForQuantization(mlir::ModuleOp program, Profile profile,
                           function_ref<Route(mlir::Operation *)> route) {
  // Whether an op stays in float is not known yet.
  profile.forAll.types = profile.forAll.types | TypeSet{DType::F32};
  computeInFloat32(program);
  // What has no route is reported when the quantized program is legalized.
  legalize(program, [&](mlir::Operation *op) {
    auto isReal = [](Val x) { return !isComplex(x.dtype()); };
    if (op->getNumResults() != 1 || Val(op->getResult(0)).dtype() != DType::F32 ||
        !llvm::all_of(op->getOperands(), isReal) || isa<DequantizeOp>(op) || guardsNan(op))
      return Verdict::legal();
    mlir::Operation *previous = op->getPrevNode();
    Route own = route ? route(op) : std::nullopt;
    Verdict verdict = own ? *own : judge(op, profile);
    for (mlir::Operation *at = op->getPrevNode(); at != previous; at = at->getPrevNode())
      if (contains<CustomOp>(at))
        return Verdict::legal();
    return verdict;
  });
}

} // namespace

quant::Outcome quantizeFor(const Profile &profile, mlir::ModuleOp program,
                           const quant::Options &options,
                           function_ref<Route(mlir::Operation *)> route) {
  using enum quant::Mode;
  expandForQuantization(program, profile, route);
  if (options.mode == Float16 || options.mode == Weights4)
    quant::liftTinyWeights(program);
  Rules rules(profile);
  quant::Outcome outcome =
      quant::quantizeProgram(program, options, *quant::schemeFor(options.mode.value(), rules));
  if (options.mode == Dynamic || options.mode == Weights4)
    (*outcome.program)->setAttr(kDynamicRange, mlir::UnitAttr::get(program.getContext()));
  return outcome;
}

Unsupported findFloatOperators(StringRef path) {
  using enum schema::BuiltinOperator;
  FileRef file = MappedFile::open(path);
  const schema::Model *model = schema::GetModel(file->bytes().data());
  Unsupported found;
  for (const schema::SubGraph *graph : *model->subgraphs())
    for (const schema::Operator *op : *graph->operators()) {
      auto isReal = [&](int32_t id) {
        return id >= 0 && graph->tensors()->Get(id)->type() == schema::TensorType::FLOAT32;
      };
      auto code = model->operator_codes()->Get(op->opcode_index())->builtin_code();
      if (code == QUANTIZE || code == DEQUANTIZE ||
          (llvm::none_of(*op->inputs(), isReal) && llvm::none_of(*op->outputs(), isReal)))
        continue;
      int32_t named = op->outputs()->size() == 0 ? op->inputs()->Get(0) : op->outputs()->Get(0);
      bool isDynamic =
          builtinOf(code).integer.result == Result::Weighted && !isReal(op->inputs()->Get(1));
      found.add(
          {format("{0}{1}", isDynamic ? "dynamic " : "", schema::EnumNameBuiltinOperator(code)),
           graph->tensors()->Get(named)->name()->str()});
    }
  return found;
}

} // namespace lathe::tflite::writer
