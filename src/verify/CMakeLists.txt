lathe_library(verify lathe-format)
target_link_libraries(lathe-verify PRIVATE lathe-driver)
