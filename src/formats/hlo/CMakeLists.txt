lathe_library(hlo lathe-format)
lathe_protobuf(hlo proto/Hlo.proto)
lathe_flatbuffers(hlo jax/Exported.fbs)
