#include "quantize/weights/FourBits.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "quantize/activations/Roles.h"
#include "quantize/weights/Channels.h"
#include "quantize/weights/Feedback.h"
#include "tensor/kernels/Vectorized.h"

namespace lathe::quant {

bool takesBlocks(mlir::Operation *op) {
  if (!isa<DenseOp, GatherOp>(op))
    return false;
  IntsRef shape = Val(weightsOperand(op).get()).shape();
  return shape.size() == 2 && shape[1] % kBlockSize == 0;
}

Val fromBlocks(const Tensor &levels, const Tensor &scales) {
  int64_t rows = scales.dim(0), blocks = scales.dim(1);
  return reshape(dequantize(constant(levels.reshape({rows, blocks, kBlockSize})),
                            constant(scales.reshape({rows, blocks, 1})), scalarOf(DType::I8, 0)),
                 levels.shape());
}

void quantizeInBlocks(mlir::Operation *op) {
  Tensor weights = weightsOf(weightsOperand(op).get()), scales = blockScales(weights);
  Tensor levels = Tensor::deferred(DType::I8, weights.shape(), weights, [scales](auto sources) {
    Tensor stored = Tensor::empty(DType::I8, sources[0].shape());
    forEachChannel(sources[0], [&](int64_t row, ArrayRef<float> real) {
      int8_t *out = &stored.values<int8_t>()[row * real.size()];
      const float *own = &scales.values<float>()[row * scales.dim(1)];
      vectorized([=] {
        for (size_t at = 0; at < real.size(); at += kBlockSize) {
          float inverse = 1 / own[at / kBlockSize];
          for (size_t i = at; i < at + kBlockSize; ++i)
            out[i] =
                static_cast<int8_t>(std::nearbyint(std::clamp(real[i] * inverse, -8.0F, 7.0F)));
        }
      });
    });
    return stored;
  });
  weightsOperand(op).set(fromBlocks(levels, scales));
}

} // namespace lathe::quant
