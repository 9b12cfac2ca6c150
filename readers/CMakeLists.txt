# The index cache holds what these files concluded about a data file, so an edit to any of them must outdate it.
set(rules
  cf/describe.cpp cf/grids.cpp cf/packing_rules.cpp cf/radar.cpp cf/roles.cpp cf/time_axes.cpp cf/time_units.cpp
  formats/classic/container.cpp formats/classic/header.cpp formats/container.cpp catalogue/file_index.cpp formats/hdf5/container.cpp formats/hdf5/storage.cpp
  formats/hdf5/values.cpp formats/layout.cpp ../core/dates.cpp)
set(rules_digest "")
foreach(file IN LISTS rules)
  file(MD5 ${CMAKE_CURRENT_SOURCE_DIR}/${file} digest)
  string(MD5 rules_digest "${rules_digest}${digest}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${rules})
set_property(SOURCE catalogue/file_index.cpp PROPERTY COMPILE_DEFINITIONS GRIDSTREAM_RULES_DIGEST="${rules_digest}")
list(FILTER rules EXCLUDE REGEX "^[.][.]/")

gridstream_component(readers
  SOURCES ${rules}
          codecs/bytes.cpp catalogue/catalogue.cpp cf/units.cpp catalogue/channels.cpp formats/chunk_reader.cpp codecs/codecs.cpp cf/grid.cpp formats/hdf5/chunks.cpp
          formats/hdf5/library.cpp catalogue/name_time.cpp catalogue/paths.cpp catalogue/record_pack.cpp catalogue/series_builder.cpp formats/sniff.cpp catalogue/timeline.cpp
          formats/zarr/cache_marks.cpp formats/zarr/chunks.cpp formats/zarr/container.cpp formats/zarr/metadata.cpp formats/zarr/shard.cpp formats/zarr/store.cpp
  USES core config
  LIBRARIES HDF5::HDF5 hwy::hwy cereal::cereal PkgConfig::deflate PkgConfig::zstd PkgConfig::blosc PkgConfig::isal
            nlohmann_json::nlohmann_json)
gridstream_hot_sources(codecs/bytes.cpp)
