#include "config/transforms.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "config/values.hpp"
#include "core/values/url_parts.hpp"

namespace gridstream {
namespace {

constexpr Index kMaxTransforms = 16;

// For each transform: its spelling, and what can be wrong with its numbers.

bool fits_float(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }
bool is_nonzero_float(double value) { return fits_float(value) && static_cast<float>(value) != 0; }
std::string_view unless(bool holds, std::string_view fault) { return holds ? std::string_view{} : fault; }

std::string spelling(const Clip& clip) { return fmt::format("clip({}, {})", clip.low, clip.high); }
std::string_view fault_of(const Clip& clip) {
  return unless(clip.low <= clip.high, "clip needs [low, high] with low <= high");
}

std::string spelling(const Fill& fill) { return fmt::format("fill({})", fill.value); }
std::string_view fault_of(const Fill& fill) { return unless(fits_float(fill.value), "fill needs a finite number"); }

std::string spelling(const Scale& scale) { return fmt::format("scale({})", scale.factor); }
std::string_view fault_of(const Scale& scale) {
  return unless(is_nonzero_float(scale.factor), "scale needs a finite factor other than 0");
}

std::string spelling(const Offset& offset) { return fmt::format("offset({})", offset.amount); }
std::string_view fault_of(const Offset& offset) {
  return unless(fits_float(offset.amount), "offset needs a finite number");
}

std::string spelling(const Log& log) { return fmt::format("log({})", log.offset); }
std::string_view fault_of(const Log& log) {
  return unless(fits_float(log.offset), "log needs a finite number to add first, such as 1e-5 or 0");
}

std::string spelling(const Log1p& /*unused*/) { return "log1p"; }
std::string_view fault_of(const Log1p& /*unused*/) { return {}; }

std::string spelling(const Sqrt& /*unused*/) { return "sqrt"; }
std::string_view fault_of(const Sqrt& /*unused*/) { return {}; }

std::string spelling(const Power& power) { return fmt::format("power({})", power.exponent); }
std::string_view fault_of(const Power& power) {
  constexpr double kLargestExponent = 128;
  return unless(is_nonzero_float(power.exponent) && std::abs(power.exponent) <= kLargestExponent,
                "power needs an exponent from -128 to 128, other than 0");
}

std::string spelling(const Anomaly& anomaly) {
  return anomaly.period == Anomaly::Period::month ? "anomaly(month)" : "anomaly(day_of_year)";
}
std::string_view fault_of(const Anomaly& /*unused*/) { return {}; }

std::string spelling(const Difference& difference) {
  return fmt::format("difference({})", difference.from ? format_time_offset(*difference.from) : "previous");
}
std::string_view fault_of(const Difference& difference) {
  const Index amount = difference.from ? amount_of(*difference.from) : 0;
  return unless(amount > -kHuge && amount < kHuge, "difference needs an offset nearer to the anchor");
}

/// Without their folders, so that a job may move. States hold this text, so a URL loses its query, which may be a
/// secret.
std::string spelling(const StatisticsFiles& files) {
  const auto name = [](const std::string& path) {
    const std::size_t end = is_url(path) ? path.find('?') : path.size();
    return std::filesystem::path{path.substr(0, end)}.filename().string();
  };
  if (!files.min.empty()) return fmt::format("normalise(min {}, max {})", name(files.min), name(files.max));
  return fmt::format("normalise(mean {}, std {})", files.mean.empty() ? "0" : name(files.mean), name(files.std));
}
std::string_view fault_of(const StatisticsFiles& files) {
  const bool by_deviation = !files.std.empty() && files.min.empty() && files.max.empty();
  const bool by_range = !files.min.empty() && !files.max.empty() && files.mean.empty() && files.std.empty();
  return unless(by_deviation || by_range, "normalise needs files for mean and std, for std alone, or for min and max");
}

std::string spelling(const Normalise& normalise) {
  if (normalise.method == Normalise::Method::from_files) return spelling(normalise.files);
  const std::string over = normalise.over.empty() ? "" : fmt::format(" over {}", fmt::join(normalise.over, " "));
  if (normalise.method == Normalise::Method::mean_std) return fmt::format("normalise(mean_std{})", over);
  if (normalise.method == Normalise::Method::min_max) return fmt::format("normalise(min_max{})", over);
  if (normalise.method == Normalise::Method::std) return fmt::format("normalise(std{})", over);
  return fmt::format("normalise([{}], [{}])", fmt::join(normalise.centre, ", "), fmt::join(normalise.spread, ", "));
}
std::string_view fault_of(const Normalise& normalise) {
  const std::vector<double>& centre = normalise.centre;
  const std::vector<double>& spread = normalise.spread;
  const StatisticsFiles& files = normalise.files;
  const bool is_given = normalise.method == Normalise::Method::given;
  const bool is_from_files = normalise.method == Normalise::Method::from_files;
  if (!is_given && !(centre.empty() && spread.empty())) return "normalise takes numbers only with Method::given";
  if (!is_from_files && !(files.mean + files.std + files.min + files.max).empty())
    return "normalise takes files only with Method::from_files";
  if (!is_given && !is_from_files) return {};
  if (!normalise.over.empty()) return "over pools statistics, and given numbers need none; remove it";
  if (is_from_files) return fault_of(files);
  const auto usable = [](double value) { return value > 0 && fits_float(value) && fits_float(1 / value); };
  return unless(!centre.empty() && std::all_of(centre.begin(), centre.end(), fits_float) && !spread.empty() &&
                    std::all_of(spread.begin(), spread.end(), usable),
                "normalise needs finite numbers, with std above 0 or max above min");
}

template <class Kind>
Index count_transforms(const Field& field) {
  return std::count_if(field.transform.begin(), field.transform.end(),
                       [](const Transform& transform) { return std::holds_alternative<Kind>(transform); });
}

}  // namespace

std::string_view name_of_learnt(Normalise::Method method) {
  if (method == Normalise::Method::mean_std) return "mean_std";
  if (method == Normalise::Method::min_max) return "min_max";
  return method == Normalise::Method::std ? "std" : "";
}

bool learns_from_training(const Transform& transform) {
  const auto* normalise = std::get_if<Normalise>(&transform);
  return normalise != nullptr ? !name_of_learnt(normalise->method).empty() : std::holds_alternative<Anomaly>(transform);
}

std::string format_transform(const Transform& transform) {
  const std::string text = std::visit([](const auto& step) { return spelling(step); }, transform);
  const VariableList& vars = vars_of(transform);
  return vars.empty() ? text : fmt::format("{} of {}", text, fmt::join(vars, " "));
}

std::string find_transform_fault(const Field& field) {
  if (std::ssize(field.transform) > kMaxTransforms)
    return fmt::format("has more than {} steps; merge some", kMaxTransforms);
  for (const Transform& transform : field.transform) {
    const std::string_view fault = std::visit([](const auto& step) { return fault_of(step); }, transform);
    if (!fault.empty()) return std::string{fault};
    if (std::holds_alternative<Normalise>(transform) && vars_of(transform).empty() &&
        count_transforms<Normalise>(field) > 1) {
      return "may hold one normalise for each variable; remove the repeat, or give each its own vars";
    }
  }
  if (count_transforms<Anomaly>(field) > 1 || count_transforms<Difference>(field) > 1)
    return "may hold one anomaly and one difference; remove the repeat";
  return {};
}

}  // namespace gridstream
