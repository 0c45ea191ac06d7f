#include "formats/onnx/read/Read.h"
#include "formats/onnx/write/Target.h"

namespace lathe {
extern const Format onnxFormat = {.open = onnx::open,
                                  .targets = onnx::kTarget,
                                  .key = "onnx",
                                  .title = "ONNX",
                                  .supportedOps = onnx::supportedOps};
} // namespace lathe
