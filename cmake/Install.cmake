# `cmake --install`: the program, and the driver's library as the CMake package Tensorlathe.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/tensorlathe)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tensorlathe)
get_property(libraries GLOBAL PROPERTY LATHE_LIBRARIES)

install(TARGETS lathe)
install(TARGETS ${libraries} EXPORT Targets INCLUDES DESTINATION ${headers})
install(EXPORT Targets NAMESPACE Tensorlathe:: DESTINATION ${package})
install(DIRECTORY include/ src/ DESTINATION ${headers} FILES_MATCHING PATTERN *.h)

write_basic_package_version_file(TensorlatheConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/TensorlatheConfig.cmake cmake/Dependencies.cmake
              ${PROJECT_BINARY_DIR}/TensorlatheConfigVersion.cmake
        DESTINATION ${package})
