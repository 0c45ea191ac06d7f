lathe_library(tensor lathe-support Eigen3::Eigen ZLIB::ZLIB)

# The bulk loops are too slow to use without optimization, in any kind of build.
target_compile_options(lathe-tensor PRIVATE -O2)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  file(CONFIGURE OUTPUT ${LATHE_GENERATED}/WideKernels.cpp
       CONTENT "#include \"tensor/kernels/TunedKernels.cpp\"\n")
  target_sources(lathe-tensor PRIVATE ${LATHE_GENERATED}/WideKernels.cpp)
  set_source_files_properties(
    ${LATHE_GENERATED}/WideKernels.cpp
    PROPERTIES COMPILE_OPTIONS -march=x86-64-v3
               COMPILE_DEFINITIONS "LATHE_KERNELS=kWideKernels;Eigen=WideEigen")
endif()
