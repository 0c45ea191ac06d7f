lathe_library(support MLIRSupport LLVMSupport Threads::Threads)
target_link_libraries(lathe-support PRIVATE protobuf::libprotobuf ${ARCHIVE_LIBRARIES})
