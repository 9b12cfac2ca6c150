gridstream_component(LIBRARIES PkgConfig::xxhash Threads::Threads ${CMAKE_DL_LIBS})
