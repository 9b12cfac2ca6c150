#include "core/containers/strided_list.hpp"

#include "core/values/hash.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

TEST(StridedLists, HoldWhatAVectorWouldHoweverTheyAreBuilt) {
  for (Index seed = 0; seed < 200; ++seed) {
    Dice dice{seed};
    std::vector<Index> values;
    StridedList list;
    for (Index part = dice.roll(1, 6); part > 0; --part) {
      const StridedList::Stretch stretch{.count = dice.roll(1, 7),
                                         .first = (values.empty() ? -9 : values.back()) + dice.roll(1, 3),
                                         .stride = dice.roll(1, 3)};
      list.append(stretch);
      for (Index i = 0; i < stretch.count; ++i) values.push_back(stretch[i]);
    }
    ASSERT_EQ(std::vector<Index>(list.begin(), list.end()), values) << seed;
    ASSERT_TRUE(list == StridedList{values}) << seed;
    for (Index value = values.front() - 1; value <= values.back() + 1; ++value)
      ASSERT_EQ(list.count_below(value), std::lower_bound(values.begin(), values.end(), value) - values.begin());
  }
}

TEST(StridedLists, TakeAnyValuesAndLittleMemoryForRegularOnes) {
  const std::vector<Index> extremes{5, kNoTime, kNoTime, std::numeric_limits<Index>::max(), kNoTime, 0};
  const StridedList list{extremes};
  EXPECT_EQ(std::vector<Index>(list.begin(), list.end()), extremes);
  StridedList hours;
  for (Index hour = 0; hour < 10'000; ++hour) hours.push_back(hour * 3600);
  EXPECT_EQ(hours.stretches().size(), 1U);
}

TEST(Digests, AreTheSameForBytesThatComeInPieces) {
  for (const std::size_t size : {0, 1, 100, 241, 5000}) {
    std::string text;
    while (text.size() < size) text += static_cast<char>(text.size() % 251);
    auto rest = std::as_bytes(std::span{text});
    const Digest whole = Digest{}.add(7).add(rest);
    const Digest pieces = Digest{}.add(7).add_in_pieces([&] {
      const auto piece = rest.first(std::min<std::size_t>(rest.size(), 37));
      rest = rest.subspan(piece.size());
      return piece;
    });
    EXPECT_EQ(pieces.value(), whole.value()) << size;
  }
}

}  // namespace
}  // namespace gridstream::test
