#pragma once

#include "readers/formats/grib/metadata/geometry.hpp"
#include "readers/formats/layout.hpp"
#include "readers/formats/map_table.hpp"

namespace gridstream::grib {

inline constexpr std::string_view kFormatName = "grib";

/// Sets the types, the filters and the scheme of an array whose chunks are these maps.
void set_map_coding(Layout& layout, const MapTable& table, const Geometry& grid, bool is_under_gzip);

/// For the latitude, or else the longitude, of each cell, as doubles that are worked out when they are read. A chunk
/// must be a run of cells.
std::shared_ptr<const ChunkScheme> position_scheme(const Geometry& grid, bool is_latitude);

std::shared_ptr<const ChunkScheme> load_map_scheme(const SavedScheme& saved);
std::shared_ptr<const ChunkScheme> load_position_scheme(const SavedScheme& saved);

/// The first of SavedScheme::numbers.
enum SchemeKind : std::uint8_t { kMapScheme, kPositionScheme };

}  // namespace gridstream::grib
