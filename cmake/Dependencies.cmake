include(${CMAKE_CURRENT_LIST_DIR}/Mlir.cmake)

# conda-forge has most of the other libraries only as shared ones.
if(EXISTS ${MLIR_PREFIX}/conda-meta OR EXISTS ${MLIR_PREFIX}/../conda-meta)
  set(LATHE_STATIC OFF)
  list(PREPEND CMAKE_PREFIX_PATH ${MLIR_PREFIX})
  set(CMAKE_INSTALL_RPATH ${MLIR_PREFIX}/lib)
else()
  set(LATHE_STATIC ON)
  # Debian's archives of these cannot go into a shared library. Named first, these serve in their
  # place. The release compiles its own.
  foreach(name protobuf flatbuffers bz2 png jpeg)
    find_library(${name}_SHARED lib${name}.so)
    if(${name}_SHARED)
      list(APPEND SHARED_STAND_INS ${${name}_SHARED})
    endif()
  endforeach()
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()

find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(Threads REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_library(SNAPPY_LIBRARY snappy REQUIRED)
find_library(CRYPTOPP_LIBRARY NAMES crypto++ cryptopp REQUIRED)
find_library(FLATBUFFERS_LIBRARY flatbuffers REQUIRED)
find_program(FLATC flatc REQUIRED)

# libarchive, and what its code for zip and tar files calls. The release's is built without Nettle.
find_library(archive_ARCHIVE archive REQUIRED)
foreach(name archive nettle lzma zstd bz2 z)
  find_library(${name}_ARCHIVE ${name})
  if(${name}_ARCHIVE AND (LATHE_STATIC OR name STREQUAL archive))
    list(APPEND ARCHIVE_LIBRARIES ${${name}_ARCHIVE})
  endif()
endforeach()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()
