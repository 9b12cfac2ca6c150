# The index cache holds what these files concluded about a data file, so an edit to any of them must outdate it.
set(rules
  cf/describe.cpp cf/grids.cpp cf/packing_rules.cpp cf/radar.cpp cf/roles.cpp cf/time_axes.cpp cf/time_units.cpp
  classic/container.cpp classic/header.cpp container.cpp file_index.cpp hdf5/container.cpp hdf5/storage.cpp
  hdf5/values.cpp layout.cpp ../core/dates.cpp)
set(rules_digest "")
foreach(file IN LISTS rules)
  file(MD5 ${CMAKE_CURRENT_SOURCE_DIR}/${file} digest)
  string(MD5 rules_digest "${rules_digest}${digest}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${rules})
set_property(SOURCE file_index.cpp PROPERTY COMPILE_DEFINITIONS GRIDSTREAM_RULES_DIGEST="${rules_digest}")
list(FILTER rules EXCLUDE REGEX "^[.][.]/")

gridstream_component(readers
  SOURCES ${rules}
          bytes.cpp catalogue.cpp cf/units.cpp channels.cpp chunk_reader.cpp codecs.cpp grid.cpp hdf5/chunks.cpp
          hdf5/library.cpp name_time.cpp paths.cpp record_pack.cpp series_builder.cpp sniff.cpp timeline.cpp
          zarr/cache_marks.cpp zarr/chunks.cpp zarr/container.cpp zarr/metadata.cpp zarr/shard.cpp zarr/store.cpp
  USES core config
  LIBRARIES HDF5::HDF5 hwy::hwy cereal::cereal PkgConfig::deflate PkgConfig::zstd PkgConfig::blosc PkgConfig::isal
            nlohmann_json::nlohmann_json)
gridstream_hot_sources(bytes.cpp)
