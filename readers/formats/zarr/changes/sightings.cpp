#include "readers/formats/zarr/changes/sightings.hpp"

#include "readers/formats/zarr/chunks/chunks.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream::zarr {

bool Sightings::note(const ObjectGrid& grid, const Position& object, const FileStamp& stamp) {
  const Index number = grid.number(object);
  const auto mark = static_cast<Mark>(1 + floor_mod(source_stamp_of(stamp).contents, 0xffff));
  const MutexLock lock{mutex_};
  SeenArray& array = arrays_[scheme_of(grid.layout()).prefix];
  array.last = object;
  if (!array.pages.contains(number / kPageMarks)) {
    if (pages_ == kMostPages) return true;
    ++pages_;
  }
  Mark& first = array.pages[number / kPageMarks][number % kPageMarks];
  if (first == 0) first = mark;
  return first == mark;
}

bool Sightings::has_seen(const ObjectGrid& grid, const Position& object) const {
  const Index number = grid.number(object);
  const MutexLock lock{mutex_};
  const auto array = arrays_.find(scheme_of(grid.layout()).prefix);
  if (array == arrays_.end()) return false;
  const auto page = array->second.pages.find(number / kPageMarks);
  return page != array->second.pages.end() && page->second[number % kPageMarks] != 0;
}

std::optional<Position> Sightings::last_seen(const ObjectGrid& grid) const {
  const MutexLock lock{mutex_};
  const auto array = arrays_.find(scheme_of(grid.layout()).prefix);
  return array != arrays_.end() ? std::optional{array->second.last} : std::nullopt;
}

}  // namespace gridstream::zarr
