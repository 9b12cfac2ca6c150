gridstream_component(writers
  SOURCES cache/convert.cpp cache/families.cpp cache/plan.cpp cache/shard_writer.cpp cache/verify.cpp
          netcdf_writer.cpp schema.cpp stitch/mosaic.cpp stitch/sink.cpp stitch/writer.cpp synth.cpp workshop.cpp zarr_output.cpp
  USES loader
  LIBRARIES netCDF::netcdf HDF5::HDF5 PkgConfig::blosc nlohmann_json::nlohmann_json)
gridstream_hot_sources(synth.cpp)
