#include "storage/background.hpp"

#include <sys/syscall.h>

#include <set>
#include <thread>

#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

TEST(AllocatingThread, IsTheSameForCallersThatTakeTurns) {
  std::set<Index> helpers;
  for (int turn = 0; turn < 8; ++turn)
    std::thread{[&] { run_on_allocating_thread([&] { helpers.insert(::syscall(SYS_gettid)); }); }}.join();
  EXPECT_EQ(helpers.size(), 1);
}

TEST(AllocatingThread, HandsItsErrorToTheCaller) {
  const auto failing = [] { throw Error{ErrorCode::bad_data, "a bad chunk"}; };
  EXPECT_TRUE(refuses([&] { run_on_allocating_thread(failing); }, {"a bad chunk"}));
}

TEST(AllocatingThread, StopsWhenItsCallerIsInterrupted) {
  std::atomic<bool> has_begun = false;
  const Interruptible stoppable{[&] {
    if (has_begun) std::rethrow_exception(interruption());
  }};
  const auto endless = [&] {
    has_begun = true;
    while (true) {
      Interruptible::poll();
      std::this_thread::yield();
    }
  };
  EXPECT_TRUE(refuses([&] { run_on_allocating_thread(endless); }, {"interrupted"}));
}

}  // namespace
}  // namespace gridstream::test
