lathe_library(lathe lathe-format)
