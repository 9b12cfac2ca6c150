// What a batch holds: fields matched in time and space, subsampled and transformed, against a reference in double.

#include <algorithm>
#include <cmath>
#include <set>

#include "core/dates.hpp"
#include "tests/support/loading.hpp"
#include "tests/support/random_job.hpp"

namespace gridstream::test {
namespace {

using Fields = Test;

/// A field's physical values [step, channel, row, column], and its transforms done the plain way.
class Reference {
 public:
  Reference(const Job& job, const Field& field)
      : field_(field),
        reader_(job, field.name),
        shape_(reader_.shape()),
        raw_(values_of(reader_)),
        cells_(shape_[2] * shape_[3]) {
    Numbers values = raw_;
    for (const Transform& transform : field.transform) {
      if (std::holds_alternative<Anomaly>(transform)) find_climatology(values);
      if (const auto* normalise = std::get_if<Normalise>(&transform)) find_scales(values, normalise->method);
      for (Index i = 0; i < std::ssize(values); ++i)
        values[i] = apply(transform, values[i], i / cells_ % shape_[1], climatology_[i % (shape_[1] * cells_)]);
    }
  }

  /// The output for the mean of some cells, each a row and a column, and whether it is valid.
  [[nodiscard]] std::pair<double, bool> at(Index step, Index channel,
                                           const std::vector<std::pair<Index, Index>>& cells) const {
    double sum = 0;
    double baseline = 0;
    double count = 0;
    for (const auto& [row, column] : cells) {
      const Index cell = channel * cells_ + row * shape_[3] + column % shape_[3];
      const double value = raw_[step * shape_[1] * cells_ + cell];
      if (std::isnan(value)) continue;
      sum += value;
      baseline += climatology_[cell];
      ++count;
    }
    double value = sum / count;
    for (const Transform& transform : field_.transform) value = apply(transform, value, channel, baseline / count);
    return {value, count > 0};
  }

  [[nodiscard]] const Reader& reader() const { return reader_; }

 private:
  void find_climatology(const Numbers& values) {
    for (std::size_t cell = 0; cell < climatology_.size(); ++cell) {
      double count = 0;
      for (std::size_t i = cell; i < values.size(); i += climatology_.size()) {
        climatology_[cell] += std::isnan(values[i]) ? 0 : values[i];
        count += std::isnan(values[i]) ? 0 : 1;
      }
      climatology_[cell] /= count;
    }
  }

  void find_scales(const Numbers& values, Normalise::Method method) {
    for (Index channel = 0; channel < shape_[1]; ++channel) {
      Numbers own;
      for (Index i = 0; i < std::ssize(values); ++i) {
        if (i / cells_ % shape_[1] == channel && !std::isnan(values[i])) own.push_back(values[i]);
      }
      double mean = 0;
      double variance = 0;
      for (const double value : own) mean += value / static_cast<double>(own.size());
      for (const double value : own) variance += (value - mean) * (value - mean) / static_cast<double>(own.size());
      const auto [low, high] = std::minmax_element(own.begin(), own.end());
      scales_.push_back(method == Normalise::Method::min_max ? std::pair{*low, *high - *low}
                                                             : std::pair{mean, std::sqrt(variance)});
    }
  }

  [[nodiscard]] double apply(const Transform& transform, double x, Index channel, double baseline) const {
    if (const auto* clip = std::get_if<Clip>(&transform))
      return std::isnan(x) ? x : std::clamp(x, clip->low, clip->high);
    if (const auto* fill = std::get_if<Fill>(&transform)) return std::isnan(x) ? fill->value : x;
    if (const auto* scale = std::get_if<Scale>(&transform)) return x * scale->factor;
    if (std::holds_alternative<Log1p>(transform)) return std::log1p(x);
    if (std::holds_alternative<Anomaly>(transform)) return x - baseline;
    return (x - scales_[channel].first) / (scales_[channel].second > 0 ? scales_[channel].second : 1);
  }

  const Field& field_;
  Reader reader_;
  Reader::Shape shape_;
  Numbers raw_;
  Index cells_;
  Numbers climatology_ = Numbers(shape_[1] * cells_);
  std::vector<std::pair<double, double>> scales_;
};

using Cells = std::vector<std::pair<Index, Index>>;

/// The grid cells behind each output cell of one sample; for points, found from their coordinates.
std::vector<Cells> sources(const Job& job, const Field& field, const Reader& grid, const Copy::Field& out,
                           const Key& key, Index sample) {
  const auto [method, size] = field.subsample;
  std::vector<Cells> all;
  for (Index i = sample * size; method == Subsample::Method::points && i < (sample + 1) * size; ++i) {
    const auto place = [](std::span<const double> axis, double value) {
      return std::find(axis.begin(), axis.end(), value) - axis.begin();
    };
    all.push_back(std::isnan(out.y[i]) ? Cells{} : Cells{{place(grid.y(), out.y[i]), place(grid.x(), out.x[i])}});
  }
  const auto [rows, columns] = *job.patch.size;
  const Index window = method == Subsample::Method::mean ? size : 1;
  for (Index y = 0; method != Subsample::Method::points && y < rows; y += size) {
    for (Index x = 0; x < columns; x += size) {
      Cells& cells = all.emplace_back();
      for (Index i = 0; i < window * window; ++i) {
        if (y + i / window < rows && x + i % window < columns)
          cells.emplace_back(key.row + y + i / window, key.column + x + i % window);
      }
    }
  }
  return all;
}

void expect_reference(const Job& job, const Field& field, const Reference& reference, const Copy& batch,
                      const Copy::Field& out) {
  const bool points = field.subsample.method == Subsample::Method::points;
  Numbers expected;
  std::string mask;
  for (Index sample = 0; sample < std::ssize(batch.samples); ++sample) {
    const Key key = batch.samples[sample].key;
    const auto cells = sources(job, field, reference.reader(), out, key, sample);
    for (Index time = 0; time < out.shape[1]; ++time) {
      for (Index i = 0; i < 2 * std::ssize(cells); ++i) {
        const auto [value, valid] =
            reference.at(key.step + time + 1 - out.shape[1], points ? i % 2 : i / std::ssize(cells),
                         cells[points ? i / 2 : i % std::ssize(cells)]);
        expected.push_back(value);
        mask += valid ? '\1' : '\0';
      }
    }
  }
  EXPECT_TRUE(close(out.values, expected, 5e-5));
  EXPECT_TRUE(out.mask == (field.mask ? mask : ""));
}

TEST_F(Fields, EveryTransformAndSubsamplingMatchesAReferenceInDouble) {
  for_seeds(80, [&](Dice& dice) {
    Job job = random_job(dice);
    for (Field& field : job.fields) field.dtype = DType::float32;
    const auto batches = epoch_of(Dataset{job, hooks()});
    for (std::size_t i = 0; i < job.fields.size(); ++i) {
      const Reference reference{job, job.fields[i]};
      for (const Copy& batch : batches) expect_reference(job, job.fields[i], reference, batch, batch.fields[i]);
    }
  });
}

TEST_F(Fields, TheInverseGivesBackPhysicalValues) {
  for_seeds(25, [&](Dice& dice) {
    Job job = random_job(dice);
    job.fields.resize(1);
    job.fields[0].dtype = DType::float32;
    job.fields[0].transform.clear();
    const Copy physical = epoch_of(Dataset{job})[0];
    job.fields[0].transform = {Log1p{}, Scale{3}, Anomaly{}, Normalise{}};
    const Dataset data{job, hooks()};
    const Batch batch = *data.stream().next();
    const Numbers transformed = Copy{batch}.fields[0].values;
    std::vector<float> values(transformed.begin(), transformed.end());
    data.invert(batch, "one", values);
    EXPECT_TRUE(close({values.begin(), values.end()}, physical.fields[0].values, 1e-5));
  });
}

TEST_F(Fields, PointsAreDistinctValidEvenlySpreadAndPaddedOnlyWhenTheyRunOut) {
  write("a.nc", {.times = ramp(2), .lat = ramp(4), .lon = ramp(5), .value = [](double t, double y, double x) {
                   return x < 2 + t ? kNaN : y * 5 + x;
                 }});
  const Dataset data = open(
      "batch = 2\n[field.a]\nfiles = 'a.nc'\nsubsample = { points = 10 }\n[field.b]\nfiles = 'a.nc'\nsubsample = { "
      "points = 10 }\n[split.train]\nshuffle = 'none'");
  std::map<double, int> first_points;
  for (Index epoch = 0; epoch < 240; ++epoch) {
    const Copy batch = epoch_of(data, epoch)[0];
    const Numbers& values = batch.fields[0].values;
    ASSERT_EQ(std::count_if(values.begin(), values.begin() + 18, [](double value) { return std::isnan(value); }), 0);
    ASSERT_EQ(std::set(values.begin(), values.begin() + 10).size() +
                  std::set(values.begin() + 10, values.begin() + 18).size(),
              18U);
    ASSERT_TRUE(close({values[18], values[19], batch.fields[0].x[19]}, Numbers(3, kNaN)));
    ASSERT_NE(batch.fields[0].bytes, batch.fields[1].bytes);
    ++first_points[values[0]];
  }
  EXPECT_EQ(first_points.size(), 12U);
  for (const auto& entry : first_points) EXPECT_NEAR(entry.second, 20, 14);
}

TEST_F(Fields, FamiliesAreMatchedByTimeAndCoordinates) {
  write("hourly.nc", {.times = ramp(12, 0, 6), .lat = ramp(3, 2, -1), .lon = ramp(3, -1)});
  write("daily.nc", {.times = {12, 60}, .lat = ramp(5, -1), .lon = ramp(360)});
  write("static.nc", {.times = {200}, .lat = ramp(3), .lon = ramp(3, -1)});
  const auto batches = epoch_of(open(
      "batch = 1\n[field.terrain]\nfiles = 'static.nc'\n[field.state]\nfiles = 'hourly.nc'\ntimes = ['-6h', '0h']\n"
      "[field.sea]\nfiles = 'daily.nc'\ntolerance = '12h'\n[split.train]\nshuffle = 'none'"));
  // The second day has no daily step, and its midnight does not borrow the first day's.
  EXPECT_EQ(keys_of(batches), (std::vector<Key>{{1}, {2}, {3}, {8}, {9}, {10}, {11}}));
  const Copy& batch = batches[3];
  EXPECT_EQ(batch.fields[0].values[1], code(200, 2, 0));
  EXPECT_EQ(batch.fields[1].values[9], code(48, 2, -1));
  EXPECT_EQ(batch.fields[2].values[8], code(60, 0, 1));
  const Time start = *to_time({2020}, Calendar::standard);
  EXPECT_EQ(batch.fields[0].times, std::vector{kNoTime});
  EXPECT_EQ(batch.fields[1].times, (std::vector{start + 42 * kHour, start + 48 * kHour}));
  EXPECT_EQ(batch.fields[2].times, std::vector{start + 60 * kHour});
  EXPECT_TRUE(refuses([&] { open("[field.a]\nfiles = 'daily.nc'\n[field.b]\nfiles = 'hourly.nc'"); },
                      {"hourly.nc", "daily.nc", "does not hold the cells"}));
  EXPECT_TRUE(
      refuses([&] { open("[field.a]\nfiles = 'hourly.nc'\ntimes = ['0h', '1h']"); }, {"job.toml:3", "6h apart"}));
}

TEST_F(Fields, RegionsCrossEitherSeamAndCoordinatesFollowTheCells) {
  write("a.nc", {.times = {0}, .lat = ramp(4, 10, 10), .lon = ramp(12, 0, 30)});
  write("b.nc", {.times = {0}, .lat = ramp(4, 10, 10), .lon = ramp(12, -180, 30)});
  const auto field = [&](const std::string& file, const std::string& patch, const std::string& rest) {
    return epoch_of(
               open(fmt::format("[patch]\nsize = 'full'\n{}\n[field.data]\nfiles = '{}'\n{}", patch, file, rest)))[0]
        .fields[0];
  };
  const auto greenwich = field("a.nc", "lat = 'descending'\nlon = '-180..180'",
                               "[split.train]\nregion = { lat = [20, 35], lon = [-30, 45] }");
  EXPECT_EQ(greenwich.y, (Numbers{30, 20}));
  EXPECT_EQ(greenwich.x, (Numbers{-30, 0, 30}));
  EXPECT_EQ(greenwich.values, (Numbers{code(0, 30, 330), code(0, 30, 0), code(0, 30, 30), code(0, 20, 330),
                                       code(0, 20, 0), code(0, 20, 30)}));
  const auto date_line = field("b.nc", "", "subsample = { mean = 2 }\n[split.train]\nregion = { lon = [150, -150] }");
  EXPECT_EQ(date_line.y, (Numbers{15, 35}));
  EXPECT_EQ(date_line.x, (Numbers{165, -150}));
  const auto rotated = field("b.nc", "lon = '0..360'", "subsample = { stride = 5 }");
  EXPECT_EQ(rotated.x, (Numbers{0, 150, 300}));
  EXPECT_EQ(rotated.values, (Numbers{code(0, 10, 0), code(0, 10, 150), code(0, 10, 300)}));
  EXPECT_TRUE(refuses([&] { field("a.nc", "", "[split.train]\nregion = { lat = [50, 60] }"); },
                      {"split.train.region", "10 to 40"}));
}

TEST_F(Fields, Float16IsRefusedForTheChannelAndSplitThatWouldOverflow) {
  write("a.nc", {.name = "small", .value = [](auto... /*place*/) { return 65504; }});
  write("b.nc", {.name = "large", .value = [](double t, double /*y*/, double x) { return t == 0 ? x : 1e6; }});
  const std::string job =
      "[split.train]\ntime = ['', '2020-01-01T01']\n[split.val]\n[field.data]\nfiles = '*.nc'\ndtype = 'float16'\n";
  EXPECT_EQ(epoch_of(open(job))[0].fields[0].bytes.substr(0, 2), "\xff\x7b");
  EXPECT_TRUE(refuses([&] { epoch_of(open(job), 0, "val"); }, {"float16", "'val'", "channel large reaches 1e+06;"}));
  EXPECT_TRUE(refuses([&] { epoch_of(open(job + "transform = 'normalise'"), 0, "val"); }, {"large reaches"}));
  EXPECT_NO_THROW(epoch_of(open(job + "transform = ['normalise', { clip = [-9, 9] }]"), 0, "val"));
}

}  // namespace
}  // namespace gridstream::test
