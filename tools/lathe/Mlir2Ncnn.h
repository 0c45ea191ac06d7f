// The command line of ncnn's mlir2ncnn: in.mlir [out.param out.bin].
#pragma once

#include "driver/Options.h"

namespace lathe {

/// `words` are those after the command's name.
ConvertOptions parseMlir2Ncnn(ArrayRef<const char *> words);

} // namespace lathe
