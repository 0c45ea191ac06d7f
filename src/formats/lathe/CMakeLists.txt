lathe_library(text lathe-format MLIRParser)
