# Tests of logic that needs no model. Those of what users see run the command, from pytest.
find_package(GTest QUIET)
if(NOT GTest_FOUND)
  return()
endif()

# The precompiled header fits only a library's objects.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(lathe-units OBJECT ${sources})
target_link_libraries(lathe-units PUBLIC lathe-driver GTest::gtest_main)
target_precompile_headers(lathe-units REUSE_FROM lathe-precompiled)

add_executable(lathe-unit-tests ${PROJECT_SOURCE_DIR}/tools/fuzz/SanitizerOptions.cpp)
target_link_libraries(lathe-unit-tests PRIVATE lathe-units)
target_link_options(lathe-unit-tests PRIVATE -Wl,--gc-sections)
