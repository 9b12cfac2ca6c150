#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "core/values/packing.hpp"
#include "readers/formats/layout.hpp"
#include "readers/formats/map_table.hpp"
#include "storage/storage.hpp"

namespace gridstream {

class StampTaker;
struct MountedSource;

/// A source that is a folder of many objects, as its format found it. Thread-safe.
class Store {
 public:
  virtual ~Store() = default;

  /// Its Format::name().
  [[nodiscard]] virtual std::string_view format() const = 0;

  /// Of the metadata at its root.
  [[nodiscard]] virtual FileStamp stamp() const = 0;

  /// See SourceFile::edition().
  [[nodiscard]] virtual Index edition() const = 0;

  // What source_stamps.hpp asks of a store.
  virtual void add_stamps(const Layout& layout, const ArrayCells& cells, StampTaker& taker) const = 0;
  [[nodiscard]] virtual Index sample_contents(const Layout& layout, const ArrayCells& cells) const = 0;
  [[nodiscard]] virtual Location first_object(const Layout& layout, const ArrayCells& cells) const = 0;

  /// Throws if it is no longer the store that was opened.
  virtual void require_unchanged() const = 0;
};

/// A data file or a store as it was when the dataset opened. A dataset has one object for each, so its address
/// names it.
struct SourceFile : Location {
  FileStamp stamp;
  Index fingerprint = 0;  ///< A digest of its size and of a few blocks of its bytes: the same for a copy.
  mutable std::atomic<Index> verified_ns = 0;
  std::shared_ptr<const Store> store;          ///< Null for a single file.
  std::shared_ptr<const MountedSource> mount;  ///< Keeps the program's own source alive. Null for any other.

  /// Its date, or which conversion made a cache. It misses some changes, which a SourceStamp does not.
  [[nodiscard]] Index edition() const { return store ? store->edition() : stamp.modified_ns; }
};

/// One variable in one file: all that is needed to read its chunks.
struct Source {
  std::shared_ptr<const SourceFile> file;
  std::shared_ptr<const Layout> layout;
  Index offset = -1;  ///< Where its bytes or their index begin, if its scheme needs that; -1 if there are none.
  Packing packing;
  std::shared_ptr<const MapTable> maps;  ///< Null unless its maps were written one by one.

  /// Whether each map has a packing of its own, so that `packing` tells only the type.
  [[nodiscard]] bool packs_each_map() const { return maps && is_integer(packing.type); }

  /// Of the map at a position along all axes but y and x.
  [[nodiscard]] Packing packing_at(const Position& map) const;
};

/// "file.nc: variable 't'".
std::string subject_of(const Source& source);

/// Throws unless a file that had the stamp `before` still has it. `now` is empty if it is gone.
void require_same_stamp(const Location& file, const FileStamp& before, const std::optional<FileStamp>& now);

/// A stored value that `packing` calls missing, if it has one.
std::optional<Word> missing_word(const Packing& packing);

/// The type that holds every value of integer type T and one more.
template <class T>
using Wider = std::conditional_t<
    sizeof(T) == 1, std::int16_t,
    std::conditional_t<sizeof(T) == 2, std::int32_t, std::conditional_t<sizeof(T) == 4, std::int64_t, double>>>;

}  // namespace gridstream
