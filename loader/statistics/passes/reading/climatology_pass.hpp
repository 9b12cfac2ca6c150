#pragma once

#include "core/files/file.hpp"
#include "loader/hold/sweep.hpp"
#include "loader/statistics/passes/pass_input.hpp"

namespace gridstream {

/// Averages the one variable of an input, which has all of its grid, decoding each chunk once.
///
/// A thread takes all that shares chunks: one window of the grid, the channels that lie in one chunk, and the periods
/// that chunks link in time. It adds up their steps in order. If the budget has no room for the sums, they lie on disk.
class ClimatologyPass {
 public:
  ClimatologyPass(Engine& engine, const PassInput& input, const Periods& periods);

  /// What the sums take on disk.
  [[nodiscard]] Index scratch_bytes() const;

  /// Writes the means in the form that Climatology reads.
  void run(const File& out, const std::filesystem::path& scratch_folder) const;

 private:
  /// Periods that share chunks, directly or through each other.
  struct LinkedPeriods {
    std::vector<Index> places;  ///< In order.
    std::vector<Range> chunks;  ///< The steps of each of their chunks, in order.
  };

  struct Item;

  void link_periods();
  void group_channels();
  [[nodiscard]] Index count_items() const;
  [[nodiscard]] Item item_at(Index number) const;
  void average(Index number, const File& out, const std::filesystem::path& scratch_folder,
               std::atomic<Index>& cells_read) const;

  Engine& engine_;
  const PassInput& input_;
  const Periods& periods_;
  const Variable& variable_;
  Sweep sweep_;
  std::vector<LinkedPeriods> linked_;
  std::vector<std::vector<Index>> channel_groups_;
  Index buffer_bytes_ = 0;  ///< For each thread, besides the sums.
  Index sums_bytes_ = 0;    ///< Of the largest item.
  bool sums_fit_ = false;
};

}  // namespace gridstream
