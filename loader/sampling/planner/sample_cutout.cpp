#include "loader/sampling/planner/sample_cutout.hpp"

#include "loader/read/in_place.hpp"

namespace gridstream {

CutoutShape cutout_shape(std::span<const Footprint> footprints, const Anchors& anchors) {
  CutoutShape shape;
  std::vector<Range> steps;
  for (const Footprint& footprint : footprints) {
    const Series& series = *footprint.extent().series;
    std::vector<Index> step_counts(series.variables.size());
    for (Index variable = 0; variable < std::ssize(series.variables) && !footprint.resident_bytes(); ++variable) {
      if (footprint.field().is_static || series.variables[variable].is_static || series.variables[variable].is_derived)
        continue;
      if (is_used_in_place(series.variables[variable])) continue;
      footprint.steps_read(anchors.anchor_step(0), variable, steps);
      for (const Range range : steps) step_counts[variable] += range.size();
      // Unless its steps lie evenly, the number of terms in a sum changes from anchor to anchor.
      if (const std::optional<Sum>& sum = footprint.field().sums[variable]; sum && sum->even_steps == 0)
        step_counts[variable] = sum->steps * footprint.field().frames();
    }
    shape.add_field(series, footprint.rows(), footprint.columns(), step_counts, footprint.most_jumps());
  }
  return shape;
}

void place_cutout(Cutout& cutout, std::span<const Footprint> footprints, const Anchors& anchors, const Pick& pick) {
  std::vector<Range> steps;
  for (Index field = 0; field < std::ssize(footprints); ++field) {
    const Footprint& footprint = footprints[field];
    const MapWindow window = footprint.window(pick, 0, 0);
    cutout.place(field, window.rows, window.columns);
    for (Index variable = 0; variable < std::ssize(window.series->variables); ++variable) {
      footprint.steps_read(anchors.anchor_step(pick.anchor), variable, steps);
      cutout.set_steps(field, variable, steps);
    }
  }
}

}  // namespace gridstream
