gridstream_component(USES readers/formats LIBRARIES nlohmann_json::nlohmann_json)
