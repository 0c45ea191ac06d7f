#include "format/Format.h"

#include "formats/torch/Source.h"

namespace lathe {
extern const Format torchFormat = {.open = torch::open,
                                   .suffixes = {".pt2"},
                                   .isArchive = true,
                                   .key = "torch",
                                   .title = "PyTorch",
                                   .supportedOps = torch::supportedOps};
} // namespace lathe
