# The functions with which each folder of src/ declares itself.

set(LATHE_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${LATHE_GENERATED})

add_compile_options(-Wall -Wextra -ferror-limit=8 -Wno-unused-parameter -Wno-sign-compare
                    -Wno-missing-field-initializers -Wno-missing-designated-field-initializers
                    -ffunction-sections -fdata-sections -fvisibility=hidden -ffp-contract=off
                    "SHELL:-Xclang -fno-pch-timestamp")
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
include_directories(SYSTEM ${LATHE_GENERATED} ${MLIR_INCLUDE_DIR})

# lathe_library(NAME [DEPENDENCY...]) makes lathe-NAME from every .cpp file below this folder.
# From ir/ on, which declares it, folders share a precompiled header.
function(lathe_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(lathe-${name} STATIC ${sources})
  target_link_libraries(lathe-${name} PUBLIC ${ARGN})
  if(TARGET lathe-precompiled)
    target_precompile_headers(lathe-${name} REUSE_FROM lathe-precompiled)
  endif()
endfunction()

# lathe_export_only(TARGET FILE.map PATTERN) hides a shared library's other symbols, and drops what
# they alone need. The pattern is for macOS. Windows hides them by itself.
function(lathe_export_only target map pattern)
  if(APPLE)
    target_link_options(${target} PRIVATE -Wl,-dead_strip -Wl,-exported_symbol,${pattern})
  elseif(UNIX)
    target_link_options(${target} PRIVATE -Wl,--gc-sections -Wl,--version-script=${map})
  endif()
endfunction()

# lathe_tablegen(NAME FILE.td OUTPUT FLAG... [TARGET OWNER]) writes OUTPUT, to be included as
# "NAME/OUTPUT". It is built with OWNER, by default lathe-NAME.
function(lathe_tablegen name source output)
  cmake_parse_arguments(arg "" TARGET "" TARGET lathe-${name} ${ARGN})
  set(file ${LATHE_GENERATED}/${name}/${output})
  file(MAKE_DIRECTORY ${LATHE_GENERATED}/${name})
  add_custom_command(
    OUTPUT ${file}
    COMMAND ${MLIR_TBLGEN} ${arg_UNPARSED_ARGUMENTS} -I ${PROJECT_SOURCE_DIR}/src
            -I ${MLIR_INCLUDE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            --write-if-changed -o ${file} -d ${file}.d
    DEPENDS ${source}
    DEPFILE ${file}.d)
  target_sources(${arg_TARGET} PRIVATE ${file})
endfunction()

# lathe_protobuf(NAME FILE.proto) compiles a schema, to be included by its path in src/.
function(lathe_protobuf name source)
  cmake_path(REMOVE_EXTENSION source OUTPUT_VARIABLE stem)
  file(RELATIVE_PATH stem ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR}/${stem})
  set(files ${LATHE_GENERATED}/${stem}.pb.h ${LATHE_GENERATED}/${stem}.pb.cc)
  add_custom_command(
    OUTPUT ${files}
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/src --cpp_out ${LATHE_GENERATED}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source}
    DEPENDS ${source})
  set_source_files_properties(${files} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  target_sources(lathe-${name} PRIVATE ${files})
  target_link_libraries(lathe-${name} PUBLIC protobuf::libprotobuf)
endfunction()

# lathe_flatbuffers(NAME FILE.fbs [FLAG...]) compiles a schema, to be included as
# "NAME/FILE_generated.h".
function(lathe_flatbuffers name source)
  cmake_path(GET source STEM stem)
  set(file ${LATHE_GENERATED}/${name}/${stem}_generated.h)
  add_custom_command(
    OUTPUT ${file}
    COMMAND ${FLATC} --cpp --scoped-enums ${ARGN} -o ${LATHE_GENERATED}/${name}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source}
    DEPENDS ${source})
  target_sources(lathe-${name} PRIVATE ${file})
endfunction()
