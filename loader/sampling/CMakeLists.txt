gridstream_component(USES loader/engine)
