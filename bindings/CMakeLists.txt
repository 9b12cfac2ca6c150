gridstream_component(bindings SOURCES c/gridstream.cpp USES loader writers)
target_compile_definitions(gridstream_bindings PRIVATE GRIDSTREAM_VERSION="${PROJECT_VERSION}")
