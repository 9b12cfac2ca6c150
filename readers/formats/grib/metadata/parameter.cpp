#include "readers/formats/grib/metadata/parameter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/text.hpp"
#include "readers/formats/grib/eccodes.hpp"
#include "readers/formats/grib/framing/octets.hpp"
#include "readers/formats/grib/metadata/ecmwf_sums.hpp"
#include "readers/formats/grib/metadata/excerpts.hpp"
#include "readers/formats/grib/metadata/mrms.hpp"

namespace gridstream::grib {
namespace {

bool is_among(Index code, std::initializer_list<Index> codes) {
  return std::find(codes.begin(), codes.end(), code) != codes.end();
}

std::string numbers_of(const Sections& sections) {
  if (sections.edition == 1)
    return fmt::format("grib_{}_{}", unsigned_at(sections.identification, 4), unsigned_at(sections.identification, 9));
  return fmt::format("grib_{}_{}_{}", sections.discipline, unsigned_at(sections.product, 10),
                     unsigned_at(sections.product, 11));
}

std::string units_of_level(int edition, Index type) {
  if (type == 100) return "hPa";
  if (edition == 1) {
    if (type == 210) return "hPa";
    if (is_among(type, {103, 105, 160})) return "m";
    return is_among(type, {111, 112, 125}) ? "cm" : "";
  }
  if (is_among(type, {102, 103, 106, 117, 160, 161})) return "m";
  if (is_among(type, {20, 107})) return "K";
  return type == 108 ? "Pa" : "";
}

void name_level(const Handle& message, int edition, Index type, Parameter& parameter) {
  std::string name = message.text("typeOfLevel");
  if (name.empty()) name = type < 0 ? "none" : fmt::format("levelType{}", type);
  if (name.starts_with("isobaricIn")) name = "isobaric";
  parameter.level_type = parameter.level_name = name;
  if (name == "isobaric") parameter.level_name = "pressure_level";
  if (name == "hybrid") parameter.level_name = "model_level";
  parameter.level_units = units_of_level(edition, type);
}

std::string name_in(const std::map<Index, const char*>& names, Index code, std::string_view otherwise) {
  const auto found = names.find(code);
  return found != names.end() ? found->second : fmt::format("{}{}", otherwise, code);
}

/// By code table 4.10.
std::string name_of_process(Index code) {
  return name_in({{0, "avg"}, {1, "accum"}, {2, "max"}, {3, "min"}, {4, "diff"}, {5, "rms"}, {6, "sd"}, {11, "sum"}},
                 code, "process");
}

/// Empty for an instant.
std::string process_over_time(const Handle& message, const Sections& sections, ParameterCodes codes) {
  if (sections.edition == 2) {
    if (codes.process < 0 || codes.process == 255) return {};
    return name_of_process(codes.process) +
           (codes.inner_process < 0 ? "" : "_of_" + name_of_process(codes.inner_process));
  }
  if (is_unmarked_sum(sections)) return "accum";
  if (codes.process == 2) return "range";  // Mostly a maximum or a minimum, which only the parameter tells.
  const std::string name = message.text("stepType");
  return name == "instant" ? "" : name;
}

std::string probability_of(const Handle& message, Index type) {
  const auto limit = [&](const char* value, const char* factor) {
    const double scaled = message.number(value).value_or(0);
    return fmt::format("{:g}", scaled / std::pow(10.0, message.number(factor).value_or(0)));
  };
  const std::string low = limit("scaledValueOfLowerLimit", "scaleFactorOfLowerLimit");
  const std::string high = limit("scaledValueOfUpperLimit", "scaleFactorOfUpperLimit");
  if (type == 0 || type == 4) return "probability_below_" + (type == 0 ? low : high);
  if (type == 1 || type == 3) return "probability_above_" + (type == 3 ? low : high);
  return fmt::format("probability{}_{}_to_{}", type == 2 ? "" : std::to_string(type), low, high);
}

/// What was done over an ensemble or an area, and whether these are errors of the values.
void add_other_processes(const Handle& message, std::vector<std::string>& parts) {
  if (const auto derived = message.integer("derivedForecast")) {
    parts.push_back(name_in({{0, "ensemble_mean"}, {2, "ensemble_sd"}, {4, "ensemble_spread"}}, *derived, "ensemble"));
  } else if (const std::string type = message.text("marsType"); type == "em" || type == "es") {
    parts.emplace_back(type == "em" ? "ensemble_mean" : "ensemble_spread");
  }
  if (const auto percentile = message.integer("percentileValue"))
    parts.push_back(fmt::format("percentile_{}", *percentile));
  if (const auto type = message.integer("probabilityType")) parts.push_back(probability_of(message, *type));
  if (const auto process = message.integer("statisticalProcess"); process && *process != 255)
    parts.push_back("area_" + name_of_process(*process));
  if (is_among(message.integer("typeOfGeneratingProcess").value_or(0), {6, 7})) parts.emplace_back("error");
}

}  // namespace

bool is_unmarked_sum(const Sections& sections) {
  const std::string_view product = sections.identification;
  if (sections.edition != 1 || !is_among(unsigned_at(product, 21), {0, 1, 10})) return false;
  if (sections.centre() != kEcmwf && unsigned_at(product, 26) != kEcmwf) return false;
  return is_ecmwf_sum(unsigned_at(product, 4), unsigned_at(product, 9));
}

std::string short_name_of(const std::string& name) {
  // CF's names cannot begin with a digit, so the height has moved to their end.
  static const std::map<std::string, std::string> names{
      {"t2m", "2t"},  {"d2m", "2d"},    {"sh2", "2sh"},   {"r2", "2r"},     {"u10", "10u"},
      {"v10", "10v"}, {"si10", "10si"}, {"fg10", "10fg"}, {"u100", "100u"}, {"v100", "100v"}};
  const auto found = names.find(name);
  return found == names.end() ? "" : found->second;
}

Parameter name_parameter(const Sections& sections, ParameterCodes codes) {
  const std::string excerpt = product_excerpt(sections);
  const Handle message{excerpt};
  Parameter parameter{.name = message.text("cfVarName"), .numbers = numbers_of(sections), .centre = sections.centre()};
  if (parameter.name.empty()) parameter.name = message.text("shortName");
  if (parameter.name.empty() || parameter.name.find_first_of("/@=, ") != std::string::npos)
    parameter.name = parameter.numbers;
  parameter.units = message.text("units");
  // From the code table. The key "name" is often more exact, but its index alone takes 25 MiB.
  parameter.long_name = message.text("parameterName");
  if (parse_number(parameter.long_name) || parameter.long_name.starts_with("Reserved")) parameter.long_name.clear();
  if (parameter.units.empty() && !parameter.long_name.empty()) parameter.units = message.text("parameterUnits");
  parameter.is_vector_part = lower(parameter.long_name).find("component") != std::string::npos;
  parameter.missing_values = missing_values_of(sections);
  name_level(message, sections.edition, codes.level_type, parameter);

  std::vector<std::string> parts;
  const std::string process = process_over_time(message, sections, codes);
  if (!process.empty()) parts.push_back(process);
  add_other_processes(message, parts);
  parameter.statistic = parts.empty() ? "instant" : join(parts, "_");
  // Percentiles and probabilities of sums do not add up, while their means do.
  if (is_one_of(parameter.statistic, {"accum", "accum_ensemble_mean"})) parameter.over_window = Statistic::sum;
  if (is_one_of(parameter.statistic, {"avg", "avg_ensemble_mean"})) parameter.over_window = Statistic::mean;
  if (process.empty()) parameter.over_window = Statistic::instant;
  parameter.archive_class = message.text("marsClass");

  for (const char* key :
       {"aerosolType", "constituentType", "scaledValueOfFirstSize", "scaledValueOfFirstWavelength",
        "scaledValueOfCentralWaveNumber", "waveDirectionNumber", "waveFrequencyNumber", "directionNumber",
        "frequencyNumber", "tileIndex", "tileAttribute", "partitionNumber", "modeNumber", "clusterIdentifier"}) {
    if (const auto value = message.integer(key)) parameter.marks.emplace_back(key, *value);
  }
  if (sections.edition == 1) parameter.member = message.integer("number");
  if (sections.edition == 1 && !parameter.member) parameter.member = message.integer("perturbationNumber");
  return parameter;
}

Parameter unreadable_parameter(const Sections& sections) {
  return {.name = numbers_of(sections),
          .numbers = numbers_of(sections),
          .level_type = "none",
          .statistic = "instant",
          .problem = unreadable(fmt::format("product template 4.{}", unsigned_at(sections.product, 8, 2)))};
}

}  // namespace gridstream::grib
