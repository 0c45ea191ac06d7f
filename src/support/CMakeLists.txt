lathe_library(support lathe-mlir Threads::Threads)
target_link_libraries(lathe-support PRIVATE protobuf::libprotobuf ${ARCHIVE_LIBRARIES})
