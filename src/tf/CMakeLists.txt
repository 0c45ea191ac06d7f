lathe_library(tf lathe-hlo lathe-passes MLIRParser)
