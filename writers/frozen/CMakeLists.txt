gridstream_component(COLD USES loader writers/output)
