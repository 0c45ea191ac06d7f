# The folders, in the order in which their readers are offered a file.
set(formats torch tflite onnx ncnn lathe hlo tf)

add_library(lathe-formats INTERFACE)
foreach(name IN LISTS formats)
  add_subdirectory(${name})
  target_link_libraries(lathe-formats INTERFACE lathe-${name})
  string(APPEND rows "LATHE_FORMAT(${name}Format)\n")
endforeach()
file(CONFIGURE OUTPUT ${LATHE_GENERATED}/Formats.def CONTENT "${rows}#undef LATHE_FORMAT\n")
