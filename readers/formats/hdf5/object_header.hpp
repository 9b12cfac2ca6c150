#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/function_ref.hpp"
#include "core/numbers.hpp"

namespace gridstream::hdf5 {

/// A little-endian number of up to 8 bytes, and at most kHuge. Bytes past the end count as zeros.
Index number_at(std::string_view bytes, Index at, Index width);

/// What the library reads first of an object's header, before it knows the header's length.
inline constexpr Index kFirstHeaderBytes = 512;

/// Some bytes of the file, or fewer at its end. Empty if they are not at hand.
using ReadIfAtHand = FunctionRef<std::optional<std::string>(Range)>;

/// Reads all parts of the object header at `address`, as far as they are at hand, and says whether they all were.
/// Addresses in the file count from `base`. Whatever is no header, or is damaged, is left for the library to judge.
///
/// A header that has grown goes on in other places of the file. HDF5 1.10 leaks memory, and complains at exit, if the
/// read of such a later part fails. So it is only ever the first read of a header that is put off.
bool has_whole_header(Index address, Index base, ReadIfAtHand read);

/// Where in the file the ChunkTree of the dataset with this header has its root. Empty if the dataset has another kind
/// of index, or no chunk yet. The file's addresses and lengths must have 8 bytes.
std::optional<Index> find_chunk_tree(Index address, Index base, ReadIfAtHand read);

}  // namespace gridstream::hdf5
