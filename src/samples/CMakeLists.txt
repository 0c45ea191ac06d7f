lathe_library(samples lathe-run)
target_link_libraries(lathe-samples PRIVATE PNG::PNG JPEG::JPEG)
