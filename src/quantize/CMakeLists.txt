lathe_library(quantize lathe-passes lathe-samples)
