file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
set(libraries HDF5::HDF5 nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::isal)
if(GRIDSTREAM_HAS_GRIB)
  list(REMOVE_ITEM sources grib/without_eccodes.cpp)
  list(APPEND libraries ecCodes::ecCodes PNG::PNG ${CMAKE_DL_LIBS})
else()
  # Enough to tell that a file is GRIB, and to say what is missing.
  list(FILTER sources EXCLUDE REGEX "^grib/")
  list(APPEND sources grib/framing/gzip.cpp grib/framing/signature.cpp grib/without_eccodes.cpp)
endif()
gridstream_component(COLD BUT_HOT grib/packing/complex_packing.cpp grib/packing/png_packing.cpp grib/packing/unpack.cpp
                     SOURCES ${sources} USES config storage readers/codecs readers/geometry LIBRARIES ${libraries})
