lathe_library(tflite lathe-passes)
lathe_flatbuffers(tflite Schema.fbs)
