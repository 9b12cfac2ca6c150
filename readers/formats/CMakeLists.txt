gridstream_component(USES config storage readers/codecs LIBRARIES HDF5::HDF5 nlohmann_json::nlohmann_json)
