#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/packing.hpp"
#include "gridstream/calendar.hpp"
#include "readers/cf/grid.hpp"
#include "readers/formats/layout.hpp"

// What one file holds, with the conventions applied. The index cache stores exactly this.

namespace gridstream {

/// A dimension whose positions become channels: levels, members, bands.
struct ChannelAxis {
  std::string name;
  int axis = 0;
  std::vector<double> values;  ///< 0, 1, 2... where the file gives none.
  bool has_coordinates = false;
};

/// The steps of a variable in one file.
struct TimeAxis {
  enum class Kind : std::uint8_t {
    none,     ///< No steps: the variable is static, or its time is not in the file.
    steps,    ///< A dimension without values.
    numbers,  ///< Values that are not dates, such as "Month"; `times` holds them in millionths.
    dates,
  };

  Kind kind = Kind::none;
  Calendar calendar = Calendar::standard;
  std::vector<Time> times;  ///< kNoTime for a step whose time was never written.
  std::string units;        ///< For `numbers`.
  std::string note;         ///< Why there are no dates.
};

/// The part of a variable that the files of a series usually have in common, and then share.
struct Description {
  std::string name, units, long_name;
  Layout layout;
  std::shared_ptr<const Grid> grid;
  std::vector<ChannelAxis> channel_axes;
  bool auxiliary = false;    ///< Coordinates or bounds of other variables: read only if asked for by name.
  bool by_position = false;  ///< Nothing but their place says which dimensions are y and x.
  std::string problem;       ///< Why it cannot be read, with the way out. There is no grid then.
};

struct StoredVariable {
  std::shared_ptr<const Description> description;
  std::shared_ptr<const TimeAxis> time;
  Packing packing;
  Index offset = -1;
};

struct FileInfo {
  std::string format;
  Index fingerprint = 0;  ///< See SourceFile.
  std::vector<StoredVariable> variables;
  bool is_self_contained = true;  ///< See Container. Only such files are cached.
};

}  // namespace gridstream
