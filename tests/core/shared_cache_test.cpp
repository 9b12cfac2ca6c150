#include "core/containers/shared_cache.hpp"

#include <gtest/gtest.h>

namespace gridstream {
namespace {

TEST(SharedCache, ForgetsTheOldestValueThatNobodyHasFound) {
  SharedCache<int, int> cache{3};
  for (const int key : {1, 2, 3}) cache.insert(key, 10 * key);
  EXPECT_EQ(cache.insert(3, 0), 30);
  EXPECT_EQ(cache.find(1), 10);
  cache.insert(4, 40);
  EXPECT_FALSE(cache.find(2));
  EXPECT_TRUE(cache.find(1) && cache.find(3) && cache.find(4));
  EXPECT_EQ(cache.insert(5, 50, 7), 50);
  EXPECT_TRUE(cache.find(5) && !cache.find(1) && !cache.find(3) && !cache.find(4));
}

}  // namespace
}  // namespace gridstream
