gridstream_component(writers
  SOURCES netcdf_writer.cpp synth.cpp
  USES loader
  LIBRARIES netCDF::netcdf HDF5::HDF5)
gridstream_hot_sources(synth.cpp)
