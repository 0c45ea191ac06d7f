lathe_library(ncnn lathe-quantize MLIRAnalysis)
