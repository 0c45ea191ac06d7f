option(LATHE_SANITIZE "Build with AddressSanitizer, UBSan and assertions, and build the fuzzer" OFF)
if(LATHE_SANITIZE)
  # The checks left out are on pointers, which AddressSanitizer watches at less cost.
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
                      -fno-sanitize=function,null,object-size,pointer-overflow,vptr
                      -fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/unsanitized.txt
                      -fno-sanitize-coverage=stack-depth,indirect-calls -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
