find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_STATIC NB_DOMAIN gridstream NB_SUPPRESS_WARNINGS dlpack.cpp module.cpp)
gridstream_program(_core)
target_link_libraries(_core PRIVATE gridstream_static)
target_compile_definitions(_core PRIVATE GRIDSTREAM_VERSION="${PROJECT_VERSION}")
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL) # Other modules bring CUDA runtimes of their own.

if(SKBUILD)
  install(TARGETS _core DESTINATION gridstream COMPONENT python)
  install(TARGETS gridstream_cli DESTINATION gridstream/bin COMPONENT python)
else()
  # With build/python on PYTHONPATH, the package works from the build tree.
  set(package ${PROJECT_BINARY_DIR}/python/gridstream)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package}/bin)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/gridstream ${package}/bin/gridstream SYMBOLIC)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/gridstream gridstream/*.py)
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/gridstream/${module} ${package}/${module} SYMBOLIC)
  endforeach()
endif()
