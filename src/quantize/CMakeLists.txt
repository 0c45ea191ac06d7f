lathe_library(quantize lathe-passes)
