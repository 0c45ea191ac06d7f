# The target lathe-mlir: the archives of MLIR and LLVM that are used. Their own CMake packages ask
# for the shared libLLVM and for all of LLVM's programs, which a cross build does not have.
# MLIR_PREFIX is the folder that they are installed in.
file(REAL_PATH ${CMAKE_CXX_COMPILER} compiler)
cmake_path(GET compiler PARENT_PATH tools)
find_path(MLIR_INCLUDE_DIR mlir/IR/Operation.h HINTS ${tools}/../include /usr/lib/llvm-22/include)
set(major "")
if(MLIR_INCLUDE_DIR)
  file(STRINGS ${MLIR_INCLUDE_DIR}/llvm/Config/llvm-config.h major REGEX "LLVM_VERSION_MAJOR")
endif()
if(NOT major MATCHES " 22$")
  message(FATAL_ERROR "Tensorlathe needs MLIR 22. ${LATHE_HOW_TO_INSTALL}")
endif()
find_program(MLIR_TBLGEN mlir-tblgen HINTS ${tools} /usr/lib/llvm-22/bin REQUIRED)

set(archives
    Analysis AsmParser BytecodeOpInterface BytecodeReader BytecodeWriter CallInterfaces
    ControlFlowInterfaces DataLayoutInterfaces Debug DestinationStyleOpInterface Dialect FuncDialect
    FunctionInterfaces IR IRDL InferIntRangeInterface InferStridedMetadataInterface
    InferTypeOpInterface LoopLikeInterface MemOpInterfaces MemorySlotInterfaces Observers OptLib
    PDLDialect PDLInterpDialect PDLToPDLInterp Parser Pass PluginsLib Presburger QuantDialect
    RemarkStreamer Rewrite RewritePDL RuntimeVerifiableOpInterface SideEffectInterfaces
    SubsetOpInterface Support TransformUtils Transforms UBDialect ValueBoundsOpInterface
    ViewLikeInterface)
list(TRANSFORM archives PREPEND MLIR)
list(APPEND archives LLVMRemarks LLVMBitstreamReader LLVMSupport LLVMDemangle)
cmake_path(GET MLIR_INCLUDE_DIR PARENT_PATH MLIR_PREFIX)
list(TRANSFORM archives PREPEND ${MLIR_PREFIX}/lib/${CMAKE_STATIC_LIBRARY_PREFIX})
list(TRANSFORM archives APPEND ${CMAKE_STATIC_LIBRARY_SUFFIX})

# lld takes archives in any order.
add_link_options($<$<NOT:$<PLATFORM_ID:Darwin>>:-fuse-ld=lld>)
add_library(lathe-mlir INTERFACE)
target_link_libraries(lathe-mlir INTERFACE ${archives} $<$<PLATFORM_ID:Windows>:ntdll ws2_32>)
