#include "config/values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"

namespace gridstream {
namespace {

[[noreturn]] void reject(std::string_view text, std::string_view what, std::string_view examples) {
  fail(ErrorCode::invalid_job, "'{}' is not {}; write it like {}", text, what, examples);
}

/// Takes a number and the word after it off the front of `text`.
std::pair<std::optional<double>, std::string_view> take_quantity(std::string_view& text) {
  const auto unit_begin = std::min(text.find_first_not_of("0123456789. "), text.size());
  const auto unit_end = std::min(text.find_first_of("0123456789", unit_begin), text.size());
  const std::pair quantity{parse_number(text.substr(0, unit_begin)),
                           trim(text.substr(unit_begin, unit_end - unit_begin))};
  text.remove_prefix(unit_end);
  return quantity;
}

/// Empty unless every part is a whole number.
std::vector<Index> integers(const std::vector<std::string>& parts) {
  std::vector<Index> numbers;
  for (const std::string& part : parts) {
    const auto number = parse_integer(part);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

const std::vector<std::string>& shuffle_names() {
  static const std::vector<std::string> names{"auto", "full", "block", "none", "spread", "stagger", "local", "deal"};
  return names;
}

const std::vector<std::string>& subsample_names() {
  static const std::vector<std::string> names{"none", "stride", "mean", "points"};
  return names;
}

std::vector<std::string> grid_use_names() { return {"same", "own", "nearest", "bilinear"}; }

}  // namespace

Index find_choice(std::string_view text, const std::vector<std::string>& names) {
  const auto found = std::find(names.begin(), names.end(), lower(trim(text)));
  if (found == names.end()) fail(ErrorCode::invalid_job, "'{}' is not a choice here; {}", text, suggest(text, names));
  return found - names.begin();
}

Index parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const auto [number, written_unit] = take_quantity(rest);
  const std::string unit = lower(written_unit);
  const auto power = unit.empty() ? std::string_view::npos : std::string_view{"kmgt"}.find(unit[0]);
  const std::string suffix = power == std::string_view::npos ? unit : unit.substr(1);
  double factor = 1;
  if (power != std::string_view::npos)
    factor = std::pow(suffix == "b" ? 1000.0 : 1024.0, static_cast<double>(power + 1));
  const bool known = is_one_of(suffix, {"", "b"}) || (factor > 1 && is_one_of(suffix, {"i", "ib"}));
  if (!number || !known || !rest.empty() || *number * factor >= static_cast<double>(kHuge)) {
    reject(text, "a size", "2GiB, 2 GB or 512m");
  }
  return std::llround(*number * factor);
}

std::chrono::microseconds parse_duration(std::string_view text) {
  std::string_view rest = trim(text);
  const bool negative = rest.starts_with('-');
  if (negative || rest.starts_with('+')) rest.remove_prefix(1);
  if (rest == "0") return {};
  double total = 0;
  do {
    const auto [number, unit] = take_quantity(rest);
    // In pandas, "MS" is the start of a month.
    if (lower(unit) == "m" || unit == "MS" || lower(unit).starts_with("mo") || lower(unit).starts_with('y')) {
      fail(ErrorCode::invalid_job,
           "'{}' has no fixed length; write minutes as 'min', and months or years as whole steps", text);
    }
    const auto length = parse_time_unit(unit);
    if (!number || !length) reject(text, "a duration", "6h, -5min or 1d");
    total += *number * static_cast<double>(*length);
  } while (!rest.empty());
  if (total >= static_cast<double>(kHuge)) reject(text, "a duration within 9000 years", "6h, -5min or 1d");
  return std::chrono::microseconds{std::llround(negative ? -total : total)};
}

TimeOffset parse_time_offset(std::string_view text) {
  if (const auto steps = parse_integer(text)) return *steps;
  return parse_duration(text);
}

Index amount_of(const TimeOffset& offset) {
  const auto* steps = std::get_if<Index>(&offset);
  return steps != nullptr ? *steps : std::get<std::chrono::microseconds>(offset).count();
}

TimeOffset with_amount(const TimeOffset& unit, Index amount) {
  if (is_in_steps(unit)) return amount;
  return std::chrono::microseconds{amount};
}

std::string format_time_offset(const TimeOffset& offset) {
  return is_in_steps(offset) ? std::to_string(amount_of(offset)) : format_duration(amount_of(offset));
}

std::vector<TimeOffset> time_range(TimeOffset from, TimeOffset to, TimeOffset every) {
  constexpr Index kMostTimes = Index{1} << 20;
  const auto refuse = [&](std::string_view cause) {
    fail(ErrorCode::invalid_job, "the times from {} to {} every {} {}", format_time_offset(from),
         format_time_offset(to), format_time_offset(every), cause);
  };
  for (const TimeOffset& end : {from, to}) {
    if (amount_of(end) != 0 && is_in_steps(end) != is_in_steps(every))
      refuse("mix steps and durations; give both ends and the spacing in one of the two");
    if (amount_of(end) <= -kHuge || amount_of(end) >= kHuge) refuse("are too far from the anchor; bring them nearer");
  }
  const Index length = amount_of(to) - amount_of(from);
  const Index stride = amount_of(every);
  if (stride <= 0 || length < 0) refuse("do not run forward; begin with the earliest, and make every more than 0");
  if (length % stride != 0) refuse("miss their end; make every divide the distance");
  if (length / stride >= kMostTimes) refuse(fmt::format("are more than {}; ask for fewer", kMostTimes));
  std::vector<TimeOffset> times;
  times.reserve(length / stride + 1);
  for (Index i = 0; i <= length / stride; ++i) times.push_back(with_amount(every, amount_of(from) + i * stride));
  return times;
}

std::vector<TimeOffset> parse_time_offsets(std::string_view text) {
  const auto dots = text.find("..");
  if (dots == std::string_view::npos) return {parse_time_offset(text)};
  const auto rest = split(text.substr(dots + 2), "/");
  if (rest.empty() || rest.size() > 2) reject(text, "a range of times", "6h..72h/6h, or 1..4 in steps");
  return time_range(parse_time_offset(text.substr(0, dots)), parse_time_offset(rest[0]),
                    rest.size() == 2 ? parse_time_offset(rest[1]) : TimeOffset{Index{1}});
}

std::array<Index, 2> parse_patch_size(std::string_view text) {
  const std::string word = lower(trim(text));
  if (word == "full") return {Patch::kFull, Patch::kFull};
  const auto sizes = integers(split(word, "x,"));
  if (sizes.empty() || sizes.size() > 2 || sizes.front() < 1 || sizes.back() < 1 || !is_digit(word.back())) {
    reject(text, "a patch size", "128x128 (rows by columns) or full");
  }
  return {sizes.front(), sizes.back()};
}

std::array<Index, 2> parse_alignment(std::string_view text) {
  const auto cells = integers(split(lower(text), "x,"));
  if (cells.empty() || cells.size() > 2) reject(text, "a number of cells", "4, or 4x8 (rows by columns)");
  return {cells.front(), cells.back()};
}

GridUse parse_grid_use(std::string_view text) { return parse_choice<GridUse>(text, grid_use_names()); }
std::string format_grid_use(GridUse use) { return grid_use_names()[static_cast<int>(use)]; }

StatedGrid parse_stated_grid(std::string_view text) {
  constexpr std::string_view kMethod = ",method=";
  constexpr std::string_view kResolution = "resolution=";
  constexpr std::string_view kLike = "like=";
  StatedGrid grid;
  std::string_view cells = text;
  if (const auto at = text.rfind(kMethod); at != std::string_view::npos) {
    grid.method = parse_grid_use(text.substr(at + kMethod.size()));
    cells = text.substr(0, at);
  }
  grid.resolution = parse_number(cells.substr(cells.starts_with(kResolution) ? kResolution.size() : 0));
  if (cells.starts_with(kLike)) grid.like = cells.substr(kLike.size());
  if (!grid.resolution && grid.like.empty()) reject(text, "the job's grid", "resolution=5.625 or like=target.nc");
  return grid;
}

RunChoice parse_run_choice(std::string_view text) { return parse_choice<RunChoice>(text, {"none", "latest"}); }

SampleSlice parse_slice(std::string_view text) {
  const auto slash = std::min(text.find('/'), text.size());
  const auto number = parse_integer(trim(text.substr(0, slash)));
  const std::string rest = lower(trim(text.substr(std::min(slash + 1, text.size()))));
  const auto counts = integers(split(rest, "x"));
  if (!number || counts.empty() || counts.size() > 2 || counts.front() < 1 || counts.back() < 1 ||
      !is_digit(rest.back()))
    reject(text, "a slice", "0/4 (the first of four) or 3/2x2 (the last of two rows of two)");
  if (counts.size() == 1) return {*number, counts[0]};
  return {*number, saturating_mul(counts[0], counts[1]), counts[1]};
}

Shuffle parse_shuffle(std::string_view text) {
  const auto colon = std::min(text.find(':'), text.size());
  Shuffle shuffle{.method = parse_choice<Shuffle::Method>(text.substr(0, colon), shuffle_names())};
  const std::string_view rest = text.substr(std::min(colon + 1, text.size()));
  const auto sizes = integers(split(rest, ":x,"));
  switch (shuffle.method) {
    case Shuffle::Method::spread:
      if (!parse_number(trim(rest))) reject(text, "a spread", "spread:32");
      shuffle.spread = *parse_number(trim(rest));
      break;
    case Shuffle::Method::local:
      if (sizes.size() != 1) reject(text, "a shuffle plan", "local:8 (steps)");
      shuffle.block[0] = sizes[0];
      break;
    case Shuffle::Method::block:
    case Shuffle::Method::deal:
    case Shuffle::Method::stagger:
      if (sizes.size() < 3 || sizes.size() > 4)
        reject(text, "a shuffle plan",
               fmt::format("{}:8x721x1440:2 (steps, rows, columns, mix)", text.substr(0, colon)));
      shuffle.block = {sizes[0], sizes[1], sizes[2]};
      shuffle.mix = sizes.size() == 4 ? sizes[3] : 1;
      break;
    default:
      if (colon < text.size()) reject(text, "a shuffle plan", "auto, full, none or spread:32");
  }
  return shuffle;
}

std::string format_shuffle(const Shuffle& shuffle) {
  const std::string& method = shuffle_names()[static_cast<int>(shuffle.method)];
  switch (shuffle.method) {
    case Shuffle::Method::spread: return fmt::format("{}:{}", method, shuffle.spread);
    case Shuffle::Method::local: return fmt::format("{}:{}", method, shuffle.block[0]);
    case Shuffle::Method::block:
    case Shuffle::Method::deal:
    case Shuffle::Method::stagger: return fmt::format("{}:{}:{}", method, fmt::join(shuffle.block, "x"), shuffle.mix);
    default: return method;
  }
}

Subsample parse_subsample(std::string_view text) {
  const auto colon = std::min(text.find_first_of(":="), text.size());
  const auto method = parse_choice<Subsample::Method>(text.substr(0, colon), subsample_names());
  if (method == Subsample::Method::none && colon == text.size()) return {};
  const auto size = parse_integer(text.substr(std::min(colon + 1, text.size())));
  if (!size) reject(text, "a way to subsample", "mean:2, stride:2 or points:500");
  return {method, *size};
}

std::string format_subsample(const Subsample& subsample) {
  if (subsample.method == Subsample::Method::none) return "none";
  return fmt::format("{}:{}", subsample_names()[static_cast<int>(subsample.method)], subsample.size);
}

DType parse_dtype(std::string_view text) {
  const std::string word = lower(trim(text));
  if (is_one_of(word, {"f32", "fp32", "float"})) return DType::float32;
  if (is_one_of(word, {"f16", "fp16", "half"})) return DType::float16;
  if (word == "bf16") return DType::bfloat16;
  constexpr std::array kTypes{DType::float32, DType::float16, DType::bfloat16};
  return kTypes[find_choice(text, {"float32", "float16", "bfloat16"})];
}

Duplicates parse_duplicates(std::string_view text) {
  return parse_choice<Duplicates>(text, {"refuse", "first", "last"});
}

TimeRange parse_time_range(std::string_view text) {
  for (const std::string_view separator : {",", "..", "/"}) {
    const auto at = text.find(separator);
    if (at != std::string_view::npos && at == text.rfind(separator)) {
      return {std::string{trim(text.substr(0, at))}, std::string{trim(text.substr(at + separator.size()))}};
    }
  }
  reject(text, "a time range", "2020-01-01,2020-02-01 (the end is left out; either side may be empty)");
}

Region parse_region(std::string_view text) {
  Region region;
  const auto words = split(text, ",=: ");
  const std::array axes{&region.lat, &region.lon, &region.y, &region.x};
  for (std::size_t i = 0; i < std::max<std::size_t>(words.size(), 1); i += 3) {
    const auto low = i + 2 < words.size() ? parse_number(words[i + 1]) : std::nullopt;
    const auto high = low ? parse_number(words[i + 2]) : std::nullopt;
    if (!high || parse_number(words[i])) reject(text, "a region", "lat=25:72,lon=-30:45");
    *axes[find_choice(words[i], {"lat", "lon", "y", "x"})] = {*low, *high};
  }
  return region;
}

DimensionNames parse_dimension_names(std::string_view text) {
  DimensionNames names;
  const std::array roles{&names.time, &names.y, &names.x};
  for (const std::string& part : split(text, ",")) {
    const auto words = split(part, "=");
    if (words.size() != 2) reject(text, "a list of dimensions", "time=t,y=row,x=column");
    *roles[find_choice(words[0], {"time", "y", "x"})] = words[1];
  }
  return names;
}

DimensionSelection parse_selection(std::string_view text) {
  const auto equals = std::min(text.find('='), text.size());
  const std::string dimension{trim(text.substr(0, equals))};
  const auto words = split(text.substr(std::min(equals + 1, text.size())), ",");
  if (dimension.empty() || words.empty()) reject(text, "a selection", "level=500,850");
  std::vector<double> numbers;
  for (const std::string& word : words) {
    // NAN is the code of an airport, and no coordinate's value.
    const auto number = parse_number(word);
    if (!number || !std::isfinite(*number)) return {dimension, words};
    numbers.push_back(*number);
  }
  return {dimension, numbers};
}

std::map<std::string, TimeOffset> parse_sum_lengths(std::string_view text) {
  std::map<std::string, TimeOffset> lengths;
  const auto parts = split(text, ",");
  for (const std::string& part : parts) {
    const auto words = split(part, "=");
    if (words.size() == 2) lengths[words[0]] = parse_time_offset(words[1]);
  }
  if (parts.empty() || lengths.size() != parts.size()) reject(text, "a length for each variable", "tp=6h,ssrd=6h");
  return lengths;
}

std::optional<int> parse_device(std::string_view text) {
  const auto colon = std::min(text.find(':'), text.size());
  const Index kind = find_choice(text.substr(0, colon), {"auto", "cpu", "cuda"});
  if (colon == text.size()) return kind == 0 ? std::nullopt : std::optional{kind == 1 ? -1 : 0};
  const auto number = parse_integer(text.substr(colon + 1));
  if (kind != 2 || !number || *number < 0 || *number > 9999) reject(text, "a device", "auto, cpu, cuda or cuda:1");
  return static_cast<int>(*number);
}

}  // namespace gridstream
