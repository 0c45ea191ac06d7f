file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(Main|GlibcHeap|QuickUnwinding).cpp$")
add_library(lathe-commands STATIC ${sources})
set_source_files_properties(CommandLine.cpp PROPERTIES
                            COMPILE_DEFINITIONS LATHE_VERSION="${PROJECT_VERSION}")
target_include_directories(lathe-commands PUBLIC .)
target_link_libraries(lathe-commands PUBLIC lathe-driver PRIVATE CLI11::CLI11)

add_library(lathe-program OBJECT Main.cpp)
target_link_libraries(lathe-program PUBLIC lathe-commands)
if(LATHE_STATIC AND NOT LATHE_SANITIZE)
  target_link_options(lathe-program INTERFACE -static)
endif()
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h HAS_GLIBC)
if(HAS_GLIBC)
  target_sources(lathe-program PRIVATE GlibcHeap.cpp QuickUnwinding.cpp)
  # With the code that most runs need in one place, a run maps 10 MiB less of the program.
  set(order ${CMAKE_CURRENT_SOURCE_DIR}/HotFunctions.txt)
  target_link_options(lathe-program INTERFACE -Wl,--gc-sections
                      -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=__sbrk
                      -Wl,--wrap=__register_frame_info,--wrap=__deregister_frame_info
                      -Wl,--symbol-ordering-file=${order},--no-warn-symbol-ordering)
  set_property(TARGET lathe-program PROPERTY INTERFACE_LINK_DEPENDS ${order})
endif()

add_executable(lathe)
target_link_libraries(lathe PRIVATE lathe-program)
add_executable(lathe-faulty ${PROJECT_SOURCE_DIR}/tests/faulty/BreakSubtraction.cpp)
target_link_libraries(lathe-faulty PRIVATE lathe-program)
