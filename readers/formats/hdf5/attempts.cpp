#include "readers/formats/hdf5/attempts.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "gridstream/error.hpp"
#include "storage/block_cache.hpp"
#include "storage/ranges.hpp"
#include "storage/side_by_side.hpp"

namespace gridstream::hdf5 {
namespace {

constexpr Index kMostAttempts = 256;
/// For all threads together.
constexpr Index kMostKeptBytes = 8 * kMiB;

std::atomic<Index> all_kept_bytes = 0;
thread_local Attempts* current_attempts = nullptr;

std::shared_ptr<const Object> open_linked_file(const Location& location) {
  const Status status = location.status();
  if (status.kind != Status::Kind::object) return nullptr;
  if (!location.is_remote()) return location.open();
  return with_block_cache(location.reopen(status.stamp));
}

}  // namespace

Attempts::Attempts() : outer_(std::exchange(current_attempts, this)) {}

Attempts::~Attempts() {
  all_kept_bytes -= kept_bytes_;
  current_attempts = outer_;
}

void Attempts::run(FunctionRef<void()> work) {
  Attempts attempts;
  for (Index number = 1;; ++number) {
    try {
      work();
      if (!attempts.is_lacking()) return;
    } catch (const Error& error) {
      if (!attempts.is_lacking() || error.code() == ErrorCode::interrupted) throw;
    } catch (...) {
      if (!attempts.is_lacking()) throw;
    }
    attempts.fetch_lacking();
    if (number == kMostAttempts) attempts.puts_off_ = false;
  }
}

bool Attempts::read(const std::string& name, const std::shared_ptr<const Object>& file, Index offset,
                    std::span<std::byte> out, bool may_put_off) {
  Attempts* self = current_attempts;
  if (self == nullptr) {
    file->read(offset, out);
    return true;
  }
  const Range wanted{offset, offset + std::ssize(out)};
  File& known = self->files_[name];
  if (const auto after = known.pieces.upper_bound(offset); after != known.pieces.begin()) {
    if (const auto& [begin, bytes] = *std::prev(after); wanted.end <= begin + std::ssize(bytes)) {
      std::memcpy(out.data(), bytes.data() + (offset - begin), out.size());
      return true;
    }
  }
  if (may_put_off && self->puts_off_ && !file->holds(wanted)) {
    known.object = file;
    known.lacking.push_back(wanted);
    self->lacks_bytes_ = true;
    return false;
  }
  file->read(offset, out);
  if (self->make_room(wanted.size())) known.keep(offset, {reinterpret_cast<const char*>(out.data()), out.size()});
  return true;
}

std::optional<std::string> Attempts::read_some(const std::string& name, const std::shared_ptr<const Object>& file,
                                               Range bytes) {
  std::string text(std::clamp<Index>(file->size_bytes() - bytes.begin, 0, bytes.size()), '\0');
  const bool is_at_hand = text.empty() || read(name, file, bytes.begin, std::as_writable_bytes(std::span{text}));
  return is_at_hand ? std::optional{std::move(text)} : std::nullopt;
}

std::shared_ptr<const Object> Attempts::open(const Location& location) {
  Attempts* self = current_attempts;
  if (self == nullptr || !location.is_remote()) return open_linked_file(location);
  if (const auto known = self->opened_.find(location.path); known != self->opened_.end()) return known->second;
  constexpr Index kBytesOfOpenFile = 128 * kKiB;  // Its first block.
  if (!self->make_room(kBytesOfOpenFile)) return open_linked_file(location);
  self->unopened_.push_back(location);
  throw PutOff{};
}

void Attempts::end_if_lacking() {
  if (current_attempts != nullptr && current_attempts->is_lacking()) throw PutOff{};
}

bool Attempts::make_room(Index size_bytes) {
  if (!puts_off_) return false;
  puts_off_ = (all_kept_bytes += size_bytes) <= kMostKeptBytes;
  if (puts_off_) {
    kept_bytes_ += size_bytes;
  } else {
    all_kept_bytes -= size_bytes;
  }
  return puts_off_;
}

void Attempts::fetch_lacking() {
  for (const Location& location : std::exchange(unopened_, {})) opened_[location.path] = open_linked_file(location);
  for (auto& [name, file] : files_) fetch(file);
  lacks_bytes_ = false;
}

void Attempts::fetch(File& file) {
  std::vector<Range> lacking = std::exchange(file.lacking, {});
  std::sort(lacking.begin(), lacking.end(), [](Range a, Range b) { return a.begin < b.begin; });
  std::vector<Range> reads;
  const auto add_read = [&](Range bytes, Range /*numbers*/) {
    if (make_room(bytes.size())) reads.push_back(bytes);
  };
  join_ranges(
      std::ssize(lacking), [&](Index i) { return lacking[i]; }, {}, add_read);
  if (reads.empty()) return;
  // A lone read brings its whole block, in which the next ones are likely to lie.
  std::vector<std::string> pieces = reads.size() == 1
                                        ? std::vector{file.object->read_some(reads[0].begin, reads[0].size())}
                                        : read_side_by_side(*file.object, reads);
  for (std::size_t i = 0; i < reads.size(); ++i) file.keep(reads[i].begin, std::move(pieces[i]));
}

void Attempts::File::keep(Index offset, std::string bytes) {
  auto next = pieces.lower_bound(offset);
  while (next != pieces.end() && next->first + std::ssize(next->second) <= offset + std::ssize(bytes))
    next = pieces.erase(next);
  pieces.emplace(offset, std::move(bytes));
}

}  // namespace gridstream::hdf5
