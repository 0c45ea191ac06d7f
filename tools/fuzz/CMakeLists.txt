# Any build compiles these, so that they keep up with the library, and clang-tidy knows them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(lathe-fuzzing OBJECT ${sources})
target_link_libraries(lathe-fuzzing PUBLIC lathe-driver)
target_precompile_headers(lathe-fuzzing REUSE_FROM lathe-precompiled)

if(LATHE_SANITIZE)
  add_executable(lathe-fuzz)
  target_link_libraries(lathe-fuzz PRIVATE lathe-fuzzing)
  target_link_options(lathe-fuzz PRIVATE -fsanitize=fuzzer -Wl,--gc-sections)
  target_sources(lathe PRIVATE SanitizerOptions.cpp)
endif()
