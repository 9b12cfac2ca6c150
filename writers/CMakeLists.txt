gridstream_component(writers
  SOURCES cache/convert.cpp cache/field_groups.cpp cache/plan.cpp cache/shard_writer.cpp cache/verify.cpp output/netcdf_writer.cpp output/schema.cpp output/staging_folder.cpp output/zarr_output.cpp stitch/band_output.cpp stitch/tile_file.cpp stitch/writer.cpp synth/synth.cpp
  USES loader
  LIBRARIES netCDF::netcdf HDF5::HDF5 PkgConfig::blosc nlohmann_json::nlohmann_json)
gridstream_hot_sources(synth/synth.cpp)
