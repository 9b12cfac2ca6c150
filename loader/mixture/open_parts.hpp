#pragma once

#include <memory>
#include <vector>

#include "loader/dataset_impl.hpp"

namespace gridstream {

/// Opens the files of each part, once, and gives each its share of the mixture's budgets. On the host that is the least
/// that the part needs, and an equal share of the rest. On the GPU each gets room for the same number of slots.
///
/// Throws, naming the least budget that works, if the parts do not fit together.
std::vector<std::unique_ptr<DatasetFiles>> open_parts(const Job& mixture, const Hooks& hooks);

}  // namespace gridstream
