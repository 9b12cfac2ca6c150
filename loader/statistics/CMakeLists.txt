gridstream_component(USES loader/sampling LIBRARIES nlohmann_json::nlohmann_json)
