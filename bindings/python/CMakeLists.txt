find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# Where pip builds for Python 3.12 or later, the module keeps to the stable ABI, and so serves later versions too.
nanobind_add_module(_core NB_STATIC STABLE_ABI NB_DOMAIN gridstream NB_SUPPRESS_WARNINGS
                    convert.cpp dlpack.cpp gil.cpp job.cpp kept.cpp module.cpp sources.cpp values.cpp)
gridstream_program(_core)
target_include_directories(_core SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/third_party)
target_link_libraries(_core PRIVATE gridstream_static)
target_compile_definitions(_core PRIVATE GRIDSTREAM_VERSION="${PROJECT_VERSION}")
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL) # Other modules bring CUDA runtimes of their own.

# Makes FOLDER/gridstream the package, with `module` as its compiled part.
function(gridstream_python_package module folder)
  set(package ${folder}/gridstream)
  set(sources ${PROJECT_SOURCE_DIR}/bindings/python/gridstream)
  set_target_properties(${module} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package}/bin)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/gridstream ${package}/bin/gridstream SYMBOLIC)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${sources} ${sources}/*.py)
  foreach(file IN LISTS files)
    get_filename_component(part ${package}/${file} DIRECTORY)
    file(MAKE_DIRECTORY ${part})
    file(CREATE_LINK ${sources}/${file} ${package}/${file} SYMBOLIC)
  endforeach()
endfunction()

if(SKBUILD)
  install(TARGETS _core DESTINATION gridstream COMPONENT python)
  install(TARGETS gridstream_cli DESTINATION gridstream/bin COMPONENT python)
else()
  # With build/python on PYTHONPATH, the package works from the build tree.
  gridstream_python_package(_core ${PROJECT_BINARY_DIR}/python)
endif()
