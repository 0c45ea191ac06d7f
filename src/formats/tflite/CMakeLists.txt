lathe_library(tflite lathe-format ${FLATBUFFERS_LIBRARY})
lathe_flatbuffers(tflite schema/Schema.fbs)
lathe_flatbuffers(tflite schema/Metadata.fbs)
lathe_flatbuffers(tflite schema/Origin.fbs --gen-object-api)
