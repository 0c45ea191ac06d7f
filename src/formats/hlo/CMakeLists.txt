lathe_library(hlo lathe-format MLIRParser MLIRQuantDialect)
lathe_protobuf(hlo proto/Hlo.proto)
lathe_flatbuffers(hlo jax/Exported.fbs)
