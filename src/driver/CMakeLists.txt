lathe_library(driver lathe-verify lathe-text lathe-tf lathe-hlo lathe-tflite lathe-ncnn MLIROptLib
              LLVMRemarks)
