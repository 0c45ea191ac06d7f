lathe_library(format lathe-quantize lathe-spmd)
