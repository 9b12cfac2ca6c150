#include "readers/catalogue/variables/kinds.hpp"

#include <map>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/catalogue/variables/channels.hpp"

namespace gridstream {
namespace {

using Axes = std::vector<const ChannelAxis*>;

constexpr std::string_view kWithoutChannels = "2d";
constexpr std::size_t kMostKinds = 1024;

/// What says which thing a variable is.
struct Traits {
  Axes dimensions;  ///< Those with several positions.
  Axes points;      ///< Scalar coordinates, and dimensions with one position.
  Axes lone_dimensions;
};

Traits traits_of(const Description& description) {
  Traits traits;
  for (const ChannelAxis& axis : description.channel_axes) {
    if (axis.size() > 1) {
      traits.dimensions.push_back(&axis);
      continue;
    }
    traits.lone_dimensions.push_back(&axis);
    if ((axis.has_coordinates || !axis.labels.empty()) && !axis.tells_time) traits.points.push_back(&axis);
  }
  for (const ChannelAxis& scalar : description.scalars) traits.points.push_back(&scalar);
  return traits;
}

/// The axis of that name; else one that measures the same, unless `own` has its name too.
const ChannelAxis* counterpart_of(const ChannelAxis& axis, const Axes& own, const Axes& others) {
  const auto named = [](const Axes& axes, const std::string& name) -> const ChannelAxis* {
    const auto found = std::find_if(axes.begin(), axes.end(), [&](const ChannelAxis* a) { return a->name == name; });
    return found != axes.end() ? *found : nullptr;
  };
  if (const ChannelAxis* same = named(others, axis.name)) return same;
  for (const ChannelAxis* other : others) {
    const bool measures_the_same = (axis.is_vertical && other->is_vertical) ||
                                   (!axis.standard_name.empty() && axis.standard_name == other->standard_name);
    if (measures_the_same && named(own, other->name) == nullptr) return other;
  }
  return nullptr;
}

/// Whether `other` could hold some of the channels along each dimension of `traits`, under whatever name.
bool has_dimensions_of(const Traits& traits, const Traits& other) {
  return std::all_of(traits.dimensions.begin(), traits.dimensions.end(), [&](const ChannelAxis* axis) {
    const auto may_be_it = [&](const ChannelAxis* candidate) {
      return candidate->name == axis->name || have_a_position_in_common(*axis, *candidate);
    };
    const auto may_be_one_of_it = [&](const ChannelAxis* lone) {
      return lone->name == axis->name || (lone->is_vertical && axis->is_vertical && may_be_it(lone));
    };
    return std::any_of(other.dimensions.begin(), other.dimensions.end(), may_be_it) ||
           std::any_of(other.lone_dimensions.begin(), other.lone_dimensions.end(), may_be_one_of_it);
  });
}

bool differ_in_dimensions(const Traits& a, const Traits& b) {
  return !has_dimensions_of(a, b) || !has_dimensions_of(b, a);
}

/// The points of `traits` that `other` has with another value.
Axes differing_points(const Traits& traits, const Traits& other) {
  Axes differing;
  for (const ChannelAxis* point : traits.points) {
    const ChannelAxis* counterpart = counterpart_of(*point, traits.points, other.points);
    if (counterpart != nullptr && !have_a_position_in_common(*point, *counterpart)) differing.push_back(point);
  }
  return differing;
}

struct KindInMaking {
  Traits traits;  ///< Of its first file, with the points that later ones add.

  [[nodiscard]] bool admits(const Traits& other) const {
    return !differ_in_dimensions(traits, other) && differing_points(traits, other).empty();
  }

  void learn_from(const Traits& other) {
    for (const ChannelAxis* point : other.points) {
      if (counterpart_of(*point, other.points, traits.points) == nullptr) traits.points.push_back(point);
    }
  }
};

/// What tells one kind from all the others.
std::string qualifiers_of(const KindInMaking& kind, const std::vector<KindInMaking>& all) {
  std::vector<std::string> qualifiers;
  const auto add = [&](std::string qualifier) {
    if (std::find(qualifiers.begin(), qualifiers.end(), qualifier) == qualifiers.end())
      qualifiers.push_back(std::move(qualifier));
  };
  for (const KindInMaking& other : all) {
    if (&other == &kind) continue;
    const Axes points = differing_points(kind.traits, other.traits);
    if (!differ_in_dimensions(kind.traits, other.traits) && !points.empty()) {
      const ChannelAxis& point = *points[0];
      // Equal numbers differ in their units.
      const ChannelAxis* counterpart = counterpart_of(point, kind.traits.points, other.traits.points);
      const bool needs_units = counterpart != nullptr && label_of(*counterpart, 0) == label_of(point, 0);
      add(fmt::format("{}={}{}", point.name, label_of(point, 0), needs_units ? point.units : ""));
    } else if (kind.traits.dimensions.empty()) {
      add(std::string{kWithoutChannels});
    } else {
      for (const ChannelAxis* dimension : kind.traits.dimensions) add(dimension->name);
    }
  }
  return "@" + join(qualifiers, "@");
}

bool fits_qualifier(const Traits& traits, const std::string& qualifier) {
  if (qualifier == kWithoutChannels) return traits.dimensions.empty();
  const auto is_named = [&](const ChannelAxis* axis) { return axis->name == qualifier; };
  const auto has_value = [&](const ChannelAxis* point) {
    const auto goes_by = [&](const std::string& name) {
      const std::string text = name + "=" + label_of(*point, 0);
      return qualifier == text || qualifier == text + point->units;
    };
    // A cache numbers the scalar coordinates that share a name: "height", "height_2".
    const std::size_t mark = point->name.rfind('_');
    const bool is_numbered = mark != std::string::npos && parse_integer(point->name.substr(mark + 1));
    return goes_by(point->name) || (is_numbered && goes_by(point->name.substr(0, mark)));
  };
  return std::any_of(traits.dimensions.begin(), traits.dimensions.end(), is_named) ||
         std::any_of(traits.lone_dimensions.begin(), traits.lone_dimensions.end(), is_named) ||
         std::any_of(traits.points.begin(), traits.points.end(), has_value);
}

/// The kind of each description, by its place in `kinds`.
std::map<const Description*, std::size_t> find_kinds(const Listed& variable, std::vector<KindInMaking>& kinds) {
  std::map<const Description*, std::size_t> places;
  for (const Occurrence& occurrence : variable.occurrences) {
    const Description& description = *occurrence.stored.description;
    // A file that cannot be read goes with the first kind, and is refused if that is chosen.
    if (!places.emplace(&description, 0).second || !description.problem.empty()) continue;
    const Traits traits = traits_of(description);
    auto kind =
        std::find_if(kinds.begin(), kinds.end(), [&](const KindInMaking& known) { return known.admits(traits); });
    if (kind == kinds.end()) kind = kinds.insert(kind, {traits});
    kind->learn_from(traits);
    places[&description] = kind - kinds.begin();
    if (kinds.size() > kMostKinds) {
      fail(ErrorCode::unsupported,
           "{}: '{}' means over {} different things in these files, such as '{}{}'; name fewer files",
           occurrence.file->shown, variable.name, kMostKinds, variable.name, qualifiers_of(kinds[0], {kinds[1]}));
    }
  }
  return places;
}

}  // namespace

std::vector<Listed> split_into_kinds(Listed variable) {
  std::vector<KindInMaking> kinds;
  const auto places = find_kinds(variable, kinds);
  std::vector<Listed> listed;
  if (kinds.size() <= 1) {
    listed.push_back(std::move(variable));
    return listed;
  }
  listed.reserve(kinds.size());
  for (const KindInMaking& kind : kinds) listed.push_back({variable.name + qualifiers_of(kind, kinds)});
  for (Occurrence& occurrence : variable.occurrences)
    listed[places.at(occurrence.stored.description.get())].occurrences.push_back(std::move(occurrence));
  return listed;
}

bool are_one_kind(const Description& a, const Description& b) {
  return KindInMaking{traits_of(a)}.admits(traits_of(b));
}

bool fits_qualifiers(const Listed& variable, std::string_view written) {
  const auto qualifiers = split(written.substr(std::min(written.find('@'), written.size())), "@");
  std::set<const Description*> seen;
  return std::any_of(variable.occurrences.begin(), variable.occurrences.end(), [&](const Occurrence& occurrence) {
    if (!seen.insert(occurrence.stored.description.get()).second) return false;
    const Traits traits = traits_of(*occurrence.stored.description);
    return std::all_of(qualifiers.begin(), qualifiers.end(),
                       [&](const std::string& qualifier) { return fits_qualifier(traits, qualifier); });
  });
}

}  // namespace gridstream
