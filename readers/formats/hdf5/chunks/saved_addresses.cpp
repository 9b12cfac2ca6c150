#include "readers/formats/hdf5/chunks/saved_addresses.hpp"

#include <unistd.h>

#include "core/files/file.hpp"
#include "core/values/hash.hpp"
#include "gridstream/error.hpp"
#include "storage/program/mounts.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream::hdf5 {
namespace {

// A file holds these numbers for each chunk, and then a digest of them all.
enum AddressNumber { kBegin, kEnd, kSkipped, kNumbersInAddress };

Index digest_of_numbers(std::span<const Index> numbers) { return Digest{}.add(std::as_bytes(numbers)).value(); }

}  // namespace

SavedAddresses::SavedAddresses(const Source& source, Range chunk_numbers) : count_(chunk_numbers.size()) {
  const SourceFile& file = *source.file;
  const SavedScheme scheme = source.layout->scheme->save();  // It has the stamps of the files that links lead to.
  Digest name;
  name.add(file.path).add(::geteuid()).add(source_stamp_of(file.stamp).strict_digest()).add(source.layout->array);
  name.add(digest_of_numbers(scheme.numbers)).add(digest_of_numbers(source.layout->shape));
  const std::string hex = name.add(chunk_numbers.begin).add(count_).hex();
  if (const auto cache = user_cache_folder(); !cache.empty() && !is_transient(file.path))
    path_ = cache / "addresses" / hex.substr(0, 2) / (hex + ".v1");
}

std::optional<std::vector<ChunkAddress>> SavedAddresses::load() const {
  std::vector<Index> numbers(count_ * kNumbersInAddress + 1);
  try {
    File{path_}.read(0, std::as_writable_bytes(std::span{numbers}));
  } catch (const Error&) {
    return std::nullopt;
  }
  if (numbers.back() != digest_of_numbers(std::span{numbers}.first(numbers.size() - 1))) return std::nullopt;
  std::vector<ChunkAddress> addresses(count_);
  for (Index i = 0; i < count_; ++i) {
    const std::span own = std::span{numbers}.subspan(i * kNumbersInAddress);
    addresses[i] = {{own[kBegin], own[kEnd]}, static_cast<unsigned>(own[kSkipped])};
  }
  return addresses;
}

void SavedAddresses::save(const std::vector<ChunkAddress>& addresses) const {
  if (path_.empty()) return;
  std::vector<Index> numbers;
  for (const ChunkAddress& one : addresses)
    numbers.insert(numbers.end(), {one.bytes.begin, one.bytes.end, one.skipped});
  numbers.push_back(digest_of_numbers(numbers));
  try {
    make_folder(path_.parent_path());
    // In place: whoever else writes it writes the same, and the digest tells a reader if it is unfinished.
    File{path_, File::Mode::update, {}, kForOwner}.write(0, std::as_bytes(std::span{numbers}));
  } catch (const Error&) {
    return;  // They will be learnt again.
  }
}

}  // namespace gridstream::hdf5
