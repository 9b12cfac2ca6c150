#pragma once

#include "core/function_ref.hpp"
#include "core/numbers.hpp"
#include "core/threads/reporter.hpp"

namespace gridstream {

/// How many files may have been opened and not yet taken. `open` and `take` can pass results through this many places.
inline constexpr Index kScanWindow = 256;

/// Calls `open` for each of `count` files on several threads, and then `take` on this one, in order. Whatever the
/// timing, notes come in that order too, and the error is that of the first file that has one. `open` must use the
/// reporter that it is given, whose poll() throws once the scan is given up.
void scan_files(Index count, Index threads, Reporter& reporter, FunctionRef<void(Index, Reporter&)> open,
                FunctionRef<void(Index)> take);

}  // namespace gridstream
