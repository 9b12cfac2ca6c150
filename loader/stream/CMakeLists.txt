gridstream_component(USES loader/statistics LIBRARIES nlohmann_json::nlohmann_json)
