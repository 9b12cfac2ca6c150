gridstream_component(COLD USES loader/stream LIBRARIES nlohmann_json::nlohmann_json)
