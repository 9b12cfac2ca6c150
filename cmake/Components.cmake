# Compiler settings for everything in this project.
function(gridstream_settings target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
                        UNITY_BUILD "${GRIDSTREAM_UNITY}" UNITY_BUILD_BATCH_SIZE ${GRIDSTREAM_UNITY_BATCH})
  target_link_libraries(${target} PRIVATE fmt::fmt)
  # Fusing a multiply with an add changes the last bit, and the CPU and the GPU must agree on it.
  set(flags -ffp-contract=off -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    list(APPEND flags -Wno-restrict) # GCC 12 reports it inside std::string.
    if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12.3)
      list(APPEND flags -Wno-array-bounds) # Its later releases report this where a vector is given one element.
    endif()
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND flags -Wno-subobject-linkage) # It takes each source of a batch for a header.
  endif()
  if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    list(APPEND flags -Wthread-safety) # It checks the marks of core/threads/mutex.hpp.
  endif()
  if(GRIDSTREAM_WERROR)
    list(APPEND flags -Werror)
  endif()
  if(GRIDSTREAM_SANITIZE)
    list(APPEND flags -fsanitize=${GRIDSTREAM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PUBLIC -fsanitize=${GRIDSTREAM_SANITIZE})
  endif()
  if(GRIDSTREAM_SANITIZE MATCHES "address|thread")
    string(TOUPPER ${CMAKE_MATCH_0} sanitizer)
    list(APPEND flags -D__SANITIZE_${sanitizer}__=1) # GCC defines it by itself, and clang 14 does not.
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

# Sources that loop over cells. Debug builds optimise only these, which is quickest to build and to test.
function(gridstream_hot_sources)
  set_property(SOURCE ${ARGN} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON) # Highway includes a file once for each target.
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Debug>:-O1>)
endfunction()

# This folder of the library, as a target: loader/stream is gridstream_loader_stream. It has all sources under the
# folder but those of folders that are targets themselves, or else the given SOURCES. USES names the folders that it
# may include from, and with them come those that they use.
#
# COLD says that the folder's code runs at opening, or once for a chunk, and not for each sample or cell. It is
# optimised less, which takes a third off its time to compile. The sources in BUT_HOT are optimised in full.
#
# Sources include by the path from the project's root, but the root is not on their include path. Each folder gets a
# root of its own in the build tree, which holds a link to that folder alone. So a wrong include fails the build.
function(gridstream_component)
  cmake_parse_arguments(ARG "COLD" "" "SOURCES;USES;LIBRARIES;BUT_HOT" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE / _ target gridstream_${folder})
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
    get_directory_property(inner_targets SUBDIRECTORIES)
    foreach(inner IN LISTS inner_targets)
      cmake_path(GET inner FILENAME name)
      list(FILTER ARG_SOURCES EXCLUDE REGEX "^${name}/")
    endforeach()
  endif()
  add_library(${target} OBJECT ${ARG_SOURCES})
  gridstream_settings(${target})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(ARG_COLD)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
    set_property(SOURCE ${ARG_BUT_HOT} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
  endif()

  set(root ${PROJECT_BINARY_DIR}/roots/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${root})

  list(TRANSFORM ARG_USES REPLACE / _)
  list(TRANSFORM ARG_USES PREPEND gridstream_)
  target_link_libraries(${target} PUBLIC ${ARG_USES} PRIVATE ${ARG_LIBRARIES})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(${target} PUBLIC include)
    set_property(GLOBAL APPEND PROPERTY GRIDSTREAM_INCLUDES ${CMAKE_CURRENT_SOURCE_DIR}/include)
  endif()
  set_property(GLOBAL APPEND PROPERTY GRIDSTREAM_COMPONENTS ${target})
endfunction()

# Compiler settings for a program or a test of ours, which may include from every folder.
function(gridstream_program target)
  gridstream_settings(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
endfunction()

# The whole library: every component, and the given targets as its CUDA runtime.
function(gridstream_assemble target kind)
  get_property(components GLOBAL PROPERTY GRIDSTREAM_COMPONENTS)
  get_property(includes GLOBAL PROPERTY GRIDSTREAM_INCLUDES)
  add_library(${target} ${kind})
  gridstream_settings(${target})
  target_link_libraries(${target} PRIVATE ${components} ${ARGN})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${includes}>"
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${target} PUBLIC cxx_std_20)
endfunction()
