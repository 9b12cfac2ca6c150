#include "loader/sampling/opened_job.hpp"

#include <atomic>

#include "config/validate.hpp"
#include "core/memory.hpp"
#include "loader/engine/workers.hpp"
#include "readers/catalogue/catalogue.hpp"

namespace gridstream {
namespace {

std::atomic<Index> next_id = 0;

/// How much a field changes with time, from least to most.
enum class Variation { no_time, one_step, several_steps };

Variation variation_of(const FieldData& field) {
  const Timeline& timeline = field.series.timeline;
  if (timeline.steps() > 1) return Variation::several_steps;
  return timeline.kind == TimeAxis::Kind::none ? Variation::no_time : Variation::one_step;
}

}  // namespace

OpenedJob::OpenedJob(Job unchecked, Reporter& reporter) : id_(next_id++), job_(validated(std::move(unchecked))) {
  require_unforked();
  {
    Catalogue catalogue{job_.origin, reporter};
    for (const Field& field : job_.fields) {
      fields_.push_back(
          {&field, catalogue.open(field), field.times.empty() ? std::vector<TimeOffset>{Index{0}} : field.times});
      index_bytes_ += fields_.back().series.size_bytes;
    }
    index_bytes_ += catalogue.size_bytes();
  }
  release_free_heap();

  const auto varies_less = [](const FieldData& a, const FieldData& b) { return variation_of(a) < variation_of(b); };
  anchor_field_number_ = std::max_element(fields_.begin(), fields_.end(), varies_less) - fields_.begin();
  for (FieldData& field : fields_) {
    // Downloads stamp a map such as the orography with some one time, which means nothing.
    const bool has_idle_stamp =
        variation_of(field) == Variation::one_step && &field != &anchor_field() && field.spec->times.empty();
    field.is_static = variation_of(field) == Variation::no_time || has_idle_stamp;
  }
}

}  // namespace gridstream
