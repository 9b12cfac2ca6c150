#include "loader/sampling/opened_job.hpp"

#include "config/validate.hpp"
#include "core/launch.hpp"
#include "loader/engine/memory_plan.hpp"
#include "readers/catalogue/catalogue.hpp"

namespace gridstream {

namespace {

std::atomic<Index> next_id = 0;

}  // namespace

Context::Context(Job unchecked, Hooks hooks)
    : id(next_id++),
      job(validated(std::move(unchecked))),
      reporter(std::move(hooks)),
      threads(job.threads.value_or(cores_for_this_rank())) {
  require_unforked();
  {
    Catalogue catalogue{job.origin, reporter};
    for (const Field& field : job.fields) {
      fields.push_back(
          {&field, catalogue.open(field), field.times.empty() ? std::vector<TimeOffset>{Index{0}} : field.times});
      index_bytes += fields.back().series.size_bytes;
    }
    index_bytes += catalogue.size_bytes();
  }
  release_free_heap();

  const auto motion = [](const FieldData& field) {
    const Timeline& timeline = field.series.timeline;
    return (timeline.steps() > 1 ? 1 : 0) + (timeline.kind != TimeAxis::Kind::none ? 1 : 0);
  };
  anchor_field_number = std::max_element(fields.begin(), fields.end(),
                                         [&](const auto& a, const auto& b) { return motion(a) < motion(b); }) -
                        fields.begin();
  for (FieldData& field : fields) {
    field.is_static =
        motion(field) == 0 || (motion(field) == 1 && &field != &anchor_field() && field.spec->times.empty());
  }
}

void Context::start(const MemoryPlan& plan) {
  pool = plan.make_pool(threads);
  workers = std::make_unique<Workers>(threads);
}

}  // namespace gridstream
