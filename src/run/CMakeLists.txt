lathe_library(run lathe-formulas)
