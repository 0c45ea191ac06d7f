// Between convolutions, ONNX Runtime has an image's channels in blocks. An operator without a
// kernel for those has them reordered before and after it.
#pragma once

#include "mlir/Pass/PassManager.h"

namespace lathe::onnx::writer {

/// `buildWorkSaver`, with forms that keep the blocks.
void buildWorkSaverForBlocks(mlir::OpPassManager &passes, bool staysFloat);

} // namespace lathe::onnx::writer
