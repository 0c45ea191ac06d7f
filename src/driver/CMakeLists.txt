lathe_library(driver lathe-tf lathe-hlo lathe-tflite MLIROptLib LLVMRemarks)
