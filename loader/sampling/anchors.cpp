#include "loader/sampling/anchors.hpp"

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {

Anchors::Anchors(const OpenedJob& opened, const Split& split, std::vector<Footprint> footprints)
    : footprints_(std::move(footprints)) {
  const auto& fields = opened.fields();
  for (const FieldData& field : fields) {
    const auto same_series = [&](const FieldData& other) {
      return other.series.files == field.series.files && other.series.timeline.times == field.series.timeline.times;
    };
    series_groups_.push_back(std::find_if(fields.begin(), fields.end(), same_series) - fields.begin());
  }
  std::vector<Index> misses(fields.size());
  const Range candidates = footprints_[opened.anchor_field_number()].extent().steps;
  for (Index candidate = candidates.begin; candidate < candidates.end; ++candidate) {
    bool complete = true;
    for (Index field = 0; field < std::ssize(fields); ++field) {
      if (footprints_[field].is_complete(candidate)) continue;
      complete = false;
      ++misses[field];
    }
    if (complete) anchor_steps_.push_back(static_cast<std::int32_t>(candidate));
  }
  anchor_steps_.shrink_to_fit();
  if (count() > 0) return;
  const FieldData& worst = fields[std::max_element(misses.begin(), misses.end()) - misses.begin()];
  const Timeline& timeline = worst.series.timeline;
  const std::string spacing = timeline.has_dates() && timeline.cadence > 0
                                  ? fmt::format(", {} apart from {}", format_duration(timeline.cadence),
                                                format_time(timeline.times[0], timeline.calendar))
                                  : "";
  fail_at(opened.job().origin, key_of(*worst.spec, "times"),
          fmt::format("split '{}' has no time at which every field has all of its times; {} starts a series of {}{}; "
                      "ask for fewer times (--steps), widen the split, or set a tolerance",
                      split.name, worst.series.files[0]->shown, count_of(timeline.steps(), "step"), spacing));
}

void Anchors::steps_in_use(Range anchors, Index field, std::vector<Range>& out) const {
  out.clear();
  for (Index other = 0; other < std::ssize(series_groups_); ++other) {
    if (series_groups_[other] != series_groups_[field]) continue;
    for (Index time = 0; time < footprints_[other].field().times(); ++time) {
      out.push_back({step(anchors.begin, other, time), step(anchors.end - 1, other, time) + 1});
    }
  }
  std::sort(out.begin(), out.end(), [](Range a, Range b) { return a.begin < b.begin; });
  std::size_t last = 0;
  for (const Range range : out) {
    if (range.begin > out[last].end) out[++last] = range;
    out[last].end = std::max(out[last].end, range.end);
  }
  out.resize(last + 1);
}

}  // namespace gridstream
