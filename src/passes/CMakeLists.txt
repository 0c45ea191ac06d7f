lathe_library(passes lathe-run MLIRPass MLIRTransforms)
