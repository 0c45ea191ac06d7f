#include "format/Format.h"

#include "formats/onnx/read/Read.h"

namespace lathe {
extern const Format onnxFormat = {
    .open = onnx::open, .key = "onnx", .title = "ONNX", .supportedOps = onnx::supportedOps};
} // namespace lathe
