find_library(FLATBUFFERS_LIBRARY libflatbuffers.a REQUIRED)
lathe_library(tflite lathe-passes ${FLATBUFFERS_LIBRARY})
lathe_flatbuffers(tflite Schema.fbs)
