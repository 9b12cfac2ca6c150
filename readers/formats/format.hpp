#pragma once

#include <memory>
#include <string_view>

#include "core/threads/reporter.hpp"
#include "readers/formats/container.hpp"

namespace gridstream {

/// One file format, as the table in format.cpp lists it. A source is either one file or a store, so a format
/// overrides either recognises_file(), or the two functions for stores.
class Format {
 public:
  virtual ~Format() = default;

  /// Names it in the index cache.
  [[nodiscard]] virtual std::string_view name() const = 0;

  /// By its bytes, whatever its name says. `head` holds the first KiB.
  [[nodiscard]] virtual bool recognises_file(const Object& /*file*/, std::string_view /*head*/) const { return false; }

  [[nodiscard]] virtual bool recognises_store(const Location& /*folder*/) const { return false; }
  [[nodiscard]] virtual std::shared_ptr<const Store> open_store(const Location& /*folder*/,
                                                                Reporter& /*reporter*/) const {
    return nullptr;
  }

  /// `file` is the source, opened; null for a store.
  [[nodiscard]] virtual std::unique_ptr<Container> open(const SourceFile& source,
                                                        std::shared_ptr<const Object> file) const = 0;

  /// For a format that has a use for `opening`.
  [[nodiscard]] virtual std::unique_ptr<Container> open_file(const SourceFile& source,
                                                             std::shared_ptr<const Object> file,
                                                             const Opening& /*opening*/) const {
    return open(source, std::move(file));
  }

  /// The inverse of ChunkScheme::save(), for a format that has a scheme of its own.
  [[nodiscard]] virtual std::shared_ptr<const ChunkScheme> load_scheme(const SavedScheme& /*saved*/) const {
    return nullptr;
  }
};

/// Whether some format takes the folder for one source.
bool is_store(const Location& folder);

/// Takes the stamp of a file, which it does not open, or opens a store. The fingerprint is left to the caller.
std::shared_ptr<SourceFile> find_source(const Location& location, Reporter& reporter);

std::shared_ptr<const ChunkScheme> load_scheme(const SavedScheme& saved);

}  // namespace gridstream
