# Only the folders that parse, and those that they use, so that the fuzzers build in about a minute.
add_library(gridstream_parsers STATIC)
gridstream_settings(gridstream_parsers)
target_link_libraries(gridstream_parsers PUBLIC gridstream_core gridstream_config gridstream_storage
                      gridstream_readers_codecs gridstream_readers_geometry gridstream_readers_formats
                      gridstream_readers_cf)

add_custom_target(fuzzers)
set(parsers classic_header time_units chunk zarr_metadata shard_index chunk_tree expression)
if(GRIDSTREAM_HAS_GRIB)
  list(APPEND parsers grib)
endif()
foreach(parser IN LISTS parsers)
  add_executable(fuzz_${parser} ${parser}.cpp)
  gridstream_program(fuzz_${parser})
  target_link_libraries(fuzz_${parser} PRIVATE gridstream_parsers nlohmann_json::nlohmann_json)
  target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${parser})
endforeach()
