#include "loader/fields/channels/values.hpp"

#include <algorithm>
#include <vector>

#include "loader/fields/channels/evaluator.hpp"
#include "readers/cf/values/packing_rules.hpp"

namespace gridstream {

namespace {

void visit_terms(const Sum& sum, const MapWindow& window, FunctionRef<void(const MapWindow&)> visit) {
  MapWindow part = window;
  for_each_term(*window.series, window.variable(), sum, window.step, [&](Term term) {
    part.step = term.step;
    part.factor = term.factor;
    visit(part);
  });
}

/// For any channel of the series that is not derived.
void read_stored_values(const FieldData& field, const MapWindow& window, Gatherer gather_cells, std::span<float> out) {
  const Index columns = window.columns.count;
  const std::optional<Sum>& sum = field.sum_of(window.variable());
  if (!sum)
    return gather_cells(window,
                        [&](const Rect& rect) { convert_rect(rect, {.cells = out.data(), .columns = columns}); });
  const auto add_step = [&](const MapWindow& term) {
    gather_cells(term, [&](const Rect& rect) { add_rect(rect, out.data(), columns); });
  };
  sum_steps(*sum, window, add_step, out);
}

/// See NamedCells.
float resolution_of(const FieldData& field, const MapWindow& window) {
  if (field.sum_of(window.variable())) return 0;
  const Packing packing = window.packing();
  return packing.scaled && is_integer(packing.type) ? static_cast<float>(std::abs(packing.scale)) : 0;
}

/// `room` has a window's cells for each input. The first of those get the result.
void derive_values(const Footprint& footprint, const MapWindow& window, Time time, Gatherer gather_cells,
                   std::span<float> room) {
  const FieldData& field = footprint.field();
  const Derivation& derivation = *field.derivation_of(window.channel);
  const Index cells = window.rows.count * window.columns.count;
  std::vector<NamedCells> inputs;
  inputs.reserve(derivation.inputs.size());
  for (const Derivation::Input& input : derivation.inputs) {
    const std::span<float> own = room.subspan(std::ssize(inputs) * cells, cells);
    MapWindow source = window;
    if (input.channels.empty()) {
      source.channel = input.computed_channel;
      compute_values(footprint, source, time, own.data());
      inputs.push_back({own.data()});
    } else {
      source.channel = input.channels[window.channel - window.variable().channels.begin];
      read_stored_values(field, source, gather_cells, own);
      inputs.push_back({own.data(), resolution_of(field, source)});
    }
  }
  evaluate(derivation.expression, inputs, room.first(cells));
}

/// Row by row, so that it holds no whole map.
void derive_from_computed(const Footprint& footprint, const MapWindow& window, Time time, float* out) {
  const Expression& expression = *footprint.field().formula(window.channel).expression;
  const Index columns = window.columns.count;
  std::vector<float> room(std::ssize(expression.names) * columns);
  std::vector<NamedCells> inputs(expression.names.size());
  MapWindow source = window;
  for (Index row = 0; row < window.rows.count; ++row) {
    source.rows = window.rows.part({row, row + 1});
    for (Index input = 0; input < std::ssize(inputs); ++input) {
      source.channel = footprint.field().computed_channel_named(expression.names[input].variable);
      compute_values(footprint, source, time, &room[input * columns]);
      inputs[input] = {&room[input * columns]};
    }
    evaluate(expression, inputs, {out + row * columns, static_cast<std::size_t>(columns)});
  }
}

}  // namespace

void for_each_term_of(const std::optional<Sum>& sum, const MapWindow& window,
                      FunctionRef<void(const MapWindow&)> visit) {
  if (!sum) return visit(window);
  visit_terms(*sum, window, visit);
}

void for_each_stored_window(const Footprint& footprint, const MapWindow& window,
                            FunctionRef<void(const MapWindow&)> visit) {
  const FieldData& field = footprint.field();
  if (field.is_computed(window.channel)) return;
  const Derivation* derivation = field.derivation_of(window.channel);
  if (derivation == nullptr) return for_each_term_of(field.sum_of(window.variable()), window, visit);
  MapWindow source = window;
  for (const Derivation::Input& input : derivation->inputs) {
    if (input.channels.empty()) continue;
    source.channel = input.channels[window.channel - window.variable().channels.begin];
    for_each_term_of(field.sum_of(source.variable()), source, visit);
  }
}

void sum_steps(const Sum& sum, const MapWindow& window, FunctionRef<void(const MapWindow&)> add_step,
               std::span<float> out) {
  std::fill(out.begin(), out.end(), 0.0F);
  visit_terms(sum, window, add_step);
  if (sum.divisor() == 1) return;
  for (float& cell : out) cell /= static_cast<float>(sum.divisor());
}

void compute_values(const Footprint& footprint, const MapWindow& window, Time time, float* out) {
  const FieldData& field = footprint.field();
  if (field.formula(window.channel).expression != nullptr) return derive_from_computed(footprint, window, time, out);
  const ComputedMap map{.geography = field.geography.get(),
                        .rows = window.rows,
                        .columns = window.columns,
                        .time = time,
                        .calendar = field.series.timeline.calendar,
                        .mean_area = footprint.mean_area()};
  field.formula(window.channel).compute(map, out);
}

void compute_points(const Footprint& footprint, const MapWindow& window, Time time, std::span<const Point> points,
                    float* out) {
  MapWindow cell = window;
  for (const Point point : points) {
    const Index row = point.cell / window.columns.count;
    const Index column = point.cell % window.columns.count;
    cell.rows = Walk::over(window.rows.cells, {row, row + 1});
    cell.columns = Walk::over(window.columns.cells, {column, column + 1});
    compute_values(footprint, cell, time, out + point.place);
  }
}

void work_out(const Footprint& footprint, const MapWindow& window, Time time, Index most_cells, Gatherer gather_cells,
              RectVisitor visit) {
  static const Packing plain_floats = to_packing({});
  const Derivation* derivation = footprint.field().derivation_of(window.channel);
  const Index maps = derivation != nullptr ? std::max<Index>(std::ssize(derivation->inputs), 1) : 1;
  const Index strip_columns = std::clamp<Index>(most_cells / maps, 1, window.columns.count);
  const Index strip_rows = std::clamp<Index>(most_cells / maps / strip_columns, 1, window.rows.count);
  std::vector<float> room(maps * strip_rows * strip_columns);
  MapWindow strip = window;
  for (Index row = 0; row < window.rows.count; row += strip_rows) {
    for (Index column = 0; column < window.columns.count; column += strip_columns) {
      const Range rows{row, std::min(row + strip_rows, window.rows.count)};
      const Range columns{column, std::min(column + strip_columns, window.columns.count)};
      strip.rows = window.rows.part(rows);
      strip.columns = window.columns.part(columns);
      if (derivation != nullptr) {
        derive_values(footprint, strip, time, gather_cells, room);
      } else {
        compute_values(footprint, strip, time, room.data());
      }
      visit({reinterpret_cast<const std::byte*>(room.data()), &plain_floats, columns.size(), 1, rows, columns});
    }
  }
}

void read_values(PieceCache& pieces, const Footprint& footprint, const MapWindow& window, Time time, float* out) {
  const FieldData& field = footprint.field();
  if (field.is_computed(window.channel)) return compute_values(footprint, window, time, out);
  ReadCounters unused;
  const auto gather_cells = [&](const MapWindow& part, RectVisitor visit) {
    gather(pieces, part, true, unused, visit);
  };
  const Index columns = window.columns.count;
  if (field.derivation_of(window.channel) == nullptr)
    return read_stored_values(field, window, gather_cells,
                              {out, static_cast<std::size_t>(window.rows.count * columns)});
  work_out(footprint, window, time, kHuge, gather_cells,
           [&](const Rect& rect) { copy_rect(rect, reinterpret_cast<std::byte*>(out), columns); });
}

}  // namespace gridstream
