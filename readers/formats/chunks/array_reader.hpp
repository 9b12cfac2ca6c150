#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/memory.hpp"
#include "readers/codecs/codecs.hpp"
#include "readers/formats/chunks/counters.hpp"
#include "readers/formats/chunks/fetched_bytes.hpp"
#include "readers/formats/chunks/read_caches.hpp"
#include "readers/formats/source.hpp"

namespace gridstream {

/// The working memory of one read.
struct Scratch {
  Buffer memory;
  Decoder decoder;
  bool is_shared = false;  ///< Threads take turns at it, since there are more threads than Scratches.

  /// 0 for a layout that is read straight into place.
  static Index bytes_for(const Layout& layout);
};

/// The first bytes of a Scratch, which ArrayReader::decode() may use.
Index decoding_bytes(const Layout& layout);

/// The last of those bytes, which decoding by blosc's blocks, or of raw cells, leaves alone. For a layout that has
/// block_bytes(), and no decoding of its own.
Index unused_decoding_bytes(const Layout& layout);

/// Whether decoding takes large blocks from malloc, as HDF5 and ecCodes do.
bool decoding_allocates(const Layout& layout);

/// Whether a read may ask for any parts of a chunk, and not only for all of it.
bool accepts_parts(const Layout& layout);

/// The usual decoded size of the blocks of a chunk that are read and decoded by themselves. 0 if any part costs the
/// whole chunk. It depends on the layout alone.
Index block_bytes(const Layout& layout);

/// Where a chunk's stored bytes lie.
struct StoredChunk {
  /// Null where only a library knows. Where each chunk is an object, it is valid only until the next locate(), unless
  /// start_opening() was given its chunk.
  const Object* object = nullptr;
  Range bytes;
  unsigned skipped = 0;  ///< Bit i: filter i was not applied.
};

/// All of it outlives the reader.
struct ReadContext {
  const Source& source;
  ReadCaches& caches;
  ReadCounters& counters;
};

/// Counts memory that a reader or its storage is about to allocate, and to keep while the reader lives.
using SetAside = FunctionRef<void(Index size_bytes)>;

/// One thread's reads from one array of one source: where a chunk's bytes lie, and how they decode.
class ArrayReader {
 public:
  explicit ArrayReader(const ReadContext& context) : context_(context), fetched_(context.caches.pace()) {}
  ArrayReader(const ArrayReader&) = delete;
  ArrayReader& operator=(const ArrayReader&) = delete;
  virtual ~ArrayReader() = default;

  /// Starts to open the objects that hold these chunks, so that locate() will not wait for that. False, and `done` is
  /// not called, if there is none to open. If bytes come with the opening, it first calls `set_aside`, which may throw.
  virtual bool start_opening(std::span<const Position> /*chunks*/, SetAside /*set_aside*/,
                             const std::stop_token& /*stop*/, const WhenDone& /*done*/) {
    return false;
  }

  /// Empty if the chunk was never written.
  virtual std::optional<StoredChunk> locate(const Position& chunk) = 0;

  /// Fills `parts` with stored cells in the host's byte order. Unless a format knows better, it fetches the bytes
  /// that they need and undoes the layout's filters. See ChunkReader::read for what may be asked.
  virtual void decode(const Position& chunk, const StoredChunk& stored, std::span<const Part> parts, Scratch* scratch);

  /// For a format with its own decoding: the stored bytes, counted from the chunk's first, that some bytes of the
  /// decoded chunk come from.
  [[nodiscard]] virtual Range stored_range(const Position& /*chunk*/, const StoredChunk& stored,
                                           Range /*cells*/) const {
    return {0, stored.bytes.size()};
  }

  /// The bytes of each stored cell of a chunk that was never written. Empty if such cells are missing.
  [[nodiscard]] virtual std::optional<Word> absent_cell() const { return std::nullopt; }

  /// After decode(): the cells of the chunk, numbered in row-major order, that are missing whatever it put there.
  /// Only for a layout that does not accept parts.
  virtual void visit_gaps(const Position& /*chunk*/, FunctionRef<void(Index cell)> /*visit*/) const {}

  /// A digest that changes whenever the chunk's stored cells may have. It reads none of them.
  virtual Index edition(const Position& chunk) = 0;

  /// Throws if what was just read may not be from the source as the dataset opened it.
  virtual void vouch_for_reads() const = 0;

  [[noreturn]] void fail_damaged(const Position& chunk, std::string_view cause) const;

  /// Reads and counts stored bytes, from `offset` within the chunk on.
  void fetch(const StoredChunk& stored, Index offset, std::span<std::byte> out) const;

  /// What fetch() takes in preference to storage.
  [[nodiscard]] FetchedBytes& fetched() { return fetched_; }

  /// Reads what fetched() wants, on this thread.
  void fetch_wanted(std::span<std::byte> room);

  [[nodiscard]] const Source& source() const { return context_.source; }
  [[nodiscard]] const Layout& layout() const { return *context_.source.layout; }
  [[nodiscard]] ReadCounters& counters() const { return context_.counters; }

 protected:
  [[nodiscard]] const ReadContext& context() const { return context_; }

  /// How often this thread has gone to storage for stored bytes.
  [[nodiscard]] Index reads() const { return reads_; }

  /// The message for `fault`, with its place and its way out. It may throw a better explanation instead.
  [[nodiscard]] virtual std::string explain(const Position& chunk, std::string_view fault) const = 0;

 private:
  /// Returns how many bytes it decoded.
  Index undo_filters(const StoredChunk& stored, std::span<const Part> parts, Scratch& scratch) const;

  ReadContext context_;
  FetchedBytes fetched_;
  mutable Index reads_ = 0;
};

/// For a format whose source is one file.
class FileArrayReader : public ArrayReader {
 public:
  explicit FileArrayReader(const ReadContext& context)
      : ArrayReader(context), file_(context.caches.open(*context.source.file)) {}

  Index edition(const Position& chunk) override;
  void vouch_for_reads() const override;

 protected:
  [[nodiscard]] const Object& file() const { return *file_; }
  [[nodiscard]] std::string explain(const Position& chunk, std::string_view fault) const override;

 private:
  std::shared_ptr<const Object> file_;
};

/// Sets each cell of `type` to the bytes at the low end of `cell`.
void fill_cells(std::span<std::byte> cells, DType type, Word cell);

}  // namespace gridstream
