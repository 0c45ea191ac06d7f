lathe_library(torch lathe-format)
