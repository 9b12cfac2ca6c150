#pragma once

#include <array>
#include <cstdint>
#include <map>

#include "core/threads/mutex.hpp"
#include "readers/formats/zarr/chunks/objects.hpp"

namespace gridstream::zarr {

/// What a dataset has seen of a remote store's objects. A server has no folders with dates, so nothing else tells an
/// object that has vanished from one that was never written. Thread-safe.
class Sightings {
 public:
  /// Notes that an object is there. False if it had another stamp when it was first seen.
  bool note(const ObjectGrid& grid, const Position& object, const FileStamp& stamp);

  [[nodiscard]] bool has_seen(const ObjectGrid& grid, const Position& object) const;

  /// The object of this array that was seen last.
  [[nodiscard]] std::optional<Position> last_seen(const ObjectGrid& grid) const;

 private:
  /// Two bytes of a digest of an object's stamp. 0 until it is seen.
  using Mark = std::uint16_t;

  static constexpr Index kPageMarks = 512;
  /// 4 million objects in 8 MiB. Further ones are not remembered.
  static constexpr Index kMostPages = 8192;

  struct SeenArray {
    std::map<Index, std::array<Mark, kPageMarks>> pages;
    Position last{};
  };

  /// No other lock is taken under it.
  mutable Mutex mutex_;
  std::map<std::string, SeenArray> arrays_ GUARDED_BY(mutex_);  ///< By the prefix of their keys.
  Index pages_ GUARDED_BY(mutex_) = 0;                          ///< Of all arrays.
};

}  // namespace gridstream::zarr
