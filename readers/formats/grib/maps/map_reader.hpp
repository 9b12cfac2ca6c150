#pragma once

#include "readers/formats/chunks/array_reader.hpp"

namespace gridstream::grib {

/// What reading an array's maps takes. It is coarse, so that the files of a series agree in it and share a Layout.
struct MapPlan {
  bool by_rows = false;  ///< All are in simple packing and in order, so any cells can be read by themselves.
  bool is_under_gzip = false;
  bool reorders = false;
  bool uses_library = false;
  Index rows = 0;
  Index columns = 0;
  Index stored_bytes = 0;  ///< Room for any map's bytes with its bitmap; or, by rows, for one read.
  Index cell_picoseconds = 0;
  std::string grid_section;  ///< For the library, in edition 2.

  [[nodiscard]] ChunkScheme::OwnDecoding needs() const;
};

/// `plan` must outlive it.
std::unique_ptr<ArrayReader> open_maps(const ReadContext& context, const MapPlan& plan);

}  // namespace gridstream::grib
