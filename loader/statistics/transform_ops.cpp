#include "loader/statistics/transform_ops.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/text.hpp"

namespace gridstream {
namespace {

Op fixed_op(const Transform& transform) {
  if (const auto* clip = std::get_if<Clip>(&transform))
    return {Op::Kind::clip, to_float(clip->low), to_float(clip->high)};
  if (const auto* fill = std::get_if<Fill>(&transform)) return {Op::Kind::fill, to_float(fill->value)};
  if (const auto* scale = std::get_if<Scale>(&transform)) return {Op::Kind::affine, 0, to_float(scale->factor)};
  return {std::holds_alternative<Log1p>(transform) ? Op::Kind::log1p : Op::Kind::anomaly};
}

std::vector<Op> ops_from_numbers(const FieldData& field, const Normalise& normalise) {
  const auto at = [](const std::vector<double>& numbers, Index channel) {
    return numbers[numbers.size() == 1 ? 0 : channel];
  };
  std::vector<Op> ops;
  ops.reserve(field.channels());
  for (Index channel = 0; channel < field.channels(); ++channel) {
    ops.push_back(
        {Op::Kind::affine, to_float(at(normalise.centre, channel)), to_float(1 / at(normalise.spread, channel))});
  }
  return ops;
}

std::vector<Op> ops_from_statistics(const FieldData& field, const Normalise& normalise,
                                    std::span<const ChannelStatistics> statistics, Reporter& reporter) {
  const bool by_range = normalise.method == Normalise::Method::min_max;
  std::vector<Op> ops;
  std::vector<std::string> flat;
  for (const ChannelStatistics& channel : statistics) {
    const double centre = by_range ? channel.min : channel.mean;
    const double spread = by_range ? channel.max - channel.min : channel.std;
    const bool usable = spread >= std::numeric_limits<float>::min();
    if (!usable) flat.push_back(channel.name);
    ops.push_back({Op::Kind::affine, channel.count > 0 ? to_float(centre) : 0, usable ? to_float(1 / spread) : 1});
  }
  if (!flat.empty()) {
    reporter.note(
        fmt::format("field '{}': constant or missing throughout the training split, so shifted but not scaled: {}",
                    field.spec->name, abridge(flat, 6)));
  }
  return ops;
}

}  // namespace

Index scored_length(const Field& field) {
  return std::min({place_of<Normalise>(field), place_of<Fill>(field), place_of<Anomaly>(field)});
}

Index monotonic_from(const Field& field) {
  // Every transform but anomaly keeps or reverses the order of values. A logarithm may make an extreme missing.
  Index length = place_of<Normalise>(field);
  for (Index i = 0; i < std::ssize(field.transform); ++i) {
    const Transform& transform = field.transform[i];
    if (std::holds_alternative<Anomaly>(transform) || std::holds_alternative<Log1p>(transform))
      length = std::max(length, i + 1);
  }
  return length;
}

float to_float(double value) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (value > kLargest) return kInfinity;
  if (value < -kLargest) return -kInfinity;
  return static_cast<float>(value);
}

std::vector<Op> ops_of(const FieldData& field, const Transform& transform, StatisticsSource statistics,
                       Reporter& reporter) {
  const auto* normalise = std::get_if<Normalise>(&transform);
  if (normalise == nullptr) {
    std::vector<Op> ops(field.channels(), fixed_op(transform));
    return ops;
  }
  if (normalise->method == Normalise::Method::given) return ops_from_numbers(field, *normalise);
  return ops_from_statistics(field, *normalise, statistics(), reporter);
}

}  // namespace gridstream
