# `cmake --install`: the program, and the library as the CMake package Tensorlathe.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The library holds its own MLIR, and shows only the functions of include/lathe/Lathe.h.
add_library(tensorlathe SHARED $<TARGET_OBJECTS:lathe-driver>)
target_link_libraries(tensorlathe PRIVATE ${SHARED_STAND_INS} lathe-driver)
lathe_export_only(tensorlathe ${CMAKE_CURRENT_LIST_DIR}/exports.map "__Z*5lathe*")
target_compile_features(tensorlathe INTERFACE cxx_std_20)
# The options and the report are plain structs, so each minor release may change their layout.
set_target_properties(tensorlathe PROPERTIES EXPORT_NAME lathe VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tensorlathe)
install(TARGETS lathe)
install(TARGETS tensorlathe EXPORT TensorlatheConfig INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT TensorlatheConfig NAMESPACE Tensorlathe:: DESTINATION ${package})
install(DIRECTORY include/ TYPE INCLUDE)

write_basic_package_version_file(TensorlatheConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TensorlatheConfigVersion.cmake DESTINATION ${package})
