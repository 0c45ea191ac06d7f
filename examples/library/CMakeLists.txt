cmake_minimum_required(VERSION 3.25)
project(ToTflite CXX)

find_package(Tensorlathe REQUIRED)
add_executable(to-tflite ToTflite.cpp)
target_link_libraries(to-tflite PRIVATE Tensorlathe::lathe)
