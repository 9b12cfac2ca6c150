#include "readers/formats/source.hpp"

#include <limits>

#include "core/advice.hpp"
#include "core/fail.hpp"

namespace gridstream {

Packing Source::packing_at(const Position& map) const {
  Packing own = packing;
  if (!packs_each_map()) return own;
  const StoredMap& stored = maps->maps[layout->chunk_number(map)];
  own.scale = stored.scale;
  own.offset = stored.offset;
  own.scaled = true;
  own.missing[0] = StoredMap::kGapCell;
  own.missing_count = stored.has_gaps ? 1 : 0;
  return own;
}

std::string subject_of(const Source& source) {
  return fmt::format("{}: variable '{}'", source.file->shown, source.layout->array);
}

void require_same_stamp(const Location& file, const FileStamp& before, const std::optional<FileStamp>& now) {
  if (now == before) return;
  if (!now) fail_as_changed(file.shown, file.exists() ? Change::replaced : Change::deleted);
  if (now->size_bytes == before.size_bytes) fail_as_changed(file.shown, Change::rewritten);
  fail_as_changed(file.shown, now->size_bytes > before.size_bytes ? Change::grown : Change::truncated);
}

std::optional<Word> missing_word(const Packing& packing) {
  return visit_stored(packing.type, [&]<class T>(T /*tag*/) -> std::optional<Word> {
    using Limits = std::numeric_limits<T>;
    if (Limits::has_quiet_NaN) return to_word(Limits::quiet_NaN());
    if (packing.missing_count > 0) return packing.missing[0];
    if (from_word<T>(packing.low) > Limits::lowest()) return to_word(Limits::lowest());
    if (from_word<T>(packing.high) < Limits::max()) return to_word(Limits::max());
    return std::nullopt;
  });
}

}  // namespace gridstream
