if(NOT CMAKE_CROSSCOMPILING)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
endif()

add_library(_native MODULE Native.cpp ${LATHE_MODULE_SOURCES})
set_target_properties(_native PROPERTIES PREFIX "" SUFFIX .abi3.so)
target_include_directories(_native SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
if(WIN32)
  set_target_properties(_native PROPERTIES SUFFIX .pyd)
  target_link_directories(_native PRIVATE ${Python_LIBRARY_DIRS})
endif()
# `make wheel` packs private copies of the shared libraries.
target_link_libraries(_native PRIVATE ${SHARED_STAND_INS} lathe-commands)
target_link_options(_native PRIVATE $<$<PLATFORM_ID:Darwin>:-undefined dynamic_lookup>)
# TensorFlow and JAX hold other versions of MLIR, so only the module's entry point is exported.
lathe_export_only(_native ${CMAKE_CURRENT_SOURCE_DIR}/exports.map _PyInit__native)

install(TARGETS _native LIBRARY DESTINATION tensorlathe COMPONENT python EXCLUDE_FROM_ALL)

# The module holds these libraries, whose licences ask that their notices go with it.
foreach(package llvm-22-dev libprotobuf-dev libflatbuffers-dev libcli11-dev libeigen3-dev
        libcrypto++-dev libsnappy-dev libzstd-dev zlib1g-dev libarchive-dev nettle-dev liblzma-dev
        libbz2-dev nlohmann-json3-dev libpng-dev libjpeg62-turbo-dev)
  file(REAL_PATH ${CMAKE_SYSROOT}/usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION tensorlathe/notices RENAME ${package}.txt COMPONENT notices
          EXCLUDE_FROM_ALL OPTIONAL)
endforeach()
