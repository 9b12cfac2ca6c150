#pragma once

#include <memory>

#include "loader/sampling/order/schedule.hpp"

namespace gridstream {

/// Which batch a slot is to hold.
struct BatchRequest {
  Index epoch = 0;
  Index batch = 0;
  Index rank = 0;
  std::shared_ptr<const Schedule> schedule;
  std::shared_ptr<const Schedule> whole_epoch;  ///< The schedule of the epochs that follow.

  [[nodiscard]] bool ends_epoch() const { return batch + 1 == schedule->batches(); }

  [[nodiscard]] BatchRequest next() const {
    if (ends_epoch()) return {epoch + 1, 0, rank, whole_epoch, whole_epoch};
    return {epoch, batch + 1, rank, schedule, whole_epoch};
  }
};

}  // namespace gridstream
