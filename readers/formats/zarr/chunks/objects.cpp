#include "readers/formats/zarr/chunks/objects.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "core/values/hash.hpp"
#include "readers/formats/zarr/chunks/list_as_map.hpp"
#include "readers/formats/zarr/chunks/shard.hpp"

namespace gridstream::zarr {

ObjectGrid::ObjectGrid(const Layout& layout)
    : layout_(scheme_of(layout).list_chunk > 0 ? stored_list(layout) : layout), lengths_(shard_shape(layout_)) {
  for (int axis = 0; axis < layout_.rank(); ++axis) counts_.push_back(ceil_div(layout_.shape[axis], lengths_[axis]));
}

Index ObjectGrid::number(const Position& object) const {
  Index number = 0;
  for (int axis = 0; axis < layout_.rank(); ++axis) number = saturating_mul(number, counts_[axis]) + object[axis];
  return number;
}

std::optional<Position> ObjectGrid::parse_key(std::string_view key) const {
  const Scheme& scheme = scheme_of(layout_);
  if (!key.starts_with(scheme.prefix)) return std::nullopt;
  const auto words = split(key.substr(scheme.prefix.size()), std::string(1, scheme.separator));
  if (std::ssize(words) > layout_.rank()) return std::nullopt;
  Position object{};
  for (std::size_t axis = 0; axis < words.size(); ++axis) {
    object[axis] = parse_integer(words[axis]).value_or(-1);
    if (object[axis] < 0 || object[axis] >= counts_[axis]) return std::nullopt;
  }
  return key_at(layout_, object) == key ? std::optional{object} : std::nullopt;
}

ObjectRows::ObjectRows(const Layout& layout, const ArrayCells& cells) : grid_(layout) {
  const Layout& stored = grid_.layout();
  const bool is_list = stored.rank() != layout.rank();
  const bool grows = cells.growing_axis >= 0 && !is_list;
  axis_ = grows ? cells.growing_axis : 0;
  end_cell_ = grows ? cells.end : stored.shape[0];
  for (int axis = 0; axis < stored.rank(); ++axis) {
    std::vector<Index>& places = places_.emplace_back();
    for (const Range range : is_list ? std::vector{Range{0, stored.shape[0]}} : cells.ranges[axis]) {
      for (Index place = range.begin / grid_.length(axis); place * grid_.length(axis) < range.end; ++place)
        places.push_back(place);
    }
    std::sort(places.begin(), places.end());
    places.erase(std::unique(places.begin(), places.end()), places.end());
    if (axis != axis_) row_length_ = saturating_mul(row_length_, std::ssize(places));
  }
}

Position ObjectRows::object(Index row, Index number) const {
  Position position{};
  position[axis_] = row;
  for (int axis = grid_.layout().rank() - 1; axis >= 0; --axis) {
    if (axis == axis_) continue;
    position[axis] = places_[axis][number % std::ssize(places_[axis])];
    number /= std::ssize(places_[axis]);
  }
  return position;
}

Index digest_of_coding(const Layout& layout) {
  const Scheme& scheme = scheme_of(layout);
  Digest digest;
  digest.add(static_cast<Index>(layout.stored_type)).add(layout.swapped ? 1 : 0).add(static_cast<Index>(scheme.fill));
  digest.add(std::as_bytes(std::span{layout.chunk})).add(std::as_bytes(std::span{scheme.shard}));
  for (const Filter& filter : layout.filters) {
    digest.add(filter.id).add(filter.element_bytes).add(std::as_bytes(std::span{filter.order}));
    digest.add(std::as_bytes(std::span{&filter.scale, 1})).add(std::as_bytes(std::span{&filter.offset, 1}));
    for (const NumberType& side : {filter.encoded, filter.decoded})
      digest.add(static_cast<Index>(side.type)).add(side.swapped ? 1 : 0);
  }
  return digest.value();
}

}  // namespace gridstream::zarr
