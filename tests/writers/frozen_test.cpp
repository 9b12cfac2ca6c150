#include "gridstream/frozen.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "config/toml/job_text.hpp"
#include "core/values/dates.hpp"
#include "gridstream/writer.hpp"
#include "tests/support/loading.hpp"
#include "tests/support/random_job.hpp"

namespace gridstream::test {
namespace {

using Frozen = Test;

/// The physical values of a field from some time on, in a file for each variable, which has another name there. Its
/// rows run north, its columns run west, and it is plain float32 in the classic format.
Field copy_another_way(const Field& field, Time first) {
  Job whole{.threads = 1, .fields = {{.files = field.files}}};
  const Reader reader{whole};
  const Numbers values = values_of(reader);
  const Index channels = reader.shape()[1];
  const Time midnight = *to_time({2020, 1, 10}, Calendar::standard);
  Numbers hours;
  for (const Time time : reader.times()) hours.push_back(ratio(time - midnight, kHour));
  const Numbers lat{reader.y().begin(), reader.y().end()};
  const Numbers lon{reader.x().begin(), reader.x().end()};

  Field copy{.name = field.name, .files = {"new/" + field.name + "_*.nc"}, .spans = field.spans};
  Simple spec{
      .times = hours, .lat = lat, .lon = lon, .time_units = "hours since 2020-01-10", .format = NC_64BIT_OFFSET};
  std::erase_if(spec.times, [&](double hour) { return hour < ratio(first - midnight, kHour); });
  std::sort(spec.lat.begin(), spec.lat.end());
  std::sort(spec.lon.rbegin(), spec.lon.rend());
  const auto place = [](const Numbers& axis, double value) {
    return std::find(axis.begin(), axis.end(), value) - axis.begin();
  };
  for (Index channel = 0; channel < channels; ++channel) {
    spec.name = "new_" + reader.channels()[channel];
    spec.value = [&, shape = reader.shape()](double hour, double y, double x) {
      return values[((place(hours, hour) * shape[1] + channel) * shape[2] + place(lat, y)) * shape[3] + place(lon, x)];
    };
    write(fmt::format("new/{}_{}.nc", field.name, channel), spec);
    copy.vars.push_back({spec.name, reader.channels()[channel]});
  }
  return copy;
}

TEST_F(Frozen, RandomJobsGiveTheirInputsFromACopyThatIsStoredAnotherWay) {
  for_seeds(40, [&](Dice& dice) {
    Job job = random_job(dice);
    for (Field& field : job.fields) {
      if (field.subsample.method == Subsample::Method::points) field.subsample = {};  // Each epoch draws others.
    }
    EXPECT_EQ(format_job(parse_job(format_job(job))), format_job(job));
    const Dataset trained{job, hooks()};
    freeze(trained, "trained");
    const Key drawn = epoch_of(trained).at(0).samples[0].key;
    const Key last{trained.key({.time = "last", .lat = -20, .lon = 0}).step, drawn.row, drawn.column};
    const Copy expected{trained.batch({&last, 1})};
    const Time anchor = Reader{job, "one"}.times()[last.step];

    std::filesystem::create_directory("new");
    std::vector<Field> copies;
    for (const Field& field : job.fields)
      copies.push_back(copy_another_way(field, anchor - 13 * kHour / (field.name == "one" ? 2 : 1)));
    for (const auto& entry : std::filesystem::directory_iterator{"."}) {
      if (entry.path() != "./new" && entry.path() != "./trained") std::filesystem::remove_all(entry.path());
    }

    const Dataset data{{.device = "cpu", .threads = 2, .fields = copies, .frozen = "trained"}, hooks()};
    const Index step = data.key({.time = format_time(anchor, Calendar::standard), .lat = -20, .lon = 0}).step;
    const Key key{step, last.row, last.column};
    const Copy found{data.batch({&key, 1})};
    ASSERT_EQ(found.fields.size(), expected.fields.size());
    for (std::size_t i = 0; i < found.fields.size(); ++i) {
      const Copy::Field& a = found.fields[i];
      const Copy::Field& b = expected.fields[i];
      EXPECT_TRUE(std::tie(a.bytes, a.mask, a.shape, a.times) == std::tie(b.bytes, b.mask, b.shape, b.times)) << i;
      EXPECT_TRUE(close(a.y, b.y) && close(a.x, b.x)) << i;
    }
  });
}

TEST_F(Frozen, AServiceMakesABatchAndWritesAnOutput) {
  write("train.nc", {.times = ramp(4)});
  freeze(open(R"(patch = "full"
[field.next]
files = "train.nc"
times = [1]
transform = [{ normalise = { mean = 3, std = 2 } }]
[field.now]
files = "train.nc"
)"),
         "trained.nc");
  std::filesystem::remove("train.nc");
  write("today.nc", {.times = {100}});
  EXPECT_TRUE(is_frozen("trained.nc"));
  EXPECT_FALSE(is_frozen("today.nc"));

  const Dataset data = open_frozen("trained.nc", {{.name = "now", .files = {"today.nc"}}}, hooks());
  const Key key = data.key({.time = "last"});
  const Batch batch = data.batch({&key, 1});
  ASSERT_EQ(batch.fields().size(), 1);
  EXPECT_EQ(Copy{batch}.fields[0].values[0], code(100, 50, 10));
  Writer writer{data, "out.nc"};
  writer.write(batch, std::vector<float>(12, 1));
  writer.publish();
  EXPECT_EQ(values_of(reader("out.nc")), Numbers(12, 5));
  EXPECT_EQ(times_of(reader("out.nc")), Words{"2020-01-05T05:00:00"});
}

}  // namespace
}  // namespace gridstream::test
