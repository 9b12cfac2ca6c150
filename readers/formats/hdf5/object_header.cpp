// Only as much of the format as it takes to find a header's parts, and the index of a dataset's chunks: "Data Object
// Headers" in the HDF5 File Format Specification, its "Object Header Continuation Message" and "Data Layout Message".

#include "readers/formats/hdf5/object_header.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gridstream::hdf5 {
namespace {

constexpr std::size_t kMostHeaderParts = 1024;
constexpr Index kLongestHeaderPartBytes = kMiB;

/// What differs between the two versions of header, in bytes.
struct HeaderForm {
  Index prefix;
  Index first_messages;
  Index message_type;  ///< A message begins with its type, and two bytes for the size of its body.
  Index message_head;
  Index mark;  ///< Of a checksum at the end of each part, and of a signature at the start of each later one.
};

std::optional<HeaderForm> form_of_header(std::string_view start) {
  if (start.starts_with('\1')) return HeaderForm{16, number_at(start, 8, 4), 2, 8, 0};
  if (!start.starts_with("OHDR")) return std::nullopt;
  constexpr Index kSizeWidth = 0x03, kHasOrder = 0x04, kHasLimits = 0x10, kHasTimes = 0x20;
  const Index flags = number_at(start, 5, 1);
  const Index size_at = 6 + ((flags & kHasTimes) != 0 ? 16 : 0) + ((flags & kHasLimits) != 0 ? 4 : 0);
  const Index width = Index{1} << (flags & kSizeWidth);
  return HeaderForm{size_at + width, number_at(start, size_at, width), 1, (flags & kHasOrder) != 0 ? 6 : 4, 4};
}

/// Visits the type and the body of each message that is at hand, until `visit` returns false. Returns whether all that
/// it read was at hand.
bool for_each_message(Index address, Index base, ReadIfAtHand read, FunctionRef<bool(Index, std::string_view)> visit) {
  constexpr Index kContinuation = 0x10;
  const std::optional<std::string> start = read({address, address + kFirstHeaderBytes});
  if (!start) return false;
  const std::optional<HeaderForm> form = form_of_header(*start);
  if (!form) return true;
  bool is_whole = true;
  std::vector<Range> parts{{address, address + form->prefix + form->first_messages + form->mark}};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].size() > kLongestHeaderPartBytes) continue;
    const bool is_in_start = i == 0 && parts[0].size() <= kFirstHeaderBytes;
    const std::optional<std::string> part = is_in_start ? start->substr(0, parts[0].size()) : read(parts[i]);
    is_whole = is_whole && part;
    Index at = i == 0 ? form->prefix : form->mark;
    while (part && at + form->message_head <= std::ssize(*part) - form->mark) {
      const Index type = number_at(*part, at, form->message_type);
      const Index size = number_at(*part, at + form->message_type, 2);
      const std::string_view body = std::string_view{*part}.substr(at + form->message_head, size);
      if (!visit(type, body)) return is_whole;
      if (type == kContinuation && parts.size() < kMostHeaderParts) {  // An address and a length.
        const Index begin = base + number_at(body, 0, size / 2);
        parts.push_back({begin, begin + number_at(body, size / 2, size / 2)});
      }
      at += form->message_head + size;
    }
  }
  return is_whole;
}

}  // namespace

Index number_at(std::string_view bytes, Index at, Index width) {
  std::uint64_t number = 0;
  for (Index i = std::min(at + std::min<Index>(width, 8), std::ssize(bytes)) - 1; i >= at; --i)
    number = number << 8U | static_cast<unsigned char>(bytes[i]);
  return static_cast<Index>(std::min<std::uint64_t>(number, kHuge));
}

bool has_whole_header(Index address, Index base, ReadIfAtHand read) {
  return for_each_message(address, base, read, [](Index /*type*/, std::string_view /*body*/) { return true; });
}

std::optional<Index> find_chunk_tree(Index address, Index base, ReadIfAtHand read) {
  constexpr Index kDataLayout = 0x08;
  constexpr std::string_view kChunksInVersion3 = "\3\2";  // Then come the number of axes and the root's address.
  Index root = kHuge;
  for_each_message(address, base, read, [&](Index type, std::string_view body) {
    if (type == kDataLayout && body.starts_with(kChunksInVersion3)) root = number_at(body, 3, 8);
    return type != kDataLayout;
  });
  return root < kHuge ? std::optional{base + root} : std::nullopt;
}

}  // namespace gridstream::hdf5
