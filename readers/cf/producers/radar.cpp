#include "readers/cf/producers/radar.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"

namespace gridstream {
namespace {

std::optional<Time> time_of(std::string_view text) {
  const auto date = parse_date(text);
  return date ? to_time(*date, Calendar::standard) : std::nullopt;
}

std::optional<Range> span_between(std::string_view from, std::string_view to) {
  const auto begin = time_of(from);
  const auto end = time_of(to);
  return begin && end && *begin < *end ? std::optional{Range{*begin, *end}} : std::nullopt;
}

void keep_numbers(const Attributes& attributes, std::initializer_list<const char*> names,
                  std::map<std::string, double>& out) {
  for (const char* name : names) {
    if (const auto value = attributes.number(name)) out[name] = *value;
  }
}

/// The `what` groups from the root down to the image's own; the nearest has the last word.
Attributes inherited_what(const Container& file, const std::vector<std::string>& path) {
  Attributes what;
  std::string group;
  for (const std::string& part : path) {
    const Attributes level = file.group_attributes(group + "what");
    for (const auto& [name, value] : level.all()) what.set(name, value);
    group += part + "/";
  }
  return what;
}

/// By the outer corners of the image, whose first row is its northern one. A polar scan has no projection.
Projection odim_projection(const Attributes& where, const Array& array) {
  if (where.text("projdef").empty() || array.rank() != 2) return {};
  Projection projection{.definitions = {where.text("projdef")}};
  const auto corner = [&](const std::string& name) {
    return Place{where.number(name + "_lat").value_or(kNowhere), where.number(name + "_lon").value_or(kNowhere)};
  };
  try {
    const Projector projector{projection};
    const PlanePoint lower_left = projector.to_point(corner("ll"));
    const PlanePoint upper_right = projector.to_point(corner("ur"));
    const double width = (upper_right.x - lower_left.x) / static_cast<double>(array.layout.shape[1]);
    const double height = (upper_right.y - lower_left.y) / static_cast<double>(array.layout.shape[0]);
    if (!std::isfinite(width + height)) fail(ErrorCode::unsupported, "its corners LL and UR do not lie in its projdef");
    projection.to_plane = shifted_by_cells({lower_left.x, width, 0, upper_right.y, 0, -height}, 0.5);
  } catch (const Error& error) {
    projection.problem = error.what();
  }
  return projection;
}

/// Its offsets count cells from the origin of a plane that is in kilometres.
Projection knmi_projection(const Container& file) {
  const Attributes image = file.group_attributes("geographic");
  const std::string definition = file.group_attributes("geographic/map_projection").text("projection_proj4_params");
  const auto width = image.number("geo_pixel_size_x");
  const auto height = image.number("geo_pixel_size_y");
  if (definition.empty() || !width || !height) return {};
  const bool has_units =
      definition.find("+a=6378.") != std::string::npos || definition.find("+units") != std::string::npos;
  const std::array<double, 6> from_first_cell{image.number("geo_column_offset").value_or(0) * *width, *width, 0,
                                              image.number("geo_row_offset").value_or(0) * *height,   0,      *height};
  return {.definitions = {has_units ? definition : definition + " +units=km"},
          .to_plane = shifted_by_cells(from_first_cell, image.text("geo_pixel_def") == "CENTRE" ? 0 : 0.5)};
}

std::optional<RadarImage> read_odim(const Container& file, const Array& array, const std::vector<std::string>& path) {
  const bool quality = path[path.size() - 2].starts_with("quality");
  const Attributes what =
      quality ? file.group_attributes(std::string{group_of(array.name())} + "what") : inherited_what(file, path);
  const Attributes root = file.group_attributes("what");
  if (root.find("date") == nullptr && what.find("gain") == nullptr) return std::nullopt;

  RadarImage image;
  image.encoding = {.type = array.layout.stored_type,
                    .scale = what.number("gain").value_or(1),
                    .offset = what.number("offset").value_or(0),
                    .missing = what.numbers("nodata")};
  image.time = time_of(root.text("date") + "T" + root.text("time"));
  image.quantity = what.text("quantity");
  image.auxiliary = quality || image.quantity == "QIND";
  const bool reflectivity = image.quantity.starts_with("DBZ") || is_one_of(image.quantity, {"TH", "TV"});
  if (reflectivity) image.units = "dBZ";
  if (image.quantity == "RATE") image.units = "mm/h";
  if (image.quantity == "ACRR") {
    image.units = "mm";
    image.summed = span_between(what.text("startdate") + "T" + what.text("starttime"),
                                what.text("enddate") + "T" + what.text("endtime"));
  }
  // "Looked and saw nothing" is no rain; the bottom of a packed reflectivity scale; and otherwise no value at all.
  for (const Number undetect : what.numbers("undetect")) {
    if (is_one_of(image.quantity, {"RATE", "ACRR"})) {
      image.encoding.zero_code = undetect;
    } else if (!reflectivity || !is_integer(image.encoding.type) || undetect > 1) {
      image.encoding.missing.push_back(undetect);
    }
  }
  const Attributes own_where = file.group_attributes(path[0] + "/where");
  image.projection =
      odim_projection(own_where.find("projdef") != nullptr ? own_where : file.group_attributes("where"), array);
  keep_numbers(file.group_attributes("where"), {"ll_lat", "ll_lon", "ur_lat", "ur_lon", "lat", "lon"},
               image.mapping_numbers);
  return image;
}

/// "GEO=0.01*PV+0.0", "GEO = 0.5 * PV + -32" and "GEO=0.5*PV-32".
void read_formula(const std::string& formula, Encoding& encoding) {
  const std::string text = lower(join(split(formula, " "), ""));
  const auto at = text.find("*pv");
  const bool linear = text.starts_with("geo=") && at != std::string::npos;
  std::string rest = linear ? text.substr(at + 3) : "";
  if (rest.starts_with("+-")) rest.erase(0, 1);
  const auto scale = linear ? parse_number(text.substr(4, at - 4)) : std::nullopt;
  const auto offset = rest.empty() ? 0.0 : parse_number(rest);
  if (!scale || !offset) {
    fail(ErrorCode::unsupported,
         "its calibration formula '{}' is not of the form GEO=a*PV+b; convert the file to CF NetCDF", formula);
  }
  encoding.scale = *scale;
  encoding.offset = *offset;
}

std::optional<RadarImage> read_knmi(const Container& file, const Array& array) {
  const std::string group{group_of(array.name())};
  const Attributes calibration = file.group_attributes(group + "calibration");
  if (calibration.find("calibration_formulas") == nullptr) return std::nullopt;
  RadarImage image;
  image.encoding = {.type = array.layout.stored_type, .missing = calibration.numbers("calibration_missing_data")};
  const Attributes overview = file.group_attributes("overview");
  image.time = time_of(overview.text("product_datetime_end"));
  image.quantity = file.group_attributes(group).text("image_geo_parameter");
  if (image.quantity.starts_with("ACCUMULATED"))
    image.summed = span_between(overview.text("product_datetime_start"), overview.text("product_datetime_end"));
  for (const Number outside : calibration.numbers("calibration_out_of_image"))
    image.encoding.missing.push_back(outside);
  read_formula(calibration.text("calibration_formulas"), image.encoding);
  if (const auto parts = split(image.quantity, "[]"); parts.size() == 2)
    image.units = parts[1] == "DBZ" ? "dBZ" : lower(parts[1]);
  image.projection = knmi_projection(file);
  keep_numbers(file.group_attributes("geographic"),
               {"geo_column_offset", "geo_row_offset", "geo_pixel_size_x", "geo_pixel_size_y"}, image.mapping_numbers);
  return image;
}

}  // namespace

std::optional<RadarImage> read_radar_image(const Container& file, const Array& array) {
  const auto path = split(array.name(), "/");
  if (path.size() >= 2 && path[0].starts_with("dataset") && path.back() == "data") return read_odim(file, array, path);
  if (path.size() == 2 && path[0].starts_with("image") && path[1] == "image_data") return read_knmi(file, array);
  return std::nullopt;
}

}  // namespace gridstream
