# The formats and their tests, compiled against the HDF5 and netCDF under GRIDSTREAM_OTHER_HDF5. The rest of the library
# does not depend on HDF5's version, so it comes from the static library as it is, and is not compiled again.
set(GRIDSTREAM_OTHER_HDF5 "" CACHE PATH "A prefix with another HDF5 and netCDF, for gridstream_other_hdf5_tests")
if(NOT GRIDSTREAM_OTHER_HDF5)
  return()
endif()

get_target_property(formats gridstream_readers_formats SOURCES)
list(TRANSFORM formats PREPEND ${PROJECT_SOURCE_DIR}/readers/formats/)
file(GLOB sources CONFIGURE_DEPENDS readers/hdf5*.cpp readers/storage_test.cpp storage/*.cpp)
add_executable(gridstream_other_hdf5_tests EXCLUDE_FROM_ALL ${formats} ${sources})
target_include_directories(gridstream_other_hdf5_tests SYSTEM BEFORE PRIVATE ${GRIDSTREAM_OTHER_HDF5}/include)
# These come first, so the system's own two, which the static library names, are not needed and are left out.
target_link_options(gridstream_other_hdf5_tests PRIVATE LINKER:--as-needed,--allow-shlib-undefined)
target_link_libraries(gridstream_other_hdf5_tests PRIVATE
                      "-Wl,${GRIDSTREAM_OTHER_HDF5}/lib/libnetcdf.so,${GRIDSTREAM_OTHER_HDF5}/lib/libhdf5.so")
gridstream_test_settings(gridstream_other_hdf5_tests)
target_link_libraries(gridstream_other_hdf5_tests PRIVATE gridstream_test_support GTest::gtest_main gridstream_static
                      PkgConfig::zstd PkgConfig::blosc)
target_compile_options(gridstream_other_hdf5_tests PRIVATE -O0)
set_target_properties(gridstream_other_hdf5_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 20)
