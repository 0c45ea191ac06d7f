cmake_minimum_required(VERSION 3.25)
project(Tensorlathe VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Dependencies.cmake)
include(cmake/Library.cmake)

# A folder includes only folders above it in this list, and no format includes another,
# except that tf/ calls hlo/.
add_subdirectory(src/support)
add_subdirectory(src/tensor)
add_subdirectory(src/ir)
add_subdirectory(src/run)
add_subdirectory(src/passes)
add_subdirectory(src/quantize)
add_subdirectory(src/spmd)
add_subdirectory(src/hlo)
add_subdirectory(src/tf)
add_subdirectory(src/tflite)
add_subdirectory(src/ncnn)
add_subdirectory(src/driver)
add_subdirectory(tools/lathe)
