gridstream_component(USES writers/output)
gridstream_hot_sources(synth.cpp)
