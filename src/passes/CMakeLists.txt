lathe_library(passes lathe-run)
