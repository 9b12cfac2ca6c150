#include "readers/cf/values/spellings.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

constexpr std::string_view kWayOut = "say what holds with packing = \"scale=S,offset=O\"";

constexpr std::array kScaleNames{"scale_factor", "slope", "scalefactor"};
constexpr std::array kOffsetNames{"add_offset", "intercept", "addoffset"};
/// These words have other uses too, so they count only on integers that have no scale under a clearer name.
constexpr std::array kVagueScaleNames{"scale", "gain"};
constexpr std::array kMissingNames{"fillvalue",  "fill_value", "missingvalue", "missingdata",      "missing_data",
                                   "nodata",     "no_data",    "nodatavalue",  "nodata_value",     "no_data_value",
                                   "nodatavals", "bad_value",  "missing",      "codemissingvalue", "fmissing_value"};

/// One attribute's word on the scale, or on the offset.
struct Statement {
  std::string name;
  double value;
};

void add_statement(const Attributes& attributes, std::string_view name, std::vector<Statement>& statements) {
  const Attribute* attribute = attributes.find(name);
  if (attribute == nullptr) return;
  const bool is_cf = is_one_of(name, {"scale_factor", "add_offset"});
  const auto values = attributes.numbers(name);
  if (values.empty() && !is_cf) return;  // Words, such as scale = "log".
  if (values.empty() || !std::isfinite(static_cast<double>(values[0])) ||
      std::count(values.begin(), values.end(), values[0]) != std::ssize(values)) {
    fail(ErrorCode::unsupported, "its {} is not one finite number; {}", attribute->name, kWayOut);
  }
  statements.push_back({is_cf ? std::string{name} : attribute->name, static_cast<double>(values[0])});
}

/// The value that all statements agree on. The first is CF's, if there is one.
double agreed_value(const std::vector<Statement>& statements, double neutral, Encoding& encoding) {
  if (statements.empty()) return neutral;
  const Statement& first = statements[0];
  for (const Statement& other : statements) {
    constexpr double kFloat32Rounding = 1e-6;
    if (std::abs(other.value - first.value) <= kFloat32Rounding * std::abs(first.value)) continue;
    fail(ErrorCode::unsupported, "its attributes disagree: {} is {:.7g}, and {} is {:.7g}; {}", first.name, first.value,
         other.name, other.value, kWayOut);
  }
  if (first.value != neutral && !is_one_of(first.name, {"scale_factor", "add_offset"}))
    encoding.other_spellings.push_back(first.name);
  return first.value;
}

double read_scale(const Attributes& attributes, Encoding& encoding) {
  std::vector<Statement> statements;
  for (const char* name : kScaleNames) add_statement(attributes, name, statements);
  if (statements.empty() && is_integer(encoding.type)) {
    for (const char* name : kVagueScaleNames) add_statement(attributes, name, statements);
  }
  if (statements.empty() && is_integer(encoding.type) && attributes.number("scaling_factor").value_or(1) != 1)
    fail(ErrorCode::unsupported, "its scaling_factor multiplies for some producers, and divides for others; {}",
         kWayOut);
  if (!statements.empty() && statements[0].name != "scale_factor") {
    if (statements[0].value == 0) fail(ErrorCode::unsupported, "its {} is 0; {}", statements[0].name, kWayOut);
    if (lower(attributes.text("scaling")).starts_with("log"))
      fail(ErrorCode::unsupported, "it is packed logarithmically; read its counts with packing = \"scale=1,offset=0\"");
  }
  return agreed_value(statements, 1, encoding);
}

double read_offset(const Attributes& attributes, Encoding& encoding) {
  std::vector<Statement> statements;
  for (const char* name : kOffsetNames) add_statement(attributes, name, statements);
  // "offset" has other uses too, so it counts only beside a scale.
  const auto has = [&](const char* name) { return attributes.number(name).has_value(); };
  const bool has_scale =
      std::any_of(kScaleNames.begin(), kScaleNames.end(), has) ||
      (is_integer(encoding.type) && std::any_of(kVagueScaleNames.begin(), kVagueScaleNames.end(), has));
  if (has("scalefactor") || (has_scale && statements.empty())) add_statement(attributes, "offset", statements);
  return agreed_value(statements, 0, encoding);
}

/// Returns whether there is such an attribute.
bool add_missing_values(const Attributes& attributes, std::string_view name, std::string_view owner,
                        Encoding& encoding) {
  const std::vector<Number> values = attributes.numbers(name);
  bool adds = false;
  for (const Number value : values) adds = add_missing_value(value, encoding) || adds;
  if (adds) encoding.other_spellings.push_back(std::string{owner} + attributes.find(name)->name);
  return !values.empty();
}

}  // namespace

void read_scale_and_offset(const Attributes& attributes, const StatedPacking& stated, Encoding& encoding) {
  encoding.scale = stated.scale ? *stated.scale : read_scale(attributes, encoding);
  encoding.offset = stated.offset ? *stated.offset : read_offset(attributes, encoding);
}

void read_cf_scale_and_offset(const Attributes& attributes, Encoding& encoding) {
  std::vector<Statement> scales;
  std::vector<Statement> offsets;
  add_statement(attributes, "scale_factor", scales);
  add_statement(attributes, "add_offset", offsets);
  encoding.scale = agreed_value(scales, 1, encoding);
  encoding.offset = agreed_value(offsets, 0, encoding);
}

void read_other_missing_values(const Array& array, const Attributes& file_attributes, Encoding& encoding) {
  // NaN says nothing: xarray and our Zarr reader put it on all floating-point arrays.
  const auto states_a_number = [&](const char* name) {
    const auto value = array.attributes.number(name);
    return value && !std::isnan(*value);
  };
  bool has_own = states_a_number("_fillvalue") || states_a_number("missing_value");
  for (const char* name : kMissingNames) has_own = add_missing_values(array.attributes, name, "", encoding) || has_own;
  if (has_own) return;
  for (const char* name : {"missing_value", "_fillvalue"})
    add_missing_values(file_attributes, name, "the file's ", encoding);
  for (const std::string_view name : kMissingNames) {
    if (name != "missing") add_missing_values(file_attributes, name, "the file's ", encoding);
  }
}

bool is_packing_attribute(std::string_view name) {
  const auto is_in = [&](const auto& names) { return std::find(names.begin(), names.end(), name) != names.end(); };
  return is_in(kScaleNames) || is_in(kVagueScaleNames) || is_in(kOffsetNames) || is_in(kMissingNames) ||
         is_one_of(name, {"offset", "scaling_factor", "missing_value", "valid_range", "valid_min", "valid_max"});
}

}  // namespace gridstream
