#include "gridstream/batch.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "loader/stream/ring.hpp"

namespace gridstream {

std::int64_t Tensor::cells() const { return product(shape); }

const Tensor& Batch::operator[](std::string_view field) const {
  for (const Tensor& tensor : fields()) {
    if (tensor.name == field) return tensor;
  }
  std::vector<std::string> names;
  for (const Tensor& tensor : fields()) names.emplace_back(tensor.name);
  fail(ErrorCode::not_found, "the batch has no field '{}'; {}", field, suggest(field, names));
}

std::span<const Tensor> Batch::fields() const { return lease_->slot().tensors; }
std::span<const Sample> Batch::samples() const { return lease_->slot().samples; }
const std::string& Batch::part() const { return lease_->ring->part; }

std::vector<std::int64_t> Batch::members() const {
  const Members& all = lease_->ring->members;
  std::vector<std::int64_t> numbers;
  if (all.names.empty()) return numbers;
  for (const Sample& sample : samples()) numbers.push_back(sample.key.step % all.count());
  return numbers;
}

std::map<std::string, std::vector<std::string>> Batch::labels() const {
  const Members& all = lease_->ring->members;
  std::map<std::string, std::vector<std::string>> found;
  for (const Index member : members()) {
    for (std::size_t i = 0; i < all.names.size(); ++i) found[all.names[i]].push_back(all.labels[member][i]);
  }
  if (const Grid* sites = lease_->ring->sites.get()) {
    for (const Sample& sample : samples()) found[sites->x.name].push_back(sites->site_name(sample.key.column));
  }
  return found;
}

SampleSet Batch::sample_set() const {
  const Slot& slot = lease_->slot();
  const Ring& ring = *lease_->ring;
  SampleSet set{.part = ring.part,
                .split = ring.split,
                .augments = ring.augments,
                .rank = ring.rank,
                .world = ring.world,
                .samples = slot.samples};
  for (std::size_t field = 0; field < slot.fields.size(); ++field) {
    const auto& points = slot.fields[field].points;
    if (points.empty()) continue;
    const Index count = slot.tensors[field].shape[2];
    std::vector<Index>& cells = set.point_cells[std::string{slot.tensors[field].name}];
    cells.assign(std::ssize(points) * count, -1);
    for (Index sample = 0; sample < std::ssize(points); ++sample) {
      const Orientation orientation{slot.samples[sample].augmentation};
      const Window& given = slot.fields[field].given_cells;
      const ShapeInPlace shape = orientation.shape_in_place(given.rows, given.columns);
      for (const Point point : points[sample])
        cells[sample * count + point.place] = orientation.turn(point.cell, shape);
    }
  }
  return set;
}

Batch::operator SampleSet() const {
  SampleSet set = sample_set();
  set.dataset_id = lease_->ring->dataset_id;
  return set;
}

void Batch::use_on_any_stream() const {
  require_unforked();
  lease_->ring->device->lend_to_any_stream(lease_->index);
}

void Batch::use_on(void* cuda_stream) const {
  require_unforked();
  lease_->ring->device->lend(lease_->index, cuda_stream);
}

void Batch::copy_to_host(const void* from, std::span<std::byte> to) const {
  require_unforked();
  const auto holds = [&](const void* start, Index size) {
    const auto offset = reinterpret_cast<std::uintptr_t>(from) - reinterpret_cast<std::uintptr_t>(start);
    return start != nullptr && offset <= static_cast<std::uintptr_t>(size) && to.size() <= size - offset;
  };
  const auto all = fields();
  if (std::none_of(all.begin(), all.end(),
                   [&](const Tensor& t) { return holds(t.data, t.size_bytes()) || holds(t.mask, t.cells()); })) {
    fail(ErrorCode::misuse,
         "copy_to_host: the {} bytes asked for do not lie in one tensor of this batch; pass its data or mask, and at "
         "most its size",
         to.size());
  }
  lease_->ring->device->copy_to_host(lease_->index, from, to);
}

}  // namespace gridstream
