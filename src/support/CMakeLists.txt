lathe_library(support MLIRSupport LLVMSupport Threads::Threads)
