gridstream_component(USES loader/statistics writers/output LIBRARIES nlohmann_json::nlohmann_json)
