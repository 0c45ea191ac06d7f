lathe_library(onnx lathe-format)
lathe_protobuf(onnx Onnx.proto)
