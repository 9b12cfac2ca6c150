gridstream_component(USES core LIBRARIES tomlplusplus::tomlplusplus)
