#include "readers/cf/values/value_kinds.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/text.hpp"

namespace gridstream {
namespace {

/// The words of a name such as "sea_water_x_velocity" or "10 metre U wind component".
class NameWords {
 public:
  explicit NameWords(std::string_view name) : words_(split(lower(name), " _-,()")) {}

  [[nodiscard]] bool has(std::initializer_list<std::string_view> any) const {
    return std::any_of(words_.begin(), words_.end(), [&](const std::string& word) { return is_one_of(word, any); });
  }

 private:
  std::vector<std::string> words_;
};

/// What a name says of a vector's part. "u-component of wind" leaves open what u lies along.
struct NamedPart {
  enum class Frame { unsaid, earth, grid };

  bool is_first = false;  ///< Eastward, or along x.
  Frame frame = Frame::unsaid;
};

std::optional<NamedPart> part_in(std::string_view name) {
  const NameWords words{name};
  if (words.has({"coordinate", "derivative", "variance", "covariance", "square", "product"})) return std::nullopt;
  const auto one_of = [&](std::string_view first, std::string_view second, NamedPart::Frame frame) {
    const bool is_first = words.has({first});
    return is_first != words.has({second}) ? std::optional{NamedPart{is_first, frame}} : std::nullopt;
  };
  using enum NamedPart::Frame;
  if (const auto part = one_of("eastward", "northward", words.has({"grid"}) ? grid : earth)) return part;
  if (!words.has({"wind", "component", "velocity", "current", "stress", "transport"})) return std::nullopt;
  if (const auto part = one_of("x", "y", grid)) return part;
  if (const auto part = one_of("u", "v", unsaid)) return part;
  return words.has({"mean"}) ? std::nullopt : one_of("zonal", "meridional", unsaid);
}

std::optional<NamedPart> part_named_by(const Array& variable, const Attributes& global) {
  const std::string name{base_name(variable.alias.empty() ? variable.name() : variable.alias)};
  // WRF's winds follow its grid, and their names do not say so.
  if (global.find("map_proj") != nullptr && is_one_of(name, {"U", "V", "U10", "V10"}))
    return NamedPart{name[0] == 'U', NamedPart::Frame::grid};
  if (const auto part = part_in(variable.attributes.text("standard_name"))) return part;
  return part_in(variable.attributes.text("long_name"));
}

}  // namespace

bool holds_classes(const Array& variable) {
  const Attributes& own = variable.attributes;
  if (own.find("flag_values") != nullptr || own.find("flag_masks") != nullptr) return true;
  // ecCodes gives a code table as the units, and cfgrib passes those on.
  for (const char* key : {"units", "grib_units"}) {
    const std::string units = lower(own.text(key));
    if (units.find("code table") != std::string::npos || is_one_of(units, {"category", "flag"})) return true;
  }
  // ERA5's NetCDF files give these the units "~", and WRF's files give theirs none.
  return is_one_of(lower(own.text("long_name")),
                   {"soil type", "type of low vegetation", "type of high vegetation", "precipitation type"}) ||
         is_one_of(own.text("standard_name"), {"soil_type", "land_cover_lccs", "status_flag"}) ||
         own.text("description").ends_with(" CATEGORY");
}

VectorPart find_vector_part(const Array& variable, const Attributes& global, const Grid& grid) {
  std::optional<NamedPart> part = part_named_by(variable, global);
  if (!part) return VectorPart::none;
  using Frame = NamedPart::Frame;
  // GRIB's flag wins, since cfgrib calls a wind eastward whatever it lies along.
  if (const auto flag = variable.attributes.number("grib_uvrelativetogrid"))
    part->frame = *flag != 0 ? Frame::grid : Frame::earth;
  const bool axes_point_east_and_north = grid.is_rectilinear();
  if (axes_point_east_and_north || part->frame == Frame::earth || (grid.is_flat && part->frame == Frame::unsaid))
    return part->is_first ? VectorPart::eastward : VectorPart::northward;
  if (part->frame == Frame::unsaid) return VectorPart::none;
  return part->is_first ? VectorPart::along_x : VectorPart::along_y;
}

std::string_view kind_of_values(const Description& description) {
  constexpr std::array<std::string_view, 5> kNames{"", "eastward", "northward", "along_x", "along_y"};
  return description.is_class ? "class" : kNames[static_cast<std::size_t>(description.vector_part)];
}

}  // namespace gridstream
