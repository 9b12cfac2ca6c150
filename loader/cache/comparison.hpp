#pragma once

#include <string_view>

#include "loader/cache/existing_cache.hpp"
#include "loader/hold/sweep.hpp"

namespace gridstream::cache {

/// For a cache whose sources have changed. It may be the only good copy, so the message names both.
inline constexpr std::string_view kWaysOutOfRevision =
    "convert again with mode = \"overwrite\", or move that source away to keep the cache as it is";

/// A cache beside files of its kind.
class Comparison {
 public:
  /// Throws if the two cannot be of one series. Both must outlive it.
  Comparison(const Series& cached, const Series& sources);

  /// Of the sources: the cache's cells, at the steps that both have. There may be no such step.
  [[nodiscard]] const Extent& shared() const { return shared_; }

  [[nodiscard]] Index step_in_cache(Index step) const;

  /// What to make of a chunk that a store among the sources lacks.
  enum class Absent { is_fill, is_skipped };

  /// Throws ErrorCode::bad_data at the first cell that differs in a part of shared().
  void require_same_values(Engine& engine, const Extent& part, Absent absent = Absent::is_fill) const;

 private:
  void compare(PieceCache& pieces, const Sweep::Strip& strip, Absent absent) const;

  const Series& cached_;
  const Series& sources_;
  Extent shared_;
};

/// The step of `cached` that has the forecast run and the time of a step of `sources`.
std::optional<Index> cached_step(const Timeline& cached, const Timeline& sources, Index step);

/// Reads every cell of an extent.
void sweep_over(Engine& engine, const Extent& extent, FunctionRef<void(const Sweep::Strip&)> visit);

}  // namespace gridstream::cache
