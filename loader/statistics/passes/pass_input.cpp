#include "loader/statistics/passes/pass_input.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "config/transforms.hpp"
#include "core/values/dates.hpp"
#include "core/values/random.hpp"
#include "loader/statistics/passes/reading/pass_values.hpp"

namespace gridstream {
namespace {

constexpr Index kHoursInDay = kDay / kHour;

/// Chooses among the steps of one day so that each hour is chosen about as often as it is offered.
class HourBalance {
 public:
  explicit HourBalance(const Timeline& timeline) : timeline_(timeline) {}

  /// The seed keeps the hours from coming round in a fixed order, which could fall in step with the seasons.
  Index choose(std::span<const Index> offered, Seed seed) {
    for (const Index step : offered) owed_[hour_of(step)] += ratio(1, std::ssize(offered));
    const auto urgency = [&](Index step) { return owed_[hour_of(step)] + (seed / hour_of(step)).unit(); };
    const Index chosen =
        *std::max_element(offered.begin(), offered.end(), [&](Index a, Index b) { return urgency(a) < urgency(b); });
    owed_[hour_of(chosen)] -= 1;
    return chosen;
  }

 private:
  [[nodiscard]] Index hour_of(Index step) const { return floor_mod(timeline_.times[step], kDay) / kHour; }

  const Timeline& timeline_;
  std::array<double, kHoursInDay> owed_{};  ///< How many more times each hour should have been chosen.
};

/// The steps of `share` that lie within a day from its `first`, going round its end.
std::vector<Index> day_from(const Timeline& timeline, std::span<const Index> share, Index first) {
  std::vector<Index> day{share[first]};
  Index elapsed = 0;
  for (Index i = 1; timeline.has_dates() && i < std::ssize(share); ++i) {
    const Index step = share[(first + i) % std::ssize(share)];
    elapsed += step > day.back() ? timeline.times[step] - timeline.times[day.back()] : timeline.cadence;
    if (elapsed >= kDay) break;
    day.push_back(step);
  }
  return day;
}

/// The steps whose sums and differences lie within the split. Others would give no value.
std::vector<Index> steps_with_values(const PassInput& input) {
  const Footprint& footprint = *input.footprint;
  const Range stored{0, input.field().stored_channels()};
  std::vector<Index> summed;  // One channel of each such variable.
  for (const Variable& variable : std::span{input.series().variables}.first(input.field().given_variables())) {
    if (input.field().takes_sums(variable.channels.begin)) summed.push_back(variable.channels.begin);
  }
  const auto has_sums = [&](Index step) {
    const auto is_whole = [&](Index channel) { return static_cast<bool>(footprint.steps_under(step, channel)); };
    return std::all_of(summed.begin(), summed.end(), is_whole);
  };
  const auto lags = has_difference(input, stored) ? difference_lags(input.field()) : std::vector<TimeOffset>{};
  std::vector<Index> steps;
  for (Index step = input.extent.steps.begin; step < input.extent.steps.end; ++step) {
    const auto has_base = [&](const TimeOffset& lag) {
      const auto base = footprint.step_at(step, lag);
      return base && has_sums(*base);
    };
    if (!input.extent.has(step) || !has_sums(step)) continue;
    if (lags.empty() || std::any_of(lags.begin(), lags.end(), has_base)) steps.push_back(step);
  }
  return steps;
}

}  // namespace

Index PassInput::channels_read() const {
  Index channels = 0;
  for (const Index variable : variables) channels += series().variables[variable].channels.size();
  return channels;
}

bool PassInput::files_means_earlier() const {
  return series().timeline.filed_under(0) != 0 && find_transform<Anomaly>(*field().spec) != nullptr;
}

bool PassInput::is_plain() const {
  if (scores_job_cells || reads_other_steps(*this, {0, field().stored_channels()}) || files_means_earlier())
    return false;
  const std::vector<Variable>& all = series().variables;
  const auto is_as_stored = [](const Variable& one) { return one.packing_rules.empty() && !one.is_derived; };
  return sample.empty() && over.empty() && variables.size() == all.size() &&
         std::all_of(all.begin(), all.end(), is_as_stored);
}

std::vector<Range> PassInput::variables_by_array() const {
  const auto array_of = [&](Index variable) { return series().variables[variable].description->shared_layout; };
  std::vector<Range> groups;
  for (const Index variable : variables) {
    const bool joins = !groups.empty() && groups.back().end == variable && array_of(variable) &&
                       array_of(variable) == array_of(variable - 1);
    if (!joins) groups.push_back({variable, variable});
    ++groups.back().end;
  }
  return groups;
}

Index count_steps(const Extent& extent, Range steps) {
  if (!extent.kept) return steps.size();
  return std::count(extent.kept->begin() + steps.begin, extent.kept->begin() + steps.end, true);
}

// The steps are cut into `count` equal shares, and each gives one. Its place in the share moves on by the golden ratio,
// so that 40 steps of 40 years fall in all seasons. The hour is then chosen within a day of that place.
void take_sample(PassInput& input, Index count) {
  if (count >= input.split_steps) return;
  Extent& extent = input.extent;
  const Timeline& timeline = extent.series->timeline;
  const std::vector<Index> steps = steps_with_values(input);
  if (count >= std::ssize(steps)) return;

  HourBalance hours{timeline};
  std::vector<bool> kept(timeline.steps());
  for (Index i = 0; i < count; ++i) {
    const Index begin = mul_add_div(i, std::ssize(steps), 0, count);
    const auto share = std::span{steps}.subspan(begin, mul_add_div(i + 1, std::ssize(steps), 0, count) - begin);
    const double place = std::fmod(0.5 + static_cast<double>(i) * std::numbers::phi, 1);
    const auto first = static_cast<Index>(place * static_cast<double>(share.size()));
    input.sample.push_back(hours.choose(day_from(timeline, share, first), Seed{0} / i));
    kept[input.sample.back()] = true;
  }
  extent.kept = std::make_shared<const std::vector<bool>>(std::move(kept));
}

}  // namespace gridstream
