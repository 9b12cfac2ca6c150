cmake_minimum_required(VERSION 3.22)
project(gridstream VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Streams patches of gridded geoscience files to training loops")

set(GRIDSTREAM_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO (where nvcc is found)")
set(GRIDSTREAM_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")
option(GRIDSTREAM_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(GRIDSTREAM_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
option(GRIDSTREAM_UNITY "Compile sources in batches: quicker from scratch, slower after one edit" ON)
option(GRIDSTREAM_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)

add_subdirectory(core)
add_subdirectory(config)
add_subdirectory(readers)
add_subdirectory(gpu)
add_subdirectory(loader)
add_subdirectory(writers)

gridstream_assemble(gridstream ${GRIDSTREAM_DEVICE_RUNTIME})
add_library(gridstream::gridstream ALIAS gridstream)

add_subdirectory(tools)

if(GRIDSTREAM_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
if(GRIDSTREAM_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
