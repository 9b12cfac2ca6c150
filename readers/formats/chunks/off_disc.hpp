#pragma once

#include <span>

#include "readers/formats/source.hpp"

namespace gridstream {

/// Makes the cells of a whole decoded chunk missing where they lie outside its layout's `columns_on_disc`.
void blank_off_disc(const Source& source, const Position& chunk, std::span<std::byte> cells);

}  // namespace gridstream
