#include "tests/storage/watched_storage.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

class Reports : public Test {
 protected:
  /// Six maps of 4 x 8 cells, a day apart, with two days left out.
  void SetUp() override {
    write("a.nc", {.times = {0, 1, 2, 5, 6, 7}, .lat = ramp(4), .lon = ramp(8), .time_units = "days since 2020-01-01"});
  }

  static Job job_on(const std::string& file) {
    return {.batch = 1, .device = "cpu", .patch = {.size = {{4, 4}}}, .fields = {{.files = {file}}}};
  }
};

TEST_F(Reports, InspectGivesTheGridTheTimesAndTheGaps) {
  const FieldFilesReport field = inspect(job_on("a.nc"), hooks()).fields.at(0);
  EXPECT_EQ(field.files, 1);
  EXPECT_EQ(field.grid.y.size, 4);
  EXPECT_EQ(field.grid.x.last, 7);
  EXPECT_EQ(field.time.steps, 6);
  ASSERT_EQ(field.time.gaps.size(), 1U);
  EXPECT_EQ(format_time(field.time.gaps[0].before, field.time.calendar.value()), "2020-01-06T00:00:00");
}

TEST_F(Reports, AMixtureSharesItsBudgetAndLooksAtEachFileOnce) {
  const WatchedStorage storage;
  const Job part = job_on(WatchedStorage::url("a.nc"));
  const auto looks_to_open = [&](const Job& job) {
    storage.statuses = 0;
    const Dataset data{job, hooks()};
    return storage.statuses.load();
  };
  Job mixture{.device = "cpu"};
  mixture.mix = {{.name = "one", .job = part}, {.name = "two", .job = part}};
  mixture.mix[1].weight = 2;
  const Index alone = looks_to_open(part);
  ASSERT_GT(alone, 0);
  EXPECT_LE(looks_to_open(mixture), 2 * alone);

  const PlanReport plan = Dataset{mixture, hooks()}.describe();
  EXPECT_EQ(plan.mix.at(1).plan.memory.budget_bytes, mixture.memory.host_bytes / 2);
  EXPECT_EQ(plan.splits.at(0).batches_per_epoch, 24);
  EXPECT_EQ(plan.splits.at(0).batches_of_parts.at(1).batches, 16);
}

TEST_F(Reports, ABatchStandsForItsSamplesOnlyInItsOwnDataset) {
  const Dataset data{job_on("a.nc"), hooks()};
  const Dataset other{job_on("a.nc"), hooks()};
  const Batch batch = data.stream().next().value();
  std::vector<float> values(16, 3);
  data.invert(batch, "data", values);
  other.invert(batch.sample_set(), "data", values);
  EXPECT_EQ(values, std::vector<float>(16, 3));
  EXPECT_TRUE(refuses([&] { other.invert(batch, "data", values); }, {"another dataset"}));
  EXPECT_TRUE(refuses([&] { other.transform(batch, "data", values); }, {"another dataset"}));
}

}  // namespace
}  // namespace gridstream::test
