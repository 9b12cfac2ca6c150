gridstream_component(USES loader writers/output LIBRARIES nlohmann_json::nlohmann_json)
