lathe_library(hlo lathe-passes MLIRParser)
