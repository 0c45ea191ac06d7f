# The libraries are static, so a program that links them needs what they were built with.
enable_language(C)
include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Targets.cmake)
target_compile_features(Tensorlathe::driver INTERFACE cxx_std_20)
target_include_directories(Tensorlathe::driver SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
