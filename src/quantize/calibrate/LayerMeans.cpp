#include "quantize/calibrate/LayerMeans.h"

#include "ir/dialect/Ops.h"
#include "tensor/kernels/Vectorized.h"

namespace lathe::quant {

Means channelMeans(const Tensor &tensor) {
  Tensor dense = tensor.dense();
  ArrayRef<float> values = dense.values<float>();
  Means sums(tensor.dim(-1));
  vectorized([values, channels = sums.size(), sum = sums.data()] {
    const float *run = values.begin();
    for (; channels > 0 && values.end() - run >= 4 * channels; run += 4 * channels)
      for (size_t i = 0; i < channels; ++i)
        sum[i] += run[i] + run[channels + i] + (run[2 * channels + i] + run[3 * channels + i]);
    for (; run != values.end(); run += channels)
      for (size_t i = 0; i < channels; ++i)
        sum[i] += run[i];
  });
  for (double &sum : sums)
    sum *= static_cast<double>(sums.size()) / static_cast<double>(tensor.size());
  return sums;
}

void LayerMeans::observe(mlir::Value value, const Tensor &tensor) {
  mlir::Operation *op = value.getDefiningOp();
  if (!op || !op->hasTrait<SumsProducts>())
    return;
  largest = std::max(largest, tensor.byteSize());
  if (op->hasTrait<HasWeights>() && isa<Function>(op->getParentOp()) &&
      tensor.dtype() == DType::F32)
    means[op] = channelMeans(tensor);
}

} // namespace lathe::quant
