find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_STATIC NB_SUPPRESS_WARNINGS Native.cpp)
# `make wheel` packs private copies of the shared libraries.
target_link_libraries(_native PRIVATE ${SHARED_STAND_INS} lathe-commands)
# TensorFlow and JAX hold other versions of MLIR, so only the module's entry point is exported.
target_link_options(_native PRIVATE -fuse-ld=lld -Wl,--gc-sections
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

install(TARGETS _native LIBRARY DESTINATION tensorlathe COMPONENT python EXCLUDE_FROM_ALL)

# The module holds these libraries, whose licences ask that their notices go with it.
foreach(package llvm-22-dev libprotobuf-dev libflatbuffers-dev libcli11-dev libeigen3-dev
        libcrypto++-dev libsnappy-dev libzstd-dev zlib1g-dev libarchive-dev nettle-dev liblzma-dev
        libbz2-dev libfarmhash-dev nlohmann-json3-dev)
  list(APPEND notices /usr/share/doc/${package}/copyright)
endforeach()
file(GLOB nanobind_notice ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
foreach(notice IN LISTS notices nanobind_notice)
  string(REGEX MATCH "[^/]+-dev|nanobind-[0-9.]*[0-9]" name ${notice})
  install(FILES ${notice} DESTINATION tensorlathe/notices RENAME ${name}.txt COMPONENT notices
          EXCLUDE_FROM_ALL OPTIONAL)
endforeach()
