# Compiler settings for everything in this project.
function(gridstream_settings target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
                        UNITY_BUILD ${GRIDSTREAM_UNITY} UNITY_BUILD_BATCH_SIZE 16)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE fmt::fmt)
  # Fusing a multiply with an add changes the last bit, and the CPU and the GPU must agree on it.
  set(flags -ffp-contract=off -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    list(APPEND flags -Wno-restrict) # GCC 12 reports it inside std::string.
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND flags -Wno-subobject-linkage) # It takes each source of a batch for a header.
  endif()
  if(GRIDSTREAM_WERROR)
    list(APPEND flags -Werror)
  endif()
  if(GRIDSTREAM_SANITIZE)
    list(APPEND flags -fsanitize=${GRIDSTREAM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PUBLIC -fsanitize=${GRIDSTREAM_SANITIZE})
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

# Sources that loop over cells. The sanitizer builds optimise only these, which is quickest to build and to test.
function(gridstream_hot_sources)
  set_property(SOURCE ${ARGN} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON) # Highway includes a file once for each target.
  if(GRIDSTREAM_SANITIZE)
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS -O1)
  endif()
endfunction()

# One folder of the library: the target gridstream_<name>. USES names the folders that it may call.
function(gridstream_component name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES;LIBRARIES" ${ARGN})
  add_library(gridstream_${name} OBJECT ${ARG_SOURCES})
  gridstream_settings(gridstream_${name})
  list(TRANSFORM ARG_USES PREPEND gridstream_)
  target_link_libraries(gridstream_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_LIBRARIES})
  file(GLOB includes include */include)
  target_include_directories(gridstream_${name} PUBLIC ${includes})
  set_property(GLOBAL APPEND PROPERTY GRIDSTREAM_INCLUDES ${includes})
  set_property(GLOBAL APPEND PROPERTY GRIDSTREAM_COMPONENTS gridstream_${name})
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
