#include "storage/program/program_storage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/fail.hpp"
#include "storage/background.hpp"
#include "storage/program/mounts.hpp"
#include "storage/program/one_reply.hpp"

namespace gridstream {
namespace {

/// An object up to this size is fetched whole when it is opened, which spares the requests for its parts.
constexpr Index kSmallObjectBytes = 256 * kKiB;

std::shared_ptr<const MountedSource> mount_of(const Location& location) {
  auto mounted = find_mount(location.path);
  if (!mounted) {
    fail(ErrorCode::not_found, "{}: was a source of a running program, and is gone; give the source itself again",
         location.shown);
  }
  return mounted;
}

/// "store://name/a/b" -> "a/b".
std::string key_in_mount(const Location& location) { return std::string{split_url(location.path).key}; }

/// Has `start` ask the source for something about a location. A reply holds no source alive, or the source could end on
/// one of its own threads.
template <class Value, class Start>
void ask_source(const Location& location, const std::stop_token& stop, Start start, ByteSource::Reply<Value> done) {
  OneReply<Value>::ask(
      stop, [&](ByteSource::Reply<Value> reply) { start(*mount_of(location)->bytes, std::move(reply)); },
      [shown = location.shown, done = std::move(done)](std::optional<Value> value, const std::exception_ptr& error) {
        done(std::move(value), error ? failure_of_source(shown, error) : nullptr);
      });
}

void ask_for_size(const Location& location, const std::stop_token& stop, ByteSource::Reply<Index> done) {
  const auto start = [&](const ByteSource& source, ByteSource::Reply<Index> reply) {
    source.find_size(key_in_mount(location), stop, std::move(reply));
  };
  ask_source<Index>(location, stop, start, std::move(done));
}

/// Without a range, all bytes. With one, anything but just those bytes is an error.
void ask_for_bytes(const Location& location, std::optional<Range> range, const std::stop_token& stop,
                   ByteSource::Reply<SharedBytes> done) {
  const auto start = [&](const ByteSource& source, ByteSource::Reply<SharedBytes> reply) {
    const auto asked = range ? std::optional{ByteSource::Range{range->begin, range->size()}} : std::nullopt;
    source.get(key_in_mount(location), asked, stop, std::move(reply));
  };
  auto check = [shown = location.shown, range, done = std::move(done)](std::optional<SharedBytes> got,
                                                                       std::exception_ptr error) {
    if (!error && range && (!got || std::ssize(got->bytes) != range->size())) {
      error = std::make_exception_ptr(
          Error{ErrorCode::bad_data,
                fmt::format("{}: gave {} bytes where {} were asked for; if it has changed, open the dataset again",
                            shown, got ? got->bytes.size() : 0, range->size())});
    }
    done(std::move(got), std::move(error));
  };
  ask_source<SharedBytes>(location, stop, start, std::move(check));
}

class SourceObject final : public Object {
 public:
  /// `held` are its bytes from `held_offset` on.
  SourceObject(Location location, FileStamp stamp, SharedBytes held = {}, Index held_offset = 0)
      : location_(std::move(location)),
        stamp_(stamp),
        held_(std::move(held)),
        held_range_{held_offset, held_offset + std::ssize(held_.bytes)} {}

  [[nodiscard]] FileStamp stamp() const override { return stamp_; }
  [[nodiscard]] std::optional<FileStamp> current_stamp() const override { return stamp_; }

  [[nodiscard]] bool holds(Range bytes) const override {
    return held_range_.begin <= bytes.begin && bytes.end <= held_range_.end;
  }

  void read(Index offset, std::span<std::byte> out) const override {
    if (copy_if_held(offset, out)) return;
    start_and_wait([&](const std::stop_token& stop, WhenDone done) { start_read(offset, out, stop, std::move(done)); });
  }

  void start_read(Index offset, std::span<std::byte> out, const std::stop_token& stop, WhenDone done) const override {
    require_within_object(location_, stamp_, offset, std::ssize(out));
    if (copy_if_held(offset, out)) return done(nullptr);
    ask_for_bytes(location_, Range{offset, offset + std::ssize(out)}, stop,
                  [out, done = std::move(done)](const std::optional<SharedBytes>& got, std::exception_ptr error) {
                    if (!error && got) std::memcpy(out.data(), got->bytes.data(), out.size());
                    done(std::move(error));
                  });
  }

 private:
  [[nodiscard]] bool copy_if_held(Index offset, std::span<std::byte> out) const {
    if (out.empty()) return true;
    if (!holds({offset, offset + std::ssize(out)})) return false;
    std::memcpy(out.data(), held_.bytes.data() + (offset - held_range_.begin), out.size());
    return true;
  }

  Location location_;
  FileStamp stamp_;
  SharedBytes held_;
  Range held_range_;
};

/// Opens an object by fetching some of its bytes: `range` of its `size_bytes`, or without a range all.
void open_by_fetching(const Location& location, FileStamp stamp, std::optional<Range> range,
                      const std::stop_token& stop, WhenOpen done) {
  auto open = [location, stamp, range, done = std::move(done)](std::optional<SharedBytes> got,
                                                               std::exception_ptr error) mutable {
    if (error || !got) return done(nullptr, std::move(error));
    if (!range) stamp.size_bytes = std::ssize(got->bytes);
    done(std::make_unique<SourceObject>(location, stamp, std::move(*got), range ? range->begin : 0), nullptr);
  };
  ask_for_bytes(location, range, stop, std::move(open));
}

class ByteSourceStorage final : public Storage {
 public:
  [[nodiscard]] bool is_remote() const override { return true; }

  [[nodiscard]] Status status(const Location& location) const override {
    const Index edition = mount_of(location)->edition;
    const std::string key = key_in_mount(location);
    if (key.empty()) return {Status::Kind::folder};
    const auto ask = [&](const std::stop_token& stop, ByteSource::Reply<Index> reply) {
      ask_for_size(location, stop, std::move(reply));
    };
    if (const auto size_bytes = key.ends_with('/') ? std::nullopt : OneReply<Index>::ask_and_wait(ask))
      return {Status::Kind::object, {*size_bytes, edition}};
    return {list(location).empty() ? Status::Kind::absent : Status::Kind::folder};
  }

  [[nodiscard]] std::unique_ptr<Object> open(const Location& location) const override { return open_for(location, {}); }

  [[nodiscard]] std::unique_ptr<Object> open_for(const Location& location, const FirstRead& first) const override {
    return std::move(open_all({&location, 1}, first)[0]);
  }

  [[nodiscard]] std::unique_ptr<Object> reopen(const Location& location, const FileStamp& stamp) const override {
    return std::make_unique<SourceObject>(location, stamp);
  }

  void start_open(const Location& location, const FirstRead& first, const std::stop_token& stop,
                  WhenOpen done) const override {
    const Index edition = mount_of(location)->edition;
    if (first.is_all) return open_by_fetching(location, {0, edition}, std::nullopt, stop, std::move(done));
    auto fetch = [location, first, stop, edition, done = std::move(done)](std::optional<Index> size_bytes,
                                                                          std::exception_ptr error) {
      if (error || !size_bytes) return done(nullptr, std::move(error));
      std::optional<Range> range;
      if (const Index wanted = std::max<Index>(first.size_bytes, 1); *size_bytes > std::max(wanted, kSmallObjectBytes))
        range = first.from == FirstRead::From::start ? Range{0, wanted} : Range{*size_bytes - wanted, *size_bytes};
      open_by_fetching(location, {*size_bytes, edition}, range, stop, done);
    };
    ask_for_size(location, stop, std::move(fetch));
  }

  [[nodiscard]] Index most_bytes_held(const FirstRead& first) const override {
    return first.is_all ? first.size_bytes : std::max(first.size_bytes, kSmallObjectBytes);
  }

  [[nodiscard]] std::vector<FolderEntry> list(const Location& folder) const override {
    using Names = std::vector<std::string>;
    std::string key = key_in_mount(folder);
    if (!key.empty() && !key.ends_with('/')) key += '/';
    const auto ask = [&](const std::stop_token& stop, ByteSource::Reply<Names> done) {
      const auto start = [&](const ByteSource& source, ByteSource::Reply<Names> reply) {
        source.list(key, stop, std::move(reply));
      };
      ask_source<Names>(folder, stop, start, std::move(done));
    };
    std::vector<FolderEntry> entries;
    for (const std::string& name : OneReply<Names>::ask_and_wait(ask).value_or(Names{})) {
      const std::size_t slash = name.find('/');
      if (slash != 0 && !name.empty()) entries.push_back({name.substr(0, slash), slash != std::string::npos});
    }
    return entries;
  }
};

class ArraySourceStorage final : public Storage {
 public:
  [[nodiscard]] Status status(const Location& location) const override {
    return {mount_of(location)->url == location.path ? Status::Kind::folder : Status::Kind::absent};
  }
  [[nodiscard]] std::unique_ptr<Object> open(const Location& /*location*/) const override { return nullptr; }
  [[nodiscard]] std::vector<FolderEntry> list(const Location& /*folder*/) const override { return {}; }
};

}  // namespace

// Never destroyed: a static dataset may read late.

const Storage& byte_source_storage() {
  static const auto* const storage = new ByteSourceStorage;
  return *storage;
}

const Storage& array_source_storage() {
  static const auto* const storage = new ArraySourceStorage;
  return *storage;
}

}  // namespace gridstream
