#include "formats/tflite/kernels/Quantization.h"

#include "formats/tflite/legalize/Routes.h"
#include "ir/analysis/Contains.h"
#include "passes/legalize/types/ComputeInFloat32.h"

namespace lathe::tflite {

/// Whether the route of `op` serves only to keep a NaN, which a quantized operand cannot hold.
static bool guardsNan(mlir::Operation *op) {
  if (auto binary = dyn_cast<BinaryOp>(op))
    return binary.getFunction() == Binary::Min || binary.getFunction() == Binary::Max;
  auto unary = dyn_cast<UnaryOp>(op);
  return unary && unary.getFunction() == Unary::Rsqrt;
}

void expandForQuantization(mlir::ModuleOp program) {
  computeInFloat32(program);
  // What has no route is reported when the quantized program is legalized.
  legalize(program, [](mlir::Operation *op) {
    auto isReal = [](Val x) { return !isComplex(x.dtype()); };
    if (op->getNumResults() != 1 || Val(op->getResult(0)).dtype() != DType::F32 ||
        !llvm::all_of(op->getOperands(), isReal) || isa<DequantizeOp>(op) || guardsNan(op))
      return Verdict::legal();
    mlir::Operation *previous = op->getPrevNode();
    Verdict verdict = writer::judge(op);
    for (mlir::Operation *at = op->getPrevNode(); at != previous; at = at->getPrevNode())
      if (contains<CustomOp>(at))
        return Verdict::legal();
    return verdict;
  });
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
      found.add(
          {schema::EnumNameBuiltinOperator(code), graph->tensors()->Get(named)->name()->str()});
    }
  return found;
}

} // namespace lathe::tflite
