set(LATHE_HOW_TO_INSTALL "On Debian 12, scripts/install-packages installs it and the other \
libraries. docs/guide/install.md has the way for other systems.")

# Clang 22, unless the caller chooses another compiler.
if(NOT CMAKE_CXX_COMPILER AND "$ENV{CXX}" STREQUAL "")
  find_program(CMAKE_C_COMPILER clang-22)
  find_program(CMAKE_CXX_COMPILER clang++-22)
  if(NOT CMAKE_CXX_COMPILER)
    message(FATAL_ERROR "Tensorlathe needs clang 22, for MLIR 22. ${LATHE_HOW_TO_INSTALL}")
  endif()
endif()
