#include "formats/tflite/read/Keep.h"

#include "formats/tflite/kernels/Builtins.h"
#include "formats/tflite/read/Record.h"
#include "formats/tflite/schema/RecurrentOperators.h"

namespace lathe::tflite::reading {
namespace {

using enum schema::BuiltinOperator;

/// Whether the writer has all that it takes to write the operator again.
bool canRepeat(const Node &n) {
  using Options = schema::BuiltinOptions;
  using More = schema::BuiltinOptions2;
  // These options name subgraphs, or have vectors that `recordOperator` does not copy.
  if (llvm::is_contained(
          {Options::ReshapeOptions, Options::SqueezeOptions, Options::VarHandleOptions},
          n.op.builtin_options_type()) ||
      llvm::is_contained({More::StablehloScatterOptions, More::StablehloReduceWindowOptions},
                         n.op.builtin_options_2_type()))
    return false;
  auto isPlain = [&](const TensorRef &tensor, bool isConstant) {
    const schema::QuantizationParameters *given = tensor->quantization();
    return !tensor.isHandle() && (isConstant || !packingOf(tensor->type())) &&
           (!given || given->details_type() == schema::QuantizationDetails::NONE);
  };
  for (int64_t i : range(n.numOperands()))
    if (n.has(i) ? !isPlain(n.operand(i), !n.operand(i).isHandle() && n.stored(i).constant())
                 : i + 1 < n.numOperands())
      return false;
  return llvm::all_of(range(n.numResults()),
                      [&](int64_t i) { return isPlain(n.result(i), false); });
}

/// Whether one op leads from an operand to `result`, beside quantization and an activation.
bool isOneOp(ArrayRef<Val> operands, Val result) {
  int count = 0;
  for (Val x = result; count <= 1 && !llvm::is_contained(operands, x);) {
    mlir::Operation *op = x.getDefiningOp();
    if (!op || op->getNumOperands() == 0)
      break;
    count += !isa<QuantizeOp, DequantizeOp, ClampOp>(op);
    // A constant among those that are packed has been reshaped for nothing.
    auto computed = llvm::find_if(op->getOperands(), [](Val y) { return !y.constant(); });
    x = isa<ConcatOp>(op) && computed != op->operand_end() ? *computed : op->getOperand(0);
  }
  return count <= 1;
}

/// Whether `n` reads single pixels with a stride. The optimizer would hand that to the layer
/// before, which then needs a `PAD`.
bool skipsPixels(const Node &n, Code code, ArrayRef<Val> operands) {
  auto hasStride = [](const auto *window) {
    return window && (window->stride_h() > 1 || window->stride_w() > 1);
  };
  if (const schema::Pool2DOptions *pool = n.op.builtin_options_as_Pool2DOptions())
    return hasStride(pool) && pool->filter_height() == 1 && pool->filter_width() == 1;
  return code == CONV_2D && hasStride(n.op.builtin_options_as_Conv2DOptions()) &&
         operands[1].dim(1) == 1 && operands[1].dim(2) == 1;
}

bool isTransparent(const Node &n, Code code, ArrayRef<Val> operands, Val result) {
  const Builtin &row = builtinOf(code);
  if (row.opens == Opens::Never)
    return false;
  auto data = static_cast<int64_t>(row.data.first());
  DType type = operands[data].dtype();
  bool isQuantized = bitWidth(type) <= 16 && n.encodingOf(n.operand(data));
  bool isUsual = type == DType::F32 || type == DType::I32 || type == DType::Bool;
  if (!isOneOp(operands, result) || (code == BATCH_MATMUL && operands[1].dtype() != type))
    return false;
  if (skipsPixels(n, code, operands))
    return false;
  // Beside hybrid layers, the writer would make this one hybrid too, and so round its input.
  if (llvm::is_contained({CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV}, code) &&
      operands[1].getDefiningOp<DequantizeOp>())
    return false;
  // The writer would add operators around these, for the sake of runtimes that get them wrong. An
  // axis for the one scale of a left operand shows that it has done so, and must do so again.
  if (isQuantized && code == BATCH_MATMUL && type == DType::I8 &&
      n.operand(0)->quantization()->quantized_dimension() == 0)
    return false;
  if (isQuantized && code == FULLY_CONNECTED && type == DType::I16 && operands[0].rank() > 2)
    return false;
  // The writer's hybrid convolutions have one group, and a scale for each channel.
  if (std::optional<Encoding> filter =
          code == CONV_2D && isUsual ? n.encodingOf(n.operand(1)) : std::nullopt)
    return filter->scale.size() > 1 && operands[0].dim(-1) == operands[1].dim(-1);
  auto isConstant = [](Val x) { return x.spec().isTrackable() && x.ints(); };
  if (row.opens == Opens::Usually ||
      (row.opens == Opens::WithConstants && llvm::all_of(operands.drop_front(), isConstant)))
    return (isUsual || isQuantized) && result.dtype() == type;
  if (row.opens == Opens::Unquantized)
    return isUsual;
  return row.opens == Opens::OnFloats && type == DType::F32;
}

} // namespace

Vals keepOperator(const Node &n, Vals results) {
  const ModelFile &file = n.reader().file;
  Code code = file.codeOf(n.op);
  auto isRecurrent = [&](const RecurrentOperator &kind) { return kind.code == code; };
  // An initial value must fold.
  if (results.empty() || n.reader().variables.areInitializing() ||
      builtinOf(code).opens == Opens::Always || !calledSubgraphs(file, n.op).empty() ||
      llvm::any_of(recurrentOperators(), isRecurrent) || !canRepeat(n))
    return results;
  Vals operands;
  for (int64_t i : range(n.numOperands()))
    if (n.has(i))
      operands.push_back(n.stored(i));
  auto isConstant = [](Val x) { return x.getDefiningOp<ConstantOp>(); };
  auto isFree = [&](Val y) { return isConstant(y) || llvm::is_contained(operands, y); };
  if (llvm::all_of(operands, isConstant) || llvm::all_of(results, isFree) ||
      (results.size() == 1 && isTransparent(n, code, operands, results[0])))
    return results;
  Vals kept = emitAll<KeptOp>(results.size(), Vals(join(operands, results)).values(),
                              file.kindOf(n.op), operands.size());
  if (auto op = kept[0].getDefiningOp<KeptOp>())
    recordOperator(op, n);
  return kept;
}

} // namespace lathe::tflite::reading
