#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/function_ref.hpp"
#include "core/numbers.hpp"

namespace gridstream {

class ArrayReader;
struct FileStamp;
struct Location;
struct ReadContext;
struct SourceFile;

/// The cells of an array that something is made from.
struct ArrayCells {
  std::vector<std::vector<Range>> ranges;  ///< Along each axis, in any order.

  int growing_axis = -1;  ///< Of time, or of forecast runs. What is added along it from `end` on does not matter.
  Index end = 0;
  Index steps_in_all = 0;  ///< That the whole result reads, of which these may be a part.
};

/// Who turns a chunk's stored bytes into cells.
enum class Decoding : std::uint8_t {
  direct,    ///< Nobody: the cells lie in one piece, which is cut into chunks of our choosing and read into place.
  parallel,  ///< We do, on any thread.
  library,   ///< The format's own library, one chunk at a time.
};

std::string_view name(Decoding decoding);

/// A ChunkScheme as the index cache keeps it. Only its format knows what the values mean.
struct SavedScheme {
  std::string format;  ///< Format::name(); empty for contiguous_scheme().
  std::vector<Index> numbers;
  std::vector<std::string> texts;
};

/// A whole array whose cells lie decoded in the program's memory.
struct CellsInMemory {
  const std::byte* first = nullptr;
  std::span<const Index> strides;  ///< In cells. They may be negative or 0.
};

/// How a format keeps the chunks of one array: all that reading needs besides the Layout's own members. Immutable.
class ChunkScheme {
 public:
  /// What reading takes where the format decodes chunks by itself, and Layout::filters only name how.
  struct OwnDecoding {
    Index working_bytes = 0;
    Index working_chunks = 0;  ///< It needs room for so many decoded chunks besides.
    Index block_bytes = 0;     ///< See block_bytes().
    double seconds_per_cell = 0;
    bool uses_library = false;
  };

  struct Traits {
    Decoding decoding = Decoding::parallel;
    bool has_records = false;  ///< Steps of axis 0 lie apart, so a chunk of our choosing holds only one.
    bool has_tiles = false;    ///< Small chunks cost so little to find that they may be read for one use.
    bool has_object_per_chunk = false;
    std::optional<OwnDecoding> own_decoding;
  };

  virtual ~ChunkScheme() = default;

  [[nodiscard]] virtual Traits traits() const = 0;
  [[nodiscard]] virtual SavedScheme save() const = 0;

  /// The same for all chunks that lie in one file or object.
  [[nodiscard]] virtual Position object_of(Position /*chunk*/) const { return {}; }

  /// It is called for most chunks that are read, so whatever is slow to learn belongs in ReadContext::caches.
  [[nodiscard]] virtual std::unique_ptr<ArrayReader> open(const ReadContext& context) const = 0;

  /// Empty unless the cells can be used where they lie, with no read.
  [[nodiscard]] virtual std::optional<CellsInMemory> cells_in_memory(const SourceFile& /*file*/) const {
    return std::nullopt;
  }

  using FileVisitor = FunctionRef<void(const Location&, const FileStamp&)>;

  /// Visits the files besides the source's own that hold some of these cells, as they were when the dataset opened.
  virtual void visit_other_files(const ArrayCells& /*cells*/, FileVisitor /*visit*/) const {}

  /// A digest of those cells if the scheme holds their values itself, so that no chunk of the source has them.
  [[nodiscard]] virtual std::optional<Index> digest_of_held(const ArrayCells& /*cells*/) const { return std::nullopt; }
};

/// For cells that lie in row-major order from Source::offset on, in any format. With `record_bytes`, that is the
/// distance between steps of axis 0.
std::shared_ptr<const ChunkScheme> contiguous_scheme(Index record_bytes = 0);

/// The `record_bytes` of a scheme that contiguous_scheme() made.
Index record_bytes_of(const ChunkScheme& contiguous);

}  // namespace gridstream
