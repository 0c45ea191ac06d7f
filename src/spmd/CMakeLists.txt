lathe_library(spmd lathe-passes)
if(LATHE_SANITIZE)
  # The solver's inner loops read no input, and tracing their comparisons for the fuzzer is slow.
  set_source_files_properties(search/Relaxation.cpp PROPERTIES
                              COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
endif()
