lathe_library(driver lathe-spmd lathe-tf lathe-hlo lathe-tflite lathe-ncnn MLIROptLib LLVMRemarks)
