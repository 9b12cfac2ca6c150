#include "loader/hold/piece_table.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace gridstream {
namespace {

// A piece is known by its size. The model is a stamp for each, and a search for the least.
TEST(PieceTable, GivesUpTheUnpinnedPieceThatWasUsedLongestAgo) {
  std::mt19937 random{7};
  PieceTable table;
  std::map<Index, std::pair<Index, Index>> stamps;
  std::multimap<Index, PieceTable::Entry*> pins;
  Index clock = 0;
  const auto everything = [](Index /*piece*/) { return true; };
  for (int turn = 0; turn < 5000; ++turn) {
    const auto piece = static_cast<Index>(1 + random() % 40);
    const PieceTable::Key key{nullptr, nullptr, piece, 0};
    if (random() % 4 == 0) {
      Index oldest = 0;
      for (const auto& [other, stamp] : stamps) {
        if (!pins.contains(other) && (oldest == 0 || stamp < stamps[oldest])) oldest = other;
      }
      ASSERT_EQ(table.take_oldest().size_bytes(), oldest) << "turn " << turn;
      stamps.erase(oldest);
    } else {
      const PieceTable::Found found = table.pin(key, {0, 1}, everything, nullptr);
      ASSERT_EQ(found.claimed.empty(), stamps.contains(piece));
      if (!found.claimed.empty()) {
        found.pinned->buffer = Buffer{piece};
        ASSERT_TRUE(!table.announce_use(key) && table.pin(key, {0, 1}, everything, nullptr).pinned == nullptr);
        table.publish(found);
        stamps[piece].second = ++clock;
      }
      stamps[piece].first = clock;
      pins.emplace(piece, found.pinned);
    }
    if (pins.size() > 5) {
      const auto gone = std::next(pins.begin(), static_cast<Index>(random() % pins.size()));
      ASSERT_EQ(PieceTable::unpin(*gone->second), pins.count(gone->first) == 1);
      pins.erase(gone);
    }
  }
}

TEST(PieceTable, APieceThatALaterBatchAwaitsOutlastsThoseThatEarlierBatchesUseMeanwhile) {
  PieceTable table;
  const auto key = [](Index piece) { return PieceTable::Key{nullptr, nullptr, piece, 0}; };
  const auto use = [&](Index piece) {
    const PieceTable::Found found = table.pin(
        key(piece), {0, 1}, [](Index /*piece*/) { return true; }, nullptr);
    if (!found.claimed.empty()) {
      found.pinned->buffer = Buffer{piece};
      table.publish(found);
    }
    PieceTable::unpin(*found.pinned);
  };
  for (const Index piece : {1, 2, 3, 4}) use(piece);
  for (const Index piece : {2, 3, 4, 1}) ASSERT_TRUE(table.announce_use(key(piece)));
  for (const Index piece : {4, 3, 2}) use(piece);
  use(3);  // This use was not announced, so it counts now.
  for (const Index piece : {2, 4}) EXPECT_EQ(table.take_oldest().size_bytes(), piece);
}

}  // namespace
}  // namespace gridstream
