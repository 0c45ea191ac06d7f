lathe_library(ncnn lathe-format)
