find_package(cxxopts 3 REQUIRED)
find_package(PNG REQUIRED)

add_executable(gridstream_cli
  advice.cpp arguments.cpp bench.cpp check.cpp contact_sheet.cpp convert.cpp inspect.cpp job_flags.cpp main.cpp npy.cpp read.cpp sample.cpp
  starter_job.cpp stats.cpp synth.cpp)
gridstream_settings(gridstream_cli)
target_compile_options(gridstream_cli PRIVATE $<$<CONFIG:Release>:-O1>) # No hot loop is here, and JSON is slow to build.
target_link_libraries(gridstream_cli PRIVATE gridstream_static cxxopts::cxxopts nlohmann_json::nlohmann_json PNG::PNG)
target_compile_definitions(gridstream_cli PRIVATE GRIDSTREAM_VERSION="${PROJECT_VERSION}" CXXOPTS_NO_REGEX)
set_target_properties(gridstream_cli PROPERTIES OUTPUT_NAME gridstream RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
