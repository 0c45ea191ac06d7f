lathe_library(tflite lathe-passes)
