lathe_library(run lathe-ir)
