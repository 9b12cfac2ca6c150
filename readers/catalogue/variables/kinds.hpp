#pragma once

#include "readers/catalogue/time/timeline.hpp"

// Files may use one name for different things: `z` on levels and `z` the orography, or `t` at 500 hPa and at 850 hPa.
// Each thing is a kind, and has a name with qualifiers: "z@pressure_level", "z@2d", "t@plev=500".

namespace gridstream {

/// After a name: all its files are one series, whatever their scalar coordinates say.
inline constexpr std::string_view kAnyKind = "@any";

/// A variable, and the files that hold it.
struct Listed {
  std::string name;
  std::vector<Occurrence> occurrences;

  [[nodiscard]] const Description& description() const { return *occurrences[0].stored.description; }
};

/// One entry for each kind of thing that goes by the variable's name. If there is only one, its name stays plain.
std::vector<Listed> split_into_kinds(Listed variable);

/// Whether nothing shows that the two are different things. One may hold fewer levels than the other.
bool are_one_kind(const Description& a, const Description& b);

/// Whether the variable has all that the qualifiers of `written` ask for.
bool fits_qualifiers(const Listed& variable, std::string_view written);

}  // namespace gridstream
