#pragma once

#include "core/files/checked_array.hpp"
#include "gridstream/job.hpp"
#include "loader/hold/gather.hpp"
#include "loader/read/extent.hpp"

namespace gridstream {

/// The days of the year, or the months, in which an extent has steps. They have places from 0 on, in their order.
class Periods {
 public:
  Periods(const Extent& extent, Anomaly::Period period);
  /// Those that have these numbers, for the times of a timeline.
  Periods(std::span<const int> numbers, Anomaly::Period period, const Timeline& timeline);

  [[nodiscard]] Index count() const { return std::ssize(numbers_); }

  /// For each place: its day of the year, or its month, from 1.
  [[nodiscard]] const std::vector<int>& numbers() const { return numbers_; }

  /// The place of the period that a time lies in, or -1. Day 365 stands in for a day 366 that is lacking.
  [[nodiscard]] Index place_of(Time time) const { return places_[number_of(time)]; }

  /// "month 3", "day 60 of the year".
  [[nodiscard]] std::string describe(Time time) const;

 private:
  [[nodiscard]] int number_of(Time time) const;
  void give_places(const std::vector<bool>& occurs);

  Anomaly::Period period_;
  Calendar calendar_;
  Index shift_;  ///< From a stamp to the time that it is filed under.
  std::vector<int> numbers_;
  std::vector<Index> places_;  ///< By number.
};

/// Each cell's mean for each day of the year, or month. It lies in files, float32 [periods][channels][rows][columns]
/// on the field's whole grid, and is read through the pool like any other series.
class Climatology {
 public:
  /// Where a frozen file has some means.
  struct FrozenPlace {
    Index offset = 0;
    std::array<Index, 3> shape{};  ///< Of one period.
    Placement placement;
  };

  /// The means of some consecutive channels.
  struct Piece {
    Range channels;
    std::shared_ptr<const CheckedArray> array;
    bool is_stamped = false;            ///< See PassResult.
    std::optional<FrozenPlace> frozen;  ///< Else they are all of `array`.
  };

  /// `pieces` are in order, and leave out the variables that have no anomaly. `digests` has one for each variable.
  Climatology(const Series& series, Periods periods, std::vector<Piece> pieces, std::vector<std::string> digests);

  [[nodiscard]] const Periods& periods() const { return periods_; }

  /// The place of one of the field's channels among those of tested_series(), or -1.
  [[nodiscard]] Index own_channel(Index channel) const { return own_channels_[channel]; }

  /// Changes if any mean of this variable may have.
  [[nodiscard]] const std::string& digest_of(Index variable) const { return digests_[variable]; }

  /// Of all the means themselves. Empty if some are in format version 1.
  [[nodiscard]] std::string digest_of_means() const;

  /// The means that go with a window of the field's own series. Throws if they are damaged.
  [[nodiscard]] MapWindow under(const MapWindow& window) const;
  /// The same for a time that the series need not have.
  [[nodiscard]] MapWindow under(const MapWindow& window, Time time) const;

  /// All of it, as a series with a step for each period. Throws if any of it is damaged.
  [[nodiscard]] const Series& tested_series(const Reporter& reporter) const;

 private:
  void require_sound(Index place, Index own_channel) const;

  Periods periods_;
  std::vector<Piece> pieces_;
  std::vector<std::string> digests_;
  Series means_;                     ///< With a variable for each piece.
  std::vector<Index> own_channels_;  ///< For each channel of the field: that of `means_`.
};

}  // namespace gridstream
