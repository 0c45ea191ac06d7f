# Debian's clang and MLIR, unless the caller chooses others.
if(NOT CMAKE_CXX_COMPILER AND "$ENV{CXX}" STREQUAL "")
  find_program(CMAKE_C_COMPILER clang-22)
  find_program(CMAKE_CXX_COMPILER clang++-22)
  if(NOT CMAKE_CXX_COMPILER)
    message(FATAL_ERROR "Tensorlathe needs clang 22 and MLIR 22. On Debian 12, "
                        "scripts/install-packages installs them and the other libraries.")
  endif()
endif()
