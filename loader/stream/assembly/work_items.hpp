#pragma once

#include <algorithm>
#include <vector>

#include "core/numbers.hpp"

namespace gridstream {

/// The tasks that fill one batch, grouped into items. One thread does all the tasks of an item, in turn.
class WorkItems {
 public:
  struct Item {
    Index field = 0;
    Range tasks;
  };

  /// Fields are numbered as they are added.
  void add_field(Index tasks, Index tasks_per_item) {
    fields_.push_back({tasks, tasks_per_item});
    first_items_.push_back(size() + ceil_div(tasks, tasks_per_item));
  }

  [[nodiscard]] Index size() const { return first_items_.back(); }

  [[nodiscard]] Item operator[](Index number) const {
    const Index field = std::upper_bound(first_items_.begin(), first_items_.end(), number) - first_items_.begin() - 1;
    const auto [tasks, tasks_per_item] = fields_[field];
    const Index first = (number - first_items_[field]) * tasks_per_item;
    return {field, {first, std::min(first + tasks_per_item, tasks)}};
  }

 private:
  struct Field {
    Index tasks, tasks_per_item;
  };

  std::vector<Field> fields_;
  std::vector<Index> first_items_{0};  ///< For each field; last, their number.
};

}  // namespace gridstream
