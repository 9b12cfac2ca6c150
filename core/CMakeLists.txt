gridstream_component(core
  SOURCES dates.cpp error.cpp file.cpp hash.cpp launch.cpp memory.cpp reporter.cpp text.cpp types.cpp
  LIBRARIES PkgConfig::xxhash Threads::Threads)
