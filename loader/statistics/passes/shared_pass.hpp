#pragma once

#include "loader/statistics/passes/reading/statistics_pass.hpp"
#include "loader/statistics/passes/reuse/saved_parts.hpp"
#include "loader/statistics/saved/statistics_store.hpp"

namespace gridstream {

/// A pass for statistics that any number of processes make together, and that any of them can take up again.
///
/// Each claims stretches that are not yet saved, and saves their parts. Then one merges all parts in order of time.
/// The processes know nothing of each other but the logs and their locks.
class SharedPass {
 public:
  SharedPass(Engine& engine, StatisticsStore& store, const PassInput& input);

  /// Returns when every part is saved, by this process or another, or when no more can be.
  void contribute();

  /// Merges the parts, and puts their scores in `array`. It computes those that are missing or damaged.
  std::vector<ChannelStatistics> collect(const File* array);

 private:
  /// A part that this process has claimed.
  struct Claim {
    PassPart part;
    std::shared_ptr<PartLog> log;
  };

  [[nodiscard]] Index count_maps(const PassPart& part) const;
  void show(Progress& progress, Index maps) const;
  [[nodiscard]] bool count_if_saved(const Stretch& stretch);
  [[nodiscard]] bool has_claimed_enough(const Stretch& next) const;
  [[nodiscard]] bool try_to_claim(const Stretch& stretch);
  void compute_claims(Progress& progress);
  void save(const Claim& claim, std::span<const Moments> moments, const File* scores);
  void stop_saving(const Error& error);
  [[nodiscard]] bool recall(const SavedParts& saved, const PassPart& part, std::span<Moments> moments,
                            const File* array);

  Engine& engine_;
  StatisticsStore& store_;
  const PassInput& input_;
  Index all_maps_;
  std::vector<Claim> claims_;
  Index claimed_stretches_ = 0;
  Index claimed_maps_ = 0;
  Index done_maps_ = 0;
  bool can_save_ = true;
  std::map<std::pair<Index, Index>, std::vector<Moments>> unsaved_;  ///< By first variable and step.
};

}  // namespace gridstream
