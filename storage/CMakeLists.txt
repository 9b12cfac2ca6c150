gridstream_component(USES core)
