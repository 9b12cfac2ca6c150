gridstream_component(LIBRARIES PkgConfig::xxhash Threads::Threads)
