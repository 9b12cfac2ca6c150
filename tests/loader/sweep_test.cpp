#include "loader/hold/sweep.hpp"

#include "loader/fields/opened_job.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

using Sweeps = Test;

TEST_F(Sweeps, ThreadsAreLeasedOnlyWithTheirMemory) {
  write("a.nc", {});
  Reporter reporter{hooks()};
  const OpenedJob opened{parse_job("field.data.files = 'a.nc'"), reporter};
  const Series& series = opened.fields()[0].series;
  Engine engine{plan_memory({.budget_bytes = 64 * kMiB, .series = {&series}}), 8, reporter};
  const Sweep sweep{Extent::whole(series)};
  const Index spare_bytes = engine.pool().spare_bytes();

  const ThreadLease lease = sweep.lease_threads(engine, 20 * kMiB);
  EXPECT_EQ(lease.threads, 2);
  EXPECT_GE(spare_bytes - engine.pool().spare_bytes(), 39 * kMiB);
  EXPECT_TRUE(refuses([&] { std::ignore = sweep.lease_threads(engine, 30 * kMiB); }, {"MiB more", "memory.host"}));
}

}  // namespace
}  // namespace gridstream::test
