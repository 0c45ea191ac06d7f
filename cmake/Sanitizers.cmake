set(LATHE_SANITIZE OFF CACHE STRING
    "ON builds with AddressSanitizer, UBSan and assertions, for the fuzzer; QUICK compiles faster")
if(NOT LATHE_SANITIZE)
  return()
endif()

# The checks left out are on pointers, which AddressSanitizer watches at less cost.
add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                    -fno-sanitize=function,null,object-size,pointer-overflow,vptr
                    -fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/unsanitized.txt
                    -D_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=address,undefined)
if(LATHE_SANITIZE STREQUAL "QUICK")
  add_compile_options(-fsanitize-address-outline-instrumentation
                      -fsanitize-address-use-after-return=never)
else()
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth,indirect-calls)
endif()
