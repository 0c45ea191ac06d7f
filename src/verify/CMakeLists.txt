lathe_library(verify lathe-format)
