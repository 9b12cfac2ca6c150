#include "gridstream/metrics.hpp"

#include <gtest/gtest.h>

namespace gridstream::test {
namespace {

TEST(StreamMetrics, TheWaitForTheFirstBatchIsNoStall) {
  Metrics metrics{.batches = 100, .seconds = 15, .first_batch_seconds = 5, .wait_seconds = 5.1, .decode_seconds = 3};
  EXPECT_NEAR(metrics.stall_fraction(), 0.01, 1e-9);
  EXPECT_EQ(name(metrics.bottleneck()), "step");
  metrics.wait_seconds = 9;
  EXPECT_EQ(name(metrics.bottleneck()), "decode");
}

TEST(StreamMetrics, TheBusiestStageIsTheSlowest) {
  Metrics metrics{.batches = 100, .seconds = 10, .read_seconds = 4, .decode_seconds = 3, .gather_seconds = 2};
  EXPECT_EQ(name(metrics.slowest_stage()), "read");
  metrics.gather_seconds = 5;
  EXPECT_EQ(name(metrics.slowest_stage()), "gather");
  // Half of the batches were timed, so all of them took 9 of the 10 seconds.
  metrics.timed_batches = 50;
  metrics.copy_seconds = 4.5;
  EXPECT_EQ(name(metrics.slowest_stage()), "copy");
  metrics.kernel_seconds = 4.6;
  EXPECT_EQ(name(metrics.slowest_stage()), "kernel");
}

}  // namespace
}  // namespace gridstream::test
