find_package(cxxopts 3 REQUIRED)
find_package(PNG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(gridstream_cli ${sources})
gridstream_program(gridstream_cli)
target_include_directories(gridstream_cli SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/third_party/stb)
target_compile_options(gridstream_cli PRIVATE $<$<CONFIG:Release>:-O1>) # No hot loop is here, and JSON is slow to build.
target_link_libraries(gridstream_cli PRIVATE gridstream_static cxxopts::cxxopts nlohmann_json::nlohmann_json PNG::PNG)
target_compile_definitions(gridstream_cli PRIVATE GRIDSTREAM_VERSION="${PROJECT_VERSION}" CXXOPTS_NO_REGEX)
set_target_properties(gridstream_cli PROPERTIES OUTPUT_NAME gridstream RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
