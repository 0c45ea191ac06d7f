# LLVM's package looks for zlib too, so this comes first.
set(ZLIB_USE_STATIC_LIBS ON)
find_package(MLIR 22.1 CONFIG PATHS /usr/lib/llvm-22)
if(NOT MLIR_FOUND)
  message(FATAL_ERROR "Tensorlathe needs MLIR 22. On Debian 12, run scripts/install-packages.")
endif()

# Debian's MLIR archives name the shared libLLVM, of which they use only LLVMSupport.
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES LLVMDemangle)
foreach(target IN LISTS MLIR_EXPORTED_TARGETS)
  get_target_property(needs ${target} INTERFACE_LINK_LIBRARIES)
  if(needs)
    list(TRANSFORM needs REPLACE "^(LLVM|\\$<LINK_ONLY:LLVM>)$" LLVMSupport)
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${needs}")
  endif()
endforeach()

set(Protobuf_USE_STATIC_LIBS ON)
find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(CLI11 REQUIRED)
find_library(FARMHASH_LIBRARY libfarmhash.a REQUIRED)
# libarchive, and what its code for zip and tar files calls.
foreach(name archive nettle lzma zstd bz2 z)
  find_library(${name}_ARCHIVE lib${name}.a REQUIRED)
  list(APPEND ARCHIVE_LIBRARIES ${${name}_ARCHIVE})
endforeach()
# Debian's archives of these cannot go into a shared library. Named first, these serve in their place.
foreach(name protobuf flatbuffers bz2 png jpeg)
  find_library(${name}_SHARED lib${name}.so REQUIRED)
  list(APPEND SHARED_STAND_INS ${${name}_SHARED})
endforeach()
find_program(FLATC flatc REQUIRED)
find_program(MLIR_TBLGEN mlir-tblgen HINTS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED)

find_library(PNG_LIBRARY NAMES libpng.a png REQUIRED)
find_library(JPEG_LIBRARY NAMES libjpeg.a jpeg REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()
