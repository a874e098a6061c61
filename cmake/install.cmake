# The shared library and its headers, for find_package(edgewise) and pkg-config.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_library(edgewise SHARED ${objects})
target_include_directories(edgewise PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(edgewise PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
set_target_properties(edgewise PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
install(TARGETS edgewise EXPORT edgewise INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/edgewise TYPE INCLUDE)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/edgewise)
install(EXPORT edgewise NAMESPACE edgewise:: FILE edgewise-config.cmake DESTINATION ${package})
write_basic_package_version_file(edgewise-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/edgewise-config-version.cmake DESTINATION ${package})

# Relative, so that it holds for `cmake --install --prefix` too.
file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/edgewise.pc.in edgewise.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/edgewise.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
