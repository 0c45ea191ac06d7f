#pragma once

#include "formats/ncnn/write/Routes.h"

namespace lathe::ncnn {

/// Writes `last` as a MultiHeadAttention, if it ends an attention that has no mask.
bool writeAttention(DenseOp last, Writer &writer);

} // namespace lathe::ncnn
