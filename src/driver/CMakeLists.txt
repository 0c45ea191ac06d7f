lathe_library(driver lathe-verify lathe-formats MLIROptLib LLVMRemarks)
