lathe_library(tensor lathe-support Eigen3::Eigen ${MINIZIP_LIBRARY} ZLIB::ZLIB)

# The bulk loops are too slow to use without optimization, in any kind of build.
target_compile_options(lathe-tensor PRIVATE -O2)
