#include "readers/formats/grib/metadata/product.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "core/numbers.hpp"
#include "core/values/dates.hpp"
#include "core/values/hash.hpp"
#include "core/values/types.hpp"
#include "readers/formats/grib/eccodes.hpp"
#include "readers/formats/grib/framing/octets.hpp"
#include "readers/formats/grib/metadata/excerpts.hpp"
#include "readers/formats/grib/metadata/parameter.hpp"
#include "storage/memo.hpp"

namespace gridstream::grib {
namespace {

constexpr Calendar kGribCalendar = Calendar::proleptic_gregorian;
constexpr Index kMissingCode = 255;

using Parameters = Memo<Parameter, 4096>;

/// From the five octets of the month, the day, the hour, the minute and, if it has one, the second.
std::optional<Time> date_at(std::string_view section, Index octet, Index year, bool has_seconds) {
  const auto part = [&](Index i) { return unsigned_at(section, octet + i); };
  const Index seconds = has_seconds ? part(4) : 0;
  if (year > 9999 || part(0) < 1 || part(0) > 12 || part(2) > 24 || part(3) > 59 || seconds > 60) return std::nullopt;
  return to_time({year, static_cast<int>(part(0)), static_cast<int>(part(1)),
                  part(2) * kHour + part(3) * kMinute + seconds * kSecond},
                 kGribCalendar);
}

Time reference_time(const Sections& sections) {
  const std::string_view section = sections.identification;
  const auto time = sections.edition == 1
                        ? date_at(section, 14, 100 * (unsigned_at(section, 25) - 1) + unsigned_at(section, 13), false)
                        : date_at(section, 15, unsigned_at(section, 13, 2), true);
  if (!time) throw DamagedBytes{"its reference time is no date"};
  return *time;
}

/// An amount in a unit of code table 4.4, or of table 4 of edition 1.
Time add_span(Time time, Index amount, Index unit, int edition) {
  constexpr Index kLongestYears = 10'000;
  static const std::map<Index, Index> months{{3, 1}, {4, 12}, {5, 120}, {6, 360}, {7, 1200}};
  static const std::map<Index, Index> lengths{{0, kMinute},       {1, kHour},         {2, kDay},
                                              {10, 3 * kHour},    {11, 6 * kHour},    {12, 12 * kHour},
                                              {13, 15 * kMinute}, {14, 30 * kMinute}, {254, kSecond}};
  if (amount == 0) return time;
  if (const auto fixed = lengths.find(edition == 2 && unit == 13 ? 254 : unit); fixed != lengths.end()) {
    if (std::abs(amount) <= kLongestYears * 365 * kDay / fixed->second) return time + amount * fixed->second;
  } else if (months.contains(unit) && std::abs(amount) * months.at(unit) <= 12 * kLongestYears) {
    Date date = to_date(time, kGribCalendar);
    const Index month = 12 * date.year + date.month - 1 + amount * months.at(unit);
    date.year = floor_div(month, 12);
    date.month = static_cast<int>(floor_mod(month, 12) + 1);
    date.day = std::min(date.day, days_in_month(date.year, date.month, kGribCalendar));
    return to_time(date, kGribCalendar).value();
  }
  throw DamagedBytes{fmt::format("its step of {} in the unit of code {} is impossible", amount, unit)};
}

Index window_between(Time start, Time end) {
  return std::clamp<Index>((end - start) / kSecond, 0, std::numeric_limits<std::int32_t>::max());
}

void blank(std::string& section, Index octet, Index count) { section.replace(octet - 1, count, count, '\0'); }

Level level_of_edition_1(std::string_view product) {
  const Index type = unsigned_at(product, 10);
  const auto value = static_cast<double>(unsigned_at(product, 11, 2));
  const auto top = static_cast<double>(unsigned_at(product, 11));
  if (type == 110) return {Level::Kind::single, top};  // Layers of a model go by their upper level.
  for (const Index layer : {101, 104, 106, 108, 112, 114, 116, 120, 121, 128, 141}) {
    if (type == layer) return {Level::Kind::layer, top, static_cast<double>(unsigned_at(product, 12))};
  }
  if ((type < 100 && type != 20) || type == 102 || (type >= 200 && value == 0)) return {};
  return {Level::Kind::single, type == 210 ? value / 100 : value};
}

Product product_of_edition_1(const Sections& sections) {
  const std::string_view section = sections.identification;
  Product product{.run = reference_time(sections), .level = level_of_edition_1(section)};
  const Index range = unsigned_at(section, 21);
  const auto after = [&](Index amount) { return add_span(product.run, amount, unsigned_at(section, 18), 1); };
  product.valid = after(unsigned_at(section, 19, range == 10 ? 2 : 1));
  // In the means over several runs, from 113 on, the second number is mostly the distance between those.
  // ECMWF's 128 is a mean of sums that each run from the first number to the second.
  const bool is_mean_of_windows = (range >= 118 && range <= 122) || range == 128;
  if ((range >= 2 && range <= 5) || (is_mean_of_windows && sections.centre() == kEcmwf)) {
    const Time start = std::exchange(product.valid, after(unsigned_at(section, 20)));
    product.window_seconds = window_between(start, product.valid);
  } else if (is_unmarked_sum(sections)) {
    product.window_seconds = window_between(product.run, product.valid);
  }

  std::string key{section};
  blank(key, 13, 8);  // The times.
  blank(key, 22, 4);
  blank(key, 27, 2);  // The decimal scale.
  const Index level_type = unsigned_at(section, 10);
  if (level_type == 100 || level_type == 109) blank(key, 11, 2);
  product.parameter = Parameters::recall(Digest{}.add(key).value(), [&] {
    return name_parameter(sections, {.level_type = level_type, .process = range});
  });
  product.member = product.parameter->member;
  product.variant = Digest{}.add(section.substr(3, 1)).add(section.substr(8, 4)).value();
  return product;
}

/// Where a template of section 4 keeps what we read: the first octet of each, or 0.
struct ProductTemplate {
  bool is_known = false;
  Index forecast_time = 0;  ///< Its unit comes just before.
  Index surfaces = 0;
  Index member = 0;
  Index member_octets = 1;
  Index interval_end = 0;  ///< Its time ranges follow.
};

ProductTemplate learn_template(const Sections& sections) {
  const std::string excerpt = product_excerpt(sections);
  try {
    const Handle message{excerpt};
    const Index begin = std::ssize(excerpt) - kBytesAfterProduct - std::ssize(sections.product);
    const auto octet_of = [&](const char* key) {
      const Index octet = message.offset_bytes(key).value_or(0) - begin + 1;
      return octet > 9 && octet <= std::ssize(sections.product) ? octet : 0;
    };
    ProductTemplate found{.is_known = octet_of("parameterNumber") > 0,
                          .forecast_time = octet_of("forecastTime"),
                          .surfaces = octet_of("typeOfFirstFixedSurface"),
                          .member = octet_of("perturbationNumber"),
                          .interval_end = octet_of("yearOfEndOfOverallTimeInterval")};
    if (found.member > 0 && octet_of("numberOfForecastsInEnsemble") == found.member + 4) found.member_octets = 4;
    return found;
  } catch (const DamagedBytes&) {
    return {};
  }
}

std::optional<double> surface_at(std::string_view section, Index octet) {
  if (is_missing_at(section, octet) || is_missing_at(section, octet + 2, 4)) return std::nullopt;
  const Index factor = (is_missing_at(section, octet + 1) ? 0 : signed_at(section, octet + 1)) +
                       (unsigned_at(section, octet) == 100 ? 2 : 0);  // Pressure in hPa.
  const auto scaled = static_cast<double>(signed_at(section, octet + 2, 4));
  const double power = std::pow(10.0, static_cast<double>(std::abs(factor)));
  return factor > 0 ? scaled / power : scaled * power;
}

Level level_of_edition_2(std::string_view section, Index octet) {
  const Index type = unsigned_at(section, octet);
  const auto first = surface_at(section, octet);
  const auto second = surface_at(section, octet + 6);
  // Such as the ground or the tropopause, whose value means nothing.
  const bool is_named = (type < 20 && type != 13) || type == 101 || (type >= 192 && first == 0.0);
  if (!first || is_named) return {};
  // Layers of snow, soil and sea ice go by their lower level: the top layer lies between levels 0 and 1, and is
  // layer 1.
  const bool is_below_surface = type == 114 || type == 151 || type == 152;
  if (is_below_surface && second && unsigned_at(section, octet + 6) == type) return {Level::Kind::single, *second};
  const bool is_numbered = is_below_surface || type == 105 || type == 118 || type == 119 || type == 150;
  if (!second || is_numbered) return {Level::Kind::single, *first};
  return {Level::Kind::layer, *first, *second};
}

/// Sets the valid time and the window, and returns the section without what says them.
std::string read_times(std::string_view section, const ProductTemplate& places, Product& product) {
  std::string timeless{section};
  product.valid = product.run;
  if (const Index at = places.forecast_time; at > 0) {
    if (!is_missing_at(section, at, 4) && !is_missing_at(section, at - 1))
      product.valid = add_span(product.run, signed_at(section, at, 4), unsigned_at(section, at - 1), 2);
    blank(timeless, at - 1, 5);
  }
  if (const Index at = places.interval_end; at > 0) {
    const Time start = product.valid;
    const Index unit = unsigned_at(section, at + 14);
    const bool has_length = unit != kMissingCode && !is_missing_at(section, at + 15, 4);
    // Canada's analyses count back from their end, by a length in two's complement.
    const Index length = same_bits<std::int32_t>(static_cast<std::uint32_t>(unsigned_at(section, at + 15, 4)));
    const Time end = has_length ? add_span(start, std::abs(length), unit, 2) : start;
    // Where the stated end disagrees with the start and the length, ecCodes too goes by the end.
    product.valid = date_at(section, at + 2, unsigned_at(section, at, 2), true).value_or(length < 0 ? start : end);
    product.window_seconds = window_between(start, has_length ? end : product.valid);
    blank(timeless, at, 7);
    blank(timeless, at + 8, 4);
    blank(timeless, at + 14, 5);
  }
  return timeless;
}

Product product_of_edition_2(const Sections& sections) {
  const std::string_view section = sections.product;
  const Index number = unsigned_at(section, 8, 2);
  const auto places = Memo<ProductTemplate, 256>::recall(
      Digest{}.add(section.substr(0, 9)).add(sections.centre()).value(), [&] { return learn_template(sections); });
  Product product{.run = reference_time(sections)};
  std::string key = read_times(section, *places, product);
  product.variant = Digest{}.add(sections.discipline).add(key).value();

  ParameterCodes codes;
  if (const Index at = places->interval_end; at > 0) {
    codes.process = unsigned_at(section, at + 12);
    if (unsigned_at(section, at + 7) > 1) codes.inner_process = unsigned_at(section, at + 24);
    key += section.substr(at + 13, 5);  // Some names go by the length of the window.
  }
  if (const Index at = places->surfaces; at > 0) {
    codes.level_type = unsigned_at(section, at);
    product.level = level_of_edition_2(section, at);
    // No plain parameter is named after one pressure or one level of a model.
    const bool is_plain = number <= 1 && is_missing_at(section, at + 6);
    if (is_plain && (codes.level_type == 100 || codes.level_type == 105)) blank(key, at + 1, 5);
  }
  if (const Index at = places->member; at > 0) {
    product.member = unsigned_at(section, at, places->member_octets);
    blank(key, at, places->member_octets);
  }
  std::string identification = sections.identification;
  blank(identification, 13, 7);
  const Digest digest = Digest{}.add(sections.discipline).add(identification).add(sections.local).add(key);
  product.parameter = Parameters::recall(digest.value(), [&] {
    return places->is_known ? name_parameter(sections, codes) : unreadable_parameter(sections);
  });
  return product;
}

struct PackingVerdict {
  std::string problem;
};

}  // namespace

std::string unreadable(std::string_view what) {
  return fmt::format("has {}, which {} cannot read; build gridstream with a newer ecCodes, or convert the file", what,
                     eccodes_name());
}

Product read_product(const Sections& sections) {
  return sections.edition == 1 ? product_of_edition_1(sections) : product_of_edition_2(sections);
}

std::string problem_of_packing(const Sections& sections) {
  if (sections.edition == 1 || Method{sections.map.method} != Method::library) return {};
  const Index number = unsigned_at(sections.representation, 10, 2);
  const auto ask = [&]() -> PackingVerdict {
    const std::string excerpt = representation_excerpt(sections.representation);
    try {
      if (Handle{excerpt}.offset_bytes("codedValues")) return {};
    } catch (const DamagedBytes&) {
      // The same verdict.
    }
    return {unreadable(fmt::format("packing template 5.{}", number))};
  };
  return Memo<PackingVerdict, 64>::recall(number, ask)->problem;
}

}  // namespace gridstream::grib
