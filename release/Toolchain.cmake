# Builds for RELEASE_PROCESSOR, against what release/sysroot has laid out in RELEASE_FOLDER.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES RELEASE_FOLDER RELEASE_PROCESSOR)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${RELEASE_PROCESSOR})
set(CMAKE_SYSROOT ${RELEASE_FOLDER}/root)
set(triple ${RELEASE_PROCESSOR}-linux-gnu)
set(CMAKE_LIBRARY_ARCHITECTURE ${triple})
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
foreach(language ASM C CXX)
  set(CMAKE_${language}_COMPILER_TARGET ${triple})
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(Python_INCLUDE_DIRS ${CMAKE_SYSROOT}/usr/include/python3.11)

# With this, the few parts of Eigen that are under the LGPL do not compile.
set(CMAKE_CXX_FLAGS_INIT -DEIGEN_MPL2_ONLY)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld -s")
# The module holds its own C++ library, and takes from the system only what glibc 2.28 has.
string(JOIN " " CMAKE_MODULE_LINKER_FLAGS_INIT -s --sysroot=${RELEASE_FOLDER}/glibc
       --gcc-install-dir=${CMAKE_SYSROOT}/usr/lib/gcc/${triple}/12 -L${CMAKE_SYSROOT}/lib/${triple}
       -static-libstdc++ -lgcc -pthread -ldl)
set(LATHE_MODULE_SOURCES ${CMAKE_CURRENT_LIST_DIR}/OldGlibc.cpp)
