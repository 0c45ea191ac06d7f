lathe_library(spmd lathe-passes)
