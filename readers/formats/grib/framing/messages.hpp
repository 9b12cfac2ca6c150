#pragma once

#include <string>

#include "core/function_ref.hpp"
#include "readers/formats/grib/framing/byte_window.hpp"
#include "readers/formats/map_table.hpp"

// Where messages, and the maps in them, begin and end. What they mean is left to product.hpp and geometry.hpp.
// All of it throws DamagedBytes.

namespace gridstream::grib {

/// How a map's values are packed: a StoredMap::method.
enum class Method : std::uint8_t { simple, ccsds, png, complex, library };

/// The sections that describe one map of a message.
struct Sections {
  int edition = 0;
  int discipline = 0;
  std::string identification;  ///< Section 1. In edition 1 it defines the product too.
  std::string local;           ///< Section 2 of edition 2, if it is ECMWF's: only theirs bears on names.
  std::string grid;            ///< Empty if edition 1 gives only the number of a grid.
  std::string product;         ///< Section 4 of edition 2.
  std::string representation;  ///< Section 5 of edition 2.
  Index bitmap_bytes = 0;

  /// Its bytes are the whole message in edition 1, and sections 5 to 7 in edition 2.
  StoredMap map;

  [[nodiscard]] Index centre() const;
};

inline constexpr Index kEcmwf = 98;
inline constexpr Index kNcep = 7;

struct MessageStart {
  Index begin = 0;
  Index number = 1;
  /// A list of the file's messages says that it holds one map, so nothing after its values need be read.
  bool is_known_single = false;
};

using VisitMap = FunctionRef<void(const Sections&)>;

/// Visits each map of one message, and returns where the message ends.
Index read_message(ByteWindow& file, MessageStart start, VisitMap visit);

enum class Next {
  message,
  end,
  leftovers,  ///< The file ends in the tail of some other message, as when it was written over a longer one.
};

/// Moves `begin` to the next message, over any text or padding.
Next find_message(ByteWindow& file, Index& begin);

/// Throws unless the map's bitmap and values can hold a grid of so many cells.
void check_sizes(const Sections& sections, Index cells);

}  // namespace gridstream::grib
