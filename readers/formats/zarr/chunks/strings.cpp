#include "readers/formats/zarr/chunks/strings.hpp"

#include <cstring>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/codecs/bytes.hpp"
#include "readers/formats/chunks/chunk_reader.hpp"
#include "readers/formats/zarr/chunks/chunks.hpp"

namespace gridstream::zarr {
namespace {

std::string_view take_bytes(std::string_view& bytes, std::size_t size) {
  if (size > bytes.size()) throw DamagedBytes{"it ends before its last string"};
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

std::uint32_t take_count(std::string_view& bytes) {
  std::uint32_t count = 0;
  std::memcpy(&count, take_bytes(bytes, sizeof count).data(), sizeof count);
  return count;
}

std::string utf32_cell(std::string_view bytes, const Layout& layout) {
  std::u32string letters(bytes.size() / sizeof(char32_t), U'\0');
  std::memcpy(letters.data(), bytes.data(), letters.size() * sizeof(char32_t));
  if (layout.swapped) swap_byte_order(std::as_writable_bytes(std::span{letters}), sizeof(char32_t));
  std::optional<std::string> text = from_utf32(letters);
  if (!text) throw DamagedBytes{"its text is not Unicode"};
  return std::move(*text);
}

/// Adds the first `count` strings of a decoded chunk.
void add_strings(const Layout& layout, std::string_view bytes, Index count, std::vector<std::string>& strings) {
  const TextCoding& text = scheme_of(layout).text;
  const bool counted = text.form == TextCoding::Form::counted;
  if (counted && take_count(bytes) != product(layout.chunk)) throw DamagedBytes{"it has the wrong number of strings"};
  for (Index i = 0; i < count; ++i) {
    const std::string_view cell = take_bytes(bytes, counted ? take_count(bytes) : text.cell_bytes);
    const std::string letters = text.form == TextCoding::Form::utf32 ? utf32_cell(cell, layout) : std::string{cell};
    strings.push_back(decode_text(trim(std::string_view{letters}.substr(0, letters.find('\0')))));
  }
}

}  // namespace

std::vector<std::string> read_strings(const SourceFile& store, const Array& array) {
  const Layout& layout = array.layout;
  if (array.rank() > 1 || array.cells() > kMaxAxisLength) {
    fail(ErrorCode::unsupported, "its coordinate '{}' is not a list of up to {} strings; drop it", array.name(),
         kMaxAxisLength);
  }
  const std::shared_ptr<void> no_owner;
  const Source source{{no_owner, &store}, {no_owner, &layout}};
  ChunkReader chunks{0};
  ReadCounters unused;
  const auto reader = chunks.open(source, unused);
  // Nothing tells how large a chunk of text is. Only the pages that it fills take memory.
  Buffer bytes{kMaxHeaderBytes};
  Buffer spare{kMaxHeaderBytes};
  Decoder decoder;

  std::vector<std::string> strings;
  for (Position chunk{}; std::ssize(strings) < array.cells(); ++chunk[0]) {
    const Index count = std::min(product(layout.chunk), array.cells() - std::ssize(strings));
    const std::optional<StoredChunk> stored = reader->locate(chunk);
    if (!stored) {
      strings.insert(strings.end(), count, scheme_of(layout).text.fill);
      continue;
    }
    try {
      Index size = stored->bytes.size();
      if (size > bytes.size_bytes())
        throw DamagedBytes{fmt::format("its text is past the limit of {}", format_bytes(kMaxHeaderBytes))};
      reader->fetch(*stored, 0, bytes.span().first(size));
      for (auto filter = layout.filters.rbegin(); filter != layout.filters.rend(); ++filter) {
        size = decoder.undo_bytes(*filter, bytes.span().first(size), spare.span());
        std::swap(bytes, spare);
      }
      add_strings(layout, {reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(size)}, count,
                  strings);
    } catch (const DamagedBytes& damage) {
      reader->fail_damaged(chunk, damage.what());
    }
  }
  return strings;
}

}  // namespace gridstream::zarr
