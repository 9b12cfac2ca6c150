#include "readers/cf/producers/producers.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "config/spans.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"
#include "readers/cf/clues.hpp"
#include "readers/cf/time/time_values.hpp"
#include "readers/formats/grib/metadata/ecmwf_sums.hpp"

namespace gridstream {
namespace {

/// What a row goes by.
struct Marks {
  const Container& file;
  const Attributes& global;
  const Array& variable;
  const Attributes& own;
  std::string_view name;

  [[nodiscard]] bool global_has(std::string_view attribute, std::string_view part) const {
    const Attribute* found = global.find(attribute);
    return found != nullptr && found->text.find(part) != std::string::npos;
  }

  [[nodiscard]] bool has_dimension(std::string_view wanted) const {
    return std::any_of(variable.dimensions.begin(), variable.dimensions.end(),
                       [&](const std::string& dimension) { return base_name(dimension) == wanted; });
  }
};

StatedSpan span_of(Index length, StatedSpan::Stamp stamp = StatedSpan::Stamp::end) {
  return {.length = std::chrono::microseconds{length}, .stamp = stamp};
}

StatedSpan span_since(std::string_view since) { return {.kind = StatedSpan::Kind::since, .since = std::string{since}}; }

/// NetCDF that was made from ECMWF's GRIB says at most that a variable is a sum. ERA5's cover an hour (three in its
/// ensemble), ERA5-Land's the time since 00 UTC, and a forecast's the time since its start. Nothing in the file tells
/// which.
void ecmwf_netcdf(const Marks& marks, ProducerMeaning& meaning) {
  const std::string type = marks.own.text("grib_steptype");
  const bool is_named_sum =
      is_one_of(marks.name, {"tp", "cp", "lsp", "sf", "e", "pev", "ro", "sro", "ssro", "ssrd", "strd", "ssr", "str",
                             "tsr", "ttr", "tisr", "sshf", "slhf", "total_precipitation"}) &&
      is_one_of(marks.own.text("units"), {"m", "m of water equivalent", "J m**-2"});
  if (type == "accum" || (type.empty() && is_named_sum)) meaning.statistic = Statistic::sum;
  if (type == "avg") meaning.statistic = Statistic::mean;
  if (type == "max" || type == "min") meaning.statistic = Statistic::other;
}

/// Its messages claim to cover one hour, and hold the sum since 00 UTC. Only their class tells.
void era5_land_grib(const Marks& marks, ProducerMeaning& meaning) {
  const auto& maps = marks.variable.maps;
  if (maps && maps->statistic == Statistic::sum && marks.own.text("grib_class") == "l5")
    meaning.span = span_since("00:00");
}

/// Runs of 06 and 18 UTC by leads of 1 to 12 h. Each sum, and each mean rate of table 235, covers one hour.
void ncar_era5(const Marks& marks, ProducerMeaning& meaning) {
  constexpr Index kTableOfMeanRates = 235;
  if (!is_one_of(marks.own.text("rda_dataset"), {"ds633.0", "d633000"}) || !marks.has_dimension("forecast_hour"))
    return;
  const auto code = [&](const char* name) {
    const double number = marks.own.number(name).value_or(0);
    return number > 0 && number < 1000 ? static_cast<Index>(number) : 0;
  };
  const Index table = code("ecmwf_local_table");
  if (table != kTableOfMeanRates && !grib::is_ecmwf_sum(table, code("ecmwf_parameter"))) return;
  meaning.statistic = table == kTableOfMeanRates ? Statistic::mean : Statistic::sum;
  meaning.span = span_of(kHour);
}

/// Totals count from the start of the simulation, also after a restart. With buckets, the total of RAINNC is
/// RAINNC + BUCKET_MM * I_RAINNC, and likewise for RAINC, and for radiation with BUCKET_J. WRF empties PREC_ACC_NC and
/// its kin every PREC_ACC_DT minutes.
void wrf(const Marks& marks, ProducerMeaning& meaning) {
  const auto start = parse_date(marks.global.text("simulation_start_date"));
  if (!start) return;
  meaning.run_start = to_time(*start, Calendar::proleptic_gregorian);
  const std::string_view name = marks.name;
  if (is_one_of(name, {"PREC_ACC_C", "PREC_ACC_NC", "SNOW_ACC_NC"})) {
    constexpr double kMostMinutes = 1e9;
    const double minutes = marks.global.number("prec_acc_dt").value_or(0);
    meaning.statistic = Statistic::sum;
    if (minutes >= 1 && minutes < kMostMinutes) meaning.span = span_of(std::llround(minutes * 60) * kSecond);
    return;
  }
  const bool is_rain = is_one_of(name, {"RAINC", "RAINNC"});
  const bool is_total = is_rain || is_one_of(name, {"SFROFF", "UDROFF"}) ||
                        lower(marks.own.text("description")).starts_with("accumulated");
  if (!is_total) return;
  meaning.statistic = Statistic::sum;
  meaning.span = span_since(kSinceStart);
  if (!is_rain && !name.starts_with("ACSW") && !name.starts_with("ACLW")) return;
  const double size = marks.global.number(is_rain ? "bucket_mm" : "bucket_j").value_or(0);
  if (!(size > 0)) return;
  const std::string tips = "I_" + std::string{name};
  meaning.bucket = {size, tips, marks.file.resolve(tips, marks.variable) != nullptr};
}

/// It calls its calendar "julian", and means ordinary dates. Its rates are means over their bounds.
void imerg(const Marks& marks, ProducerMeaning& meaning) {
  if (!marks.global_has("fileheader", "AlgorithmID=3IMERG")) return;
  meaning.calendar = Calendar::standard;
  if (is_one_of(marks.own.text("units"), {"mm/hr", "mm/h"})) meaning.statistic = Statistic::mean;
}

/// The collections tavg1 and tavg3 are means over so many hours, stamped in their middle.
void merra2(const Marks& marks, ProducerMeaning& meaning) {
  for (const auto& [collection, hours] : {std::pair{"MERRA2 tavg1_", 1}, {"MERRA2 tavg3_", 3}}) {
    if (!marks.global_has("title", collection)) continue;
    meaning.statistic = Statistic::mean;
    meaning.span = span_of(hours * kHour, StatedSpan::Stamp::middle);
  }
}

/// Beside `prediction_timedelta`, `time` is the start of the run, though it often has no standard name. That is the
/// convention of WeatherBench's official evaluation. Its other one, where `time` is the valid time, is not recognised.
void weatherbench(const Marks& marks, ProducerMeaning& meaning) {
  const Array* leads = marks.file.resolve("prediction_timedelta", marks.variable);
  const std::vector<std::string> listed = split(marks.own.text("coordinates"), " ,");
  meaning.time_is_run_start = leads != nullptr && lead_time_unit(*leads) &&
                              (is_single(*leads) || marks.has_dimension("prediction_timedelta") ||
                               std::find(listed.begin(), listed.end(), "prediction_timedelta") != listed.end());
}

/// Its time axis is longer than its data. The second end is that of the preliminary data, which is written too.
void arco_era5(const Marks& marks, ProducerMeaning& meaning) {
  meaning.written_from = marks.global.text("valid_time_start");
  if (meaning.written_from.empty()) return;
  meaning.written_until = {marks.global.text("valid_time_stop"), marks.global.text("valid_time_stop_era5t")};
}

void ioapi(const Marks& marks, ProducerMeaning& meaning) {
  meaning.date_flags = marks.file.resolve("TFLAG", marks.variable);
}

void radar_images(const Marks& marks, ProducerMeaning& meaning) {
  meaning.radar = read_radar_image(marks.file, marks.variable);
  if (!meaning.radar || !meaning.radar->summed) return;
  meaning.statistic = Statistic::sum;
  meaning.covered = meaning.radar->summed;
}

/// An accumulation runs from the scalar `start_time` to `valid_time`.
void bom_radar(const Marks& marks, ProducerMeaning& meaning) {
  if (marks.own.text("standard_name") != "precipitation_amount") return;
  const auto time_in = [&](const char* name) {
    const Array* array = marks.file.resolve(name, marks.variable);
    if (array == nullptr || !is_single(*array) || !holds_dates(*array)) return kNoTime;
    const TimeAxis axis = read_times(marks.file, *array, std::nullopt);
    return axis.kind == TimeAxis::Kind::dates ? axis.times[0] : kNoTime;
  };
  const Range covered{time_in("start_time"), time_in("valid_time")};
  if (covered.begin == kNoTime || covered.end <= covered.begin) return;
  meaning.statistic = Statistic::sum;
  meaning.covered = covered;
}

/// Maps that never change, which downloads stamp with some one time. `z` is one only where it has no level, which the
/// catalogue sees to.
void invariants(const Marks& marks, ProducerMeaning& meaning) {
  const std::string name = lower(marks.name);
  const bool is_of_ecmwf =
      is_one_of(name, {"lsm", "z", "slt", "sdor", "sdfor", "isor", "anor", "slor", "cvl", "cvh", "tvl", "tvh", "cl",
                       "dl", "wmb", "land_sea_mask", "soil_type", "geopotential_at_surface"});
  const bool is_of_others = is_one_of(
      name, {"orog", "orography", "sftlf", "sftof", "areacella", "areacello", "deptho", "land", "landmask", "lsmask",
             "landfrac", "phis", "frland", "frocean", "frlake", "hgt_m", "topography", "elevation", "bathymetry"});
  meaning.is_invariant =
      is_of_ecmwf || is_of_others || (marks.name == "HGT" && meaning.run_start) ||
      is_one_of(marks.own.text("standard_name"),
                {"land_binary_mask", "sea_binary_mask", "land_area_fraction", "sea_area_fraction", "surface_altitude",
                 "surface_geopotential", "sea_floor_depth_below_geoid", "cell_area", "soil_type"});
}

struct Producer {
  std::string_view source;  ///< What the row rests on.
  void (*read)(const Marks& marks, ProducerMeaning& meaning);
};

/// A later row has the last word.
constexpr std::array kProducers{
    Producer{"ECMWF's tables for accumulated variables (Confluence page 197702790), and the files' own attributes",
             ecmwf_netcdf},
    Producer{"ECMWF, \"ERA5-Land: data documentation\", Accumulations, as others quote it; ecCodes' mars/class.table",
             era5_land_grib},
    Producer{"ECMWF, \"ERA5: data documentation\", as others quote it; NCAR's attributes, as its users' code has them",
             ncar_era5},
    Producer{"WRF's run/README.namelist, Registry/Registry.EM_COMMON and phys/module_diag_misc.F", wrf},
    Producer{"The files' own FileHeader, times, bounds and units", imerg},
    Producer{"For tavg1, the collections' descriptions as catalogues repeat them; for tavg3, only the files' own Title",
             merra2},
    Producer{"WeatherBench 2, \"Init vs Valid Time Conventions\"", weatherbench},
    Producer{"The README of ARCO-ERA5", arco_era5},
    Producer{"The Models-3 I/O API, \"Dates and Time Conventions\", and its ioapi/crtfil3.F90", ioapi},
    Producer{"The files' own attributes; ODIM's ACRR is checked against neither its specification nor a real file",
             radar_images},
    Producer{"The long names of `start_time` and `valid_time` in the Bureau of Meteorology's Rainfields files",
             bom_radar},
    Producer{"CMIP6's table fx for orog, sftlf, areacella and their standard names; the rest is common usage",
             invariants},
};

}  // namespace

ProducerMeaning meaning_by_producers(const CoordinateIndex& index, const Array& variable) {
  const Marks marks{index.file(), index.file_attributes(), variable, variable.attributes,
                    base_name(variable_name(variable))};
  ProducerMeaning meaning;
  for (const Producer& producer : kProducers) producer.read(marks, meaning);
  return meaning;
}

}  // namespace gridstream
