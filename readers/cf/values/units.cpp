#include "readers/cf/values/units.hpp"

#include <map>
#include <string>

#include "core/text.hpp"

namespace gridstream {
namespace {

std::string symbol_of(const std::string& word) {
  static const std::map<std::string, std::string> symbols = [] {
    std::map<std::string, std::string> table;
    for (const char* row :
         {"K k kelvin degk degreek degreesk degreekelvin degreeskelvin",
          "degC c celsius degc degreec degreesc degreecelsius degreescelsius °c centigrade degreescentigrade",
          "m meter meters metre metres", "mm millimeter millimeters millimetre millimetres",
          "km kilometer kilometers kilometre kilometres", "s sec second seconds", "h hr hour hours", "d day days",
          "kg kilogram kilograms", "Pa pa pascal pascals", "hPa hpa mb mbar millibar millibars", "W w watt watts",
          "J j joule joules", "% percent"}) {
      const auto names = split(row, " ");
      for (std::size_t i = 1; i < names.size(); ++i) table[names[i]] = names[0];
    }
    return table;
  }();
  const auto found = symbols.find(lower(word));
  return found == symbols.end() ? word : found->second;
}

/// Symbol -> power.
std::map<std::string, Index> factors_of(std::string_view units) {
  const std::string joined = join(split(units, " _"), "");
  if (is_one_of(lower(joined), {"1", "(0-1)", "0-1", "fraction", "dimensionless", "unitless", "none", "-", "~"}))
    return {};
  if (const std::string symbol = symbol_of(joined); symbol == "K" || symbol == "degC") return {{symbol, 1}};

  std::string spaced;  // Powers directly after their symbol, and "/" as a word of its own.
  for (std::size_t i = 0; i < units.size(); ++i) {
    if (units.substr(i, 2) == "**") {
      ++i;
    } else if (units[i] == '/') {
      spaced += " / ";
    } else if (units[i] != '^' && units[i] != '{' && units[i] != '}') {
      spaced += units[i];
    }
  }
  std::map<std::string, Index> factors;
  Index sign = 1;
  for (const std::string& word : split(spaced, " *.")) {
    if (word == "/" || word == "per") {
      sign = -1;
      continue;
    }
    const auto end = word.find_last_not_of("-0123456789") + 1;
    const auto power = end > 0 && word.size() - end < 4 ? parse_integer(word.substr(end)) : std::nullopt;
    if (word != "1") factors[symbol_of(power ? word.substr(0, end) : word)] += sign * power.value_or(1);
    sign = 1;
  }
  std::erase_if(factors, [](const auto& factor) { return factor.second == 0; });
  return factors;
}

/// A unit as a multiple of the base unit of its quantity.
struct Measure {
  std::string_view base;
  double factor;
};

/// "degrees", "deg_N" or "degree east", in any of their many spellings, but neither "degF" nor "deg/s".
bool is_angle_in_degrees(const std::string& lowercase) {
  const std::string joined = join(split(lowercase, " _."), "");
  for (const std::string_view degree : {"degrees", "degree", "deg"}) {
    if (!joined.starts_with(degree)) continue;
    const std::string rest = joined.substr(degree.size());
    return !is_one_of(rest, {"c", "k", "f", "celsius", "centigrade", "kelvin", "fahrenheit"}) &&
           rest.find('/') == std::string::npos && !rest.ends_with("-1");
  }
  return false;
}

std::optional<Measure> measure_of(std::string_view units) {
  static const std::map<std::string, Measure> measures{
      {"pa", {"Pa", 1}},      {"hpa", {"Pa", 1e2}},      {"hectopascal", {"Pa", 1e2}}, {"hectopascals", {"Pa", 1e2}},
      {"kpa", {"Pa", 1e3}},   {"dbar", {"Pa", 1e4}},     {"decibar", {"Pa", 1e4}},     {"bar", {"Pa", 1e5}},
      {"m", {"m", 1}},        {"km", {"m", 1e3}},        {"cm", {"m", 1e-2}},          {"centimeters", {"m", 1e-2}},
      {"mm", {"m", 1e-3}},    {"level", {"1", 1}},       {"levels", {"1", 1}},         {"layer", {"1", 1}},
      {"1", {"1", 1}},        {"sigma_level", {"1", 1}}, {"rad", {"rad", 1}},          {"radian", {"rad", 1}},
      {"radians", {"rad", 1}}};
  const std::string symbol = lower(symbol_of(std::string{trim(units)}));
  if (is_angle_in_degrees(symbol)) return Measure{"degree", 1};
  const auto found = measures.find(symbol);
  if (found == measures.end()) return std::nullopt;
  return found->second;
}

}  // namespace

std::optional<double> conversion_factor(std::string_view from, std::string_view to) {
  if (same_units(from, to)) return 1;
  const auto a = measure_of(from);
  const auto b = measure_of(to);
  if (!a || !b || a->base != b->base) return std::nullopt;
  return a->factor / b->factor;
}

std::string_view usual_spelling(std::string_view units) {
  if (units.empty()) return units;
  if (same_units(units, "gpm") || same_units(units, "m of water equivalent")) return "m";
  if (same_units(units, "kg m-2")) return "mm";
  return same_units(units, "J kg-1") ? "m2 s-2" : units;
}

bool same_units(std::string_view a, std::string_view b) {
  return a == b || a.empty() || b.empty() || factors_of(a) == factors_of(b);
}

}  // namespace gridstream
