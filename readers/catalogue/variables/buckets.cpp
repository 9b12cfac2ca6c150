#include "readers/catalogue/variables/buckets.hpp"

#include "config/transforms.hpp"
#include "core/fail.hpp"
#include "readers/catalogue/time/matching.hpp"
#include "readers/cf/grids/same_cells.hpp"

namespace gridstream {

bool has_bucket(const Variable& variable) {
  const auto is_total = [](const Spans& spans) { return !spans.rule || spans.rule->kind == StatedSpan::Kind::since; };
  return variable.description->bucket.size > 0 && variable.spans && is_total(*variable.spans);
}

bool needs_tips(const Field& field, const Variable& variable) {
  return has_bucket(variable) && variable.description->bucket.has_tips &&
         (is_summed(field, variable) || find_transform<Difference>(field) != nullptr);
}

Field field_of_tips(const Field& field, const Variable& variable) {
  Field tips{.name = field.name,
             .files = field.files,
             .vars = {{variable.description->bucket.tips}},
             .samples = field.samples,
             .runs = field.runs,
             .duplicates = field.duplicates,
             .dims = field.dims,
             .calendar = field.calendar};
  for (const std::string& name : field.samples) {
    if (field.select.contains(name)) tips.select[name] = field.select.at(name);
  }
  return tips;
}

void add_tips(Series& series, Variable& variable, const Series& tips) {
  const Variable& counter = tips.variables[0];
  std::string difference;
  const auto cells = find_cells(*series.grid, *tips.grid, difference);
  const auto is_as_stored = [](const AxisMap& map) { return map.first == 0 && map.step == 1; };
  const bool fits = counter.has_own_steps() && counter.own->times == variable.own->times &&
                    counter.own->tracks == variable.own->tracks &&
                    counter.channels.size() == variable.channels.size() && cells && is_as_stored(cells->y) &&
                    is_as_stored(cells->x);
  if (!fits) {
    fail(ErrorCode::bad_data,
         "{}: '{}' counts how often '{}' starts again from 0, and lacks some of its steps or cells; "
         "extract both alike",
         counter.segments[0].source.file->shown, counter.name, variable.name);
  }
  for (Run run : counter.runs) {
    run.first_step += Variable::kTipsStep;
    run.segment += std::ssize(variable.segments);
    variable.runs.push_back(run);
  }
  variable.segments.insert(variable.segments.end(), counter.segments.begin(), counter.segments.end());
  variable.cell_bytes = std::max(variable.cell_bytes, counter.cell_bytes);
  variable.has_tips = true;
  series.size_bytes += tips.size_bytes;
}

}  // namespace gridstream
