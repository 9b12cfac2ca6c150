# Only the parsers and what they call, so that the fuzzers build in a minute.
set(sources
  core/dates.cpp core/error.cpp core/text.cpp core/types.cpp readers/codecs/bytes.cpp readers/cf/packing_rules.cpp
  readers/cf/clues.cpp readers/cf/spellings.cpp readers/cf/units.cpp readers/cf/time/time_units.cpp readers/formats/classic/header.cpp readers/codecs/codecs.cpp readers/formats/container.cpp readers/formats/layout.cpp)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
add_library(gridstream_parsers OBJECT ${sources})
gridstream_program(gridstream_parsers)
target_include_directories(gridstream_parsers PUBLIC ${PROJECT_SOURCE_DIR}/core/include ${PROJECT_SOURCE_DIR}/config/include)
target_link_libraries(gridstream_parsers PRIVATE hwy::hwy PkgConfig::deflate PkgConfig::zstd PkgConfig::blosc
                      PkgConfig::isal)

add_custom_target(fuzzers)
foreach(parser classic_header time_units chunk)
  add_executable(fuzz_${parser} ${parser}.cpp)
  gridstream_program(fuzz_${parser})
  target_link_libraries(fuzz_${parser} PRIVATE gridstream_parsers)
  target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${parser})
endforeach()
