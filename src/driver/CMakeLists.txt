lathe_library(driver lathe-quantize lathe-spmd lathe-tf lathe-hlo lathe-tflite lathe-ncnn
              MLIROptLib LLVMRemarks ${ARCHIVE_LIBRARIES} ${FARMHASH_LIBRARY})
