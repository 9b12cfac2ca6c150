// Seeded random jobs against a plain reference in double: values, masks, times, coordinates and anchors.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "config/values.hpp"
#include "core/values/dates.hpp"
#include "tests/support/loading.hpp"
#include "tests/support/random_job.hpp"

namespace gridstream::test {
namespace {

using RandomJobs = Test;

/// Cells of the job's grid, each a row and a column, whose mean is one cell of a batch.
using Cells = std::vector<std::pair<Index, Index>>;

/// A step of a field, and the one that a difference subtracts from it.
struct StepPair {
  Index step, before;
};

Index place_of_value(std::span<const double> axis, double wanted) {
  const auto is_same = [&](double value) { return std::abs(std::remainder(value - wanted, 360)) < 1e-6; };
  return std::find_if(axis.begin(), axis.end(), is_same) - axis.begin();
}

/// One field, worked out a cell at a time from its stored values.
class Reference {
 public:
  Reference(const Job& job, const Field& field, const Reader& grid)
      : field_(field),
        grid_(grid),
        reader_(job, field.name, {}, {.note = [](std::string_view /*said by the dataset*/) {}}),
        times_(reader_.times()),
        stored_(values_of(reader_)) {
    for (const double latitude : grid.y()) rows_.push_back(place_of_value(reader_.y(), latitude));
    for (const double longitude : grid.x()) columns_.push_back(place_of_value(reader_.x(), longitude));
    if (offsets_.empty()) offsets_ = {Index{0}};
  }

  [[nodiscard]] Index channels() const { return 2 + std::ssize(field_.computed); }
  [[nodiscard]] Time time_at(Index step) const { return times_[step]; }

  /// For each of the field's times. Empty if the anchor gives no sample.
  [[nodiscard]] std::vector<StepPair> steps_at(Time anchor) const {
    std::vector<StepPair> pairs;
    for (Index time = 0; time < std::ssize(offsets_); ++time) {
      const StepPair pair{find(anchor, offsets_[time]), find(anchor, offset_before(time))};
      if (std::min(pair.step, pair.before) < (sums(1) ? 1 : 0)) return {};
      pairs.push_back(pair);
    }
    return pairs;
  }

  /// After the first `length` transforms.
  [[nodiscard]] double value(Index length, StepPair at, Index channel, const Cells& cells) const {
    if (length == 0)
      return mean_over(cells, [&](Index row, Index column) { return raw(at.step, channel, row, column); });
    const Transform& transform = field_.transform[length - 1];
    const double x = value(length - 1, at, channel, cells);
    if (!is_for(transform, channel)) return x;
    if (const auto* clip = std::get_if<Clip>(&transform))
      return std::isnan(x) ? x : std::clamp(x, clip->low, clip->high);
    if (const auto* fill = std::get_if<Fill>(&transform)) return std::isnan(x) ? fill->value : x;
    if (const auto* scale = std::get_if<Scale>(&transform)) return x * scale->factor;
    if (const auto* offset = std::get_if<Offset>(&transform)) return x + offset->amount;
    if (const auto* log = std::get_if<Log>(&transform)) return std::log(x + log->offset);
    if (const auto* power = std::get_if<Power>(&transform)) return std::pow(x, power->exponent);
    if (std::holds_alternative<Log1p>(transform)) return std::log1p(x);
    if (std::holds_alternative<Sqrt>(transform)) return std::sqrt(x);
    if (std::holds_alternative<Difference>(transform))
      return x - value(length - 1, {at.before, at.before}, channel, cells);
    if (std::holds_alternative<Anomaly>(transform)) {
      return x - mean_over(cells, [&](Index row, Index column) {
               return std::isnan(raw(at.step, channel, row, column)) ? kNaN
                                                                     : climatology(length - 1, channel, row, column);
             });
    }
    const auto [centre, spread] = scale_of(length - 1, channel);
    return (x - centre) / (spread > 0 ? spread : 1);
  }

  [[nodiscard]] bool is_valid(StepPair at, Index channel, const Cells& cells) const {
    for (Index length = 0; length <= std::ssize(field_.transform); ++length) {
      if (std::isnan(value(length, at, channel, cells))) return false;
      const Transform* next = length < std::ssize(field_.transform) ? &field_.transform[length] : nullptr;
      if (next == nullptr || !std::holds_alternative<Difference>(*next) || !is_for(*next, channel)) continue;
      for (Index before = 0; before <= length; ++before) {
        if (std::isnan(value(before, {at.before}, channel, cells))) return false;
      }
    }
    return true;
  }

 private:
  template <class Value>
  static double mean_over(const Cells& cells, Value value_at) {
    double sum = 0;
    double count = 0;
    for (const auto& [row, column] : cells) {
      const double x = value_at(row, column);
      if (std::isnan(x)) continue;
      sum += x;
      ++count;
    }
    return sum / count;
  }

  static bool is_for(const Transform& transform, Index channel) {
    if (channel >= 2) return vars_of(transform).empty() && !std::holds_alternative<Anomaly>(transform);
    return vars_of(transform).empty() || vars_of(transform)[0] == (channel == 0 ? "a" : "b");
  }

  [[nodiscard]] bool sums(Index channel) const {
    return channel == 1 && !(field_.accumulate.empty() && field_.average.empty());
  }

  [[nodiscard]] TimeOffset offset_before(Index time) const {
    const auto* difference = find_transform<Difference>(field_);
    if (difference == nullptr) return offsets_[time];
    if (difference->from) return *difference->from;
    if (time > 0) return offsets_[time - 1];
    if (offsets_.size() == 1) return Index{-1};
    return with_amount(offsets_[0], 2 * amount_of(offsets_[0]) - amount_of(offsets_[1]));
  }

  /// -1 if there is no such step.
  [[nodiscard]] Index find(Time anchor, const TimeOffset& offset) const {
    const Time wanted = anchor + (is_in_steps(offset) ? 0 : amount_of(offset));
    const auto is_near = [&](Time time) { return std::abs(time - wanted) <= field_.tolerance.count(); };
    const auto near = std::find_if(times_.begin(), times_.end(), is_near);
    const Index step = near - times_.begin() + (is_in_steps(offset) ? amount_of(offset) : 0);
    return near == times_.end() || step >= std::ssize(times_) ? -1 : step;
  }

  [[nodiscard]] double raw(Index step, Index channel, Index row, Index column) const {
    if (channel == 2) return std::fmod(ratio(floor_mod(times_[step], kDay), kHour) + grid_.x()[column] / 15, 24);
    if (channel == 3) return std::cos(grid_.y()[row] * std::numbers::pi / 180);
    const auto stored = [&](Index at) {
      return stored_[((at * 2 + channel) * std::ssize(reader_.y()) + rows_[row]) * std::ssize(reader_.x()) +
                     columns_[column]];
    };
    if (!sums(channel)) return stored(step);
    return step == 0 ? kNaN : (stored(step - 1) + stored(step)) / (field_.average.empty() ? 1 : 2);
  }

  /// The pairs that statistics of the values after `length` transforms are taken from: every step, and once there is
  /// a difference, with each distance that the field's times have from what they subtract.
  [[nodiscard]] std::vector<StepPair> training_pairs(Index length, Index channel) const {
    const auto subtracts = [&](const Transform& t) {
      return std::holds_alternative<Difference>(t) && is_for(t, channel);
    };
    const bool has_difference = std::any_of(field_.transform.begin(), field_.transform.begin() + length, subtracts);
    std::vector<StepPair> pairs;
    for (Index step = 0; step < std::ssize(times_); ++step) {
      if (!has_difference) pairs.push_back({step, step});
      for (Index time = 0; has_difference && time < std::ssize(offsets_); ++time) {
        const TimeOffset& own = offsets_[time];
        const TimeOffset base = offset_before(time);
        const Index before =
            find(times_[step], with_amount(amount_of(own) != 0 ? own : base, amount_of(base) - amount_of(own)));
        if (before >= 0) pairs.push_back({step, before});
      }
    }
    return pairs;
  }

  [[nodiscard]] double climatology(Index length, Index channel, Index row, Index column) const {
    const auto [known, is_new] = climatology_.try_emplace({channel, row, column});
    if (!is_new) return known->second;
    Cells pairs;
    for (const StepPair pair : training_pairs(length, channel)) pairs.emplace_back(pair.step, pair.before);
    return known->second = mean_over(pairs, [&](Index step, Index before) {
             return value(length, {step, before}, channel, {{row, column}});
           });
  }

  [[nodiscard]] std::pair<double, double> scale_of(Index place, Index channel) const {
    const auto& normalise = std::get<Normalise>(field_.transform[place]);
    if (normalise.method == Normalise::Method::given) return {normalise.centre[0], normalise.spread[0]};
    const auto [known, is_new] = scales_.try_emplace(channel);
    if (!is_new) return known->second;
    Numbers all;
    for (const StepPair pair : training_pairs(place, channel)) {
      for (Index cell = 0; cell < std::ssize(rows_) * std::ssize(columns_); ++cell)
        all.push_back(value(place, pair, channel, {{cell / std::ssize(columns_), cell % std::ssize(columns_)}}));
    }
    std::erase_if(all, [](double x) { return std::isnan(x); });
    double mean = 0;
    double variance = 0;
    for (const double x : all) mean += x / static_cast<double>(all.size());
    for (const double x : all) variance += (x - mean) * (x - mean) / static_cast<double>(all.size());
    const auto [low, high] = std::minmax_element(all.begin(), all.end());
    if (normalise.method == Normalise::Method::min_max) return known->second = {*low, *high - *low};
    return known->second = {normalise.method == Normalise::Method::std ? 0 : mean,
                            *low == *high ? 0 : std::sqrt(variance)};
  }

  const Field& field_;
  const Reader& grid_;
  Reader reader_;
  std::vector<Time> times_;
  Numbers stored_;
  std::vector<Index> rows_, columns_;  ///< The field's own, for each of the job's.
  std::vector<TimeOffset> offsets_ = field_.times;
  mutable std::map<std::array<Index, 3>, double> climatology_;
  mutable std::map<Index, std::pair<double, double>> scales_;
};

/// The cells behind each output cell of one sample; for points, found from their coordinates.
std::vector<Cells> sources(const Job& job, const Field& field, const Reader& grid, const Copy::Field& out,
                           const Key& key, Index sample) {
  const Subsample::Method method = field.subsample.method;
  const Index size = field.subsample.size;
  std::vector<Cells> all;
  if (method == Subsample::Method::points) {
    for (Index i = sample * size; i < (sample + 1) * size; ++i) {
      all.push_back(std::isnan(out.y[i])
                        ? Cells{}
                        : Cells{{place_of_value(grid.y(), out.y[i]), place_of_value(grid.x(), out.x[i])}});
    }
    return all;
  }
  const auto [rows, columns] = *job.patch.size;
  const Index side = method == Subsample::Method::mean ? size : 1;
  for (Index y = 0; y < rows; y += size) {
    for (Index x = 0; x < columns; x += size) {
      Cells& cells = all.emplace_back();
      for (Index i = 0; i < side * side; ++i) {
        if (y + i / side < rows && x + i % side < columns)
          cells.emplace_back(key.row + y + i / side, (key.column + x + i % side) % std::ssize(grid.x()));
      }
    }
  }
  return all;
}

/// Each coordinate of a patch lies halfway between the first and the last cell behind it.
void expect_coordinates(const Reader& grid, const std::vector<Cells>& cells, const Copy::Field& out, Index sample) {
  const Index rows = out.shape[3];
  const Index columns = out.shape[4];
  for (Index i = 0; i < rows * columns; ++i) {
    const auto [first_row, first_column] = cells[i].front();
    const auto [last_row, last_column] = cells[i].back();
    const double east = std::remainder(grid.x()[last_column] - grid.x()[first_column], 360);
    ASSERT_NEAR(out.y[sample * rows + i / columns], (grid.y()[first_row] + grid.y()[last_row]) / 2, 1e-9);
    ASSERT_NEAR(std::remainder(out.x[sample * columns + i % columns] - grid.x()[first_column] - east / 2, 360), 0,
                1e-9);
  }
}

void expect_reference(const Job& job, Index number, const Reader& grid, const Reference& reference, const Copy& batch) {
  const Field& field = job.fields[number];
  const Copy::Field& out = batch.fields[number];
  const bool points = field.subsample.method == Subsample::Method::points;
  const Index channels = reference.channels();
  Numbers expected;
  std::string mask;
  std::vector<Time> times;
  for (Index sample = 0; sample < std::ssize(batch.samples); ++sample) {
    const Key key = batch.samples[sample].key;
    const auto cells = sources(job, field, grid, out, key, sample);
    const Index count = std::ssize(cells);
    if (!points) expect_coordinates(grid, cells, out, sample);
    for (const StepPair steps : reference.steps_at(grid.times()[key.step])) {
      times.push_back(reference.time_at(steps.step));
      for (Index i = 0; i < channels * count; ++i) {
        const Index channel = points ? i % channels : i / count;
        const Cells& behind = cells[points ? i / channels : i % count];
        expected.push_back(reference.value(std::ssize(field.transform), steps, channel, behind));
        if (field.mask) mask += reference.is_valid(steps, channel, behind) ? '\1' : '\0';
      }
    }
  }
  EXPECT_EQ(out.times, times) << field.name;
  EXPECT_TRUE(close(out.values, expected, 1e-4)) << field.name;
  EXPECT_TRUE(out.mask == mask) << field.name;
}

TEST_F(RandomJobs, MatchAReferenceInDouble) {
  for_seeds(80, [&](Dice& dice) {
    Job job = random_job(dice);
    for (Field& field : job.fields) field.dtype = DType::float32;
    Job strained = job;
    strained.threads = dice.pick({1, 2, 64});
    if (dice.flip()) strained.memory.host_bytes = Dataset{job, hooks()}.describe().memory.least_budget_bytes;
    const auto batches = epoch_of(Dataset{strained, hooks()});
    const Reader grid{job, "one"};
    const std::array references{Reference{job, job.fields[0], grid}, Reference{job, job.fields[1], grid}};
    for (const Copy& batch : batches) {
      for (const Index field : {0, 1}) expect_reference(job, field, grid, references[field], batch);
    }
    Index anchors = 0;
    for (const Time time : grid.times()) {
      const bool is_on_stride = !job.splits[0].every || time % amount_of(*job.splits[0].every) == 0;
      if (is_on_stride && !references[0].steps_at(time).empty() && !references[1].steps_at(time).empty()) ++anchors;
    }
    EXPECT_EQ(std::ssize(batches), anchors * *job.splits[0].per_step / *job.batch);
  });
}

TEST_F(RandomJobs, InvertGivesBackPhysicalValues) {
  for_seeds(30, [&](Dice& dice) {
    Job job = random_job(dice);
    job.fields.resize(1);
    Field& field = job.fields[0];
    field.dtype = DType::float32;
    field.transform = {dice.pick<Transform>({Log1p{}, Log{0.5}, Sqrt{}, Power{1.5}}),
                       Scale{3, {"b"}},
                       Offset{2},
                       Anomaly{.vars = {"a"}},
                       dice.pick<Difference>({{}, {Index{0}}, {.vars = {"a"}}}),
                       Normalise{Normalise::Method::given, {1}, {7}}};
    const Dataset data{job, hooks()};
    const Batch batch = *data.stream().next();
    const Copy copy{batch};
    std::vector<float> values(copy.fields[0].values.begin(), copy.fields[0].values.end());
    data.invert(batch, "one", values);

    const Reader grid{job, "one"};
    const Reference reference{job, field, grid};
    const bool points = field.subsample.method == Subsample::Method::points;
    const bool chains = !find_transform<Difference>(field)->from;
    Numbers expected;
    for (Index sample = 0; sample < std::ssize(copy.samples); ++sample) {
      const auto cells = sources(job, field, grid, copy.fields[0], copy.samples[sample].key, sample);
      const Index count = std::ssize(cells);
      std::vector<bool> is_lost(reference.channels() * count);  // A chain of differences ends at a missing cell.
      for (const StepPair steps : reference.steps_at(grid.times()[copy.samples[sample].key.step])) {
        for (Index i = 0; i < std::ssize(is_lost); ++i) {
          const Index channel = points ? i % reference.channels() : i / count;
          const Cells& behind = cells[points ? i / reference.channels() : i % count];
          const bool subtracts = vars_of(field.transform[4]).empty() || channel == 0;
          is_lost[i] = (chains && subtracts && is_lost[i]) || !reference.is_valid(steps, channel, behind);
          expected.push_back(is_lost[i] ? kNaN : reference.value(0, steps, channel, behind));
        }
      }
    }
    EXPECT_TRUE(close({values.begin(), values.end()}, expected, 5e-3));
  });
}

}  // namespace
}  // namespace gridstream::test
