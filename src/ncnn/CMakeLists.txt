lathe_library(ncnn lathe-passes MLIRAnalysis)
