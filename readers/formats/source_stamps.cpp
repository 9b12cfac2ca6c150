#include "readers/formats/source_stamps.hpp"

#include "readers/formats/container.hpp"

namespace gridstream {

void add_stamps(const Source& source, const ArrayCells& cells, StampTaker& taker) {
  const SourceFile& file = *source.file;
  if (const auto held = source.layout->scheme->digest_of_held(cells)) return taker.add_contents(*held);
  if (file.store) return file.store->add_stamps(*source.layout, cells, taker);
  taker.add(file.stamp);
  taker.add_contents(file.fingerprint);
  source.layout->scheme->visit_other_files(
      cells, [&](const Location& /*other*/, const FileStamp& stamp) { taker.add(stamp); });
}

Index sample_contents(const Source& source, const ArrayCells& cells) {
  const SourceFile& file = *source.file;
  if (const auto held = source.layout->scheme->digest_of_held(cells)) return *held;
  if (file.store) return file.store->sample_contents(*source.layout, cells);
  Digest digest = Digest{}.add(file.fingerprint);
  source.layout->scheme->visit_other_files(
      cells, [&](const Location& other, const FileStamp& stamp) { digest.add(fingerprint_of(*other.reopen(stamp))); });
  return digest.value();
}

std::optional<Location> first_object_of(const Source& source, const ArrayCells& cells) {
  if (!source.file->store || source.layout->scheme->digest_of_held(cells)) return std::nullopt;
  return source.file->store->first_object(*source.layout, cells);
}

void add_readers(const Source& source, const ArrayCells& cells, Audience& audience) {
  if (const auto object = first_object_of(source, cells)) return audience.add(*object);
  audience.add(*source.file);
  source.layout->scheme->visit_other_files(
      cells, [&](const Location& other, const FileStamp& /*stamp*/) { audience.add(other); });
}

}  // namespace gridstream
