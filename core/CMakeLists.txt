gridstream_component(LIBRARIES PkgConfig::xxhash Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(gridstream_core SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
