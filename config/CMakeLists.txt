gridstream_component(config
  SOURCES job_file.cpp toml_entry.cpp validate.cpp values.cpp
  USES core
  LIBRARIES tomlplusplus::tomlplusplus)
