include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gridstream)
get_property(includes GLOBAL PROPERTY GRIDSTREAM_INCLUDES)
list(TRANSFORM includes APPEND /)

install(TARGETS gridstream EXPORT gridstream)
install(TARGETS gridstream_cli)
install(DIRECTORY ${includes} TYPE INCLUDE)
# The library is shared and its headers need nothing else, so the package has no dependencies to find.
install(EXPORT gridstream NAMESPACE gridstream:: DESTINATION ${package_folder} FILE gridstreamConfig.cmake)
write_basic_package_version_file(gridstreamConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/gridstreamConfigVersion.cmake DESTINATION ${package_folder})
