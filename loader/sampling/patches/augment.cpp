#include "loader/sampling/patches/augment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "config/validate.hpp"
#include "core/values/hash.hpp"
#include "loader/fields/series_geometry.hpp"

namespace gridstream {
namespace {

/// Saved states count on their order.
std::span<const Augmentation> choices_under(const Augment& augment) {
  static constexpr auto kFlipsAndTurns = std::to_array<Augmentation>(
      {{false, 0}, {false, 1}, {false, 2}, {false, 3}, {true, 0}, {true, 1}, {true, 2}, {true, 3}});
  static constexpr auto kFlips = std::to_array<Augmentation>({{true, 0}, {false, 0}, {true, 2}, {false, 2}});
  if (augment.rotate) return std::span{kFlipsAndTurns}.first(augment.flip == Augment::Flip::none ? 4 : 8);
  if (augment.flip == Augment::Flip::both) return kFlips;
  return std::span{kFlips}.subspan(augment.flip == Augment::Flip::x ? 0 : 1, 2);
}

float direction_of(const ViewAxis& axis, bool is_longitude) {
  const double rise =
      is_longitude ? longitude_difference(axis.values[0], axis.values[1]) : axis.values[1] - axis.values[0];
  return rise < 0 ? -1 : 1;
}

/// Empty for a field that has a single row or column.
std::optional<Handedness> handedness_of(const OpenedJob& opened, const SplitPlan& split, Index field) {
  const View& view = split.given_view(field);
  if (view.y.size() < 2 || view.x.size() < 2) return std::nullopt;
  const FieldData& data = opened.fields()[field];
  const Series& series = split.footprints[field].own_grid() != nullptr ? data.series : opened.grid_field().series;
  const float along_axes = direction_of(view.y, false) * direction_of(view.x, view.west.has_value());
  const Geometry geometry = geometry_of(series);
  if (series.grid->is_rectilinear() || !geometry.has_positions()) return Handedness{along_axes, along_axes};

  // One step along a row and one along a column, from the middle of the view.
  std::vector<Place> corners;
  const CellWindow square{
      {view.y.cells.from((view.y.size() - 1) / 2), view.x.cells.from((view.x.size() - 1) / 2)}, 2, 2};
  geometry.scan_places(square, opened.grid_memory(),
                       [&](Index /*row*/, Index /*column*/, std::span<const Place> places) {
                         corners.insert(corners.end(), places.begin(), places.end());
                       });
  const auto east = [&](Index corner) { return longitude_difference(corners[0].longitude, corners[corner].longitude); };
  const auto north = [&](Index corner) { return corners[corner].latitude - corners[0].latitude; };
  const double area = east(1) * north(2) - north(1) * east(2);
  const float on_earth = area > 0 ? 1.0F : (area < 0 ? -1.0F : along_axes);
  return Handedness{on_earth, data.is_interpolated() ? on_earth : along_axes};
}

void require_augmentable_field(const JobOrigin& origin, const SplitPlan& split, Index field) {
  const Augment& augment = *split.spec->augment;
  const Footprint& footprint = split.footprints[field];
  const Subsample& subsample = footprint.field().spec->subsample;
  const Index side = subsample.method == Subsample::Method::mean ? subsample.size : 1;
  const auto refuse = [&](std::string_view message) {
    fail_at(origin, key_of(*split.spec, "augment"),
            fmt::format("field '{}' {}", footprint.field().spec->name, message));
  };
  const Window cells = footprint.given_cells({});
  if (split.given_view(field).is_flat && cells.columns > 1)
    refuse("is a list of cells, which has no rows and columns to flip or turn; put it on a grid, or remove augment");
  const auto is_ragged = [&](Index length, Augment::Flip never_reversed_by) {
    return length % side != 0 && length > side && augment.flip != never_reversed_by;
  };
  if (is_ragged(cells.rows, Augment::Flip::x) || is_ragged(cells.columns, Augment::Flip::y)) {
    refuse(fmt::format("takes means of {0}x{0} cells, which do not fill its {1}x{2}; take a patch that they fill", side,
                       cells.rows, cells.columns));
  }
  const Overlay* own = footprint.own_grid();
  if (own != nullptr && subsample.method == Subsample::Method::points &&
      !(own->nesting(0) && own->nesting(1) && footprint.field().spec->margin == 0)) {
    refuse(
        "takes points from a window of its own grid, which may lie off the patch's centre; give it grid = "
        "\"nearest\", or remove augment");
  }
  if (!augment.rotate || footprint.overlay() == nullptr) return;
  const PatchShape slice = footprint.patch();
  if (slice.rows != slice.columns || (split.slice.count() > 1 && slice.align[0] != slice.align[1]))
    refuse("is on another grid, where only square slices can be turned; cut them like 0/2x2, or remove rotate");
  if (cells.rows != cells.columns) {
    refuse(fmt::format("has {}x{} of its own cells under a patch, and only a square can be turned; remove rotate",
                       cells.rows, cells.columns));
  }
}

}  // namespace

void plan_augmentation(const OpenedJob& opened, SplitPlan& split) {
  split.vectors.resize(split.whole_footprints.size());
  split.augments = split.spec->augment.has_value();
  if (!split.augments) return;
  require_listed_vectors(opened, *split.spec);
  const PatchShape patch = split.whole_footprints[0].patch();
  if (split.spec->augment->rotate && patch.rows != patch.columns && !split.view.is_flat) {
    fail_at(opened.job().origin, key_of(*split.spec, "augment.rotate"),
            fmt::format("a turn would change the shape of a patch of {}x{}; take a square one, or only flip = true",
                        patch.rows, patch.columns));
  }
  // Only turns depend on which way the rows run. A single cell turns as the maps beside it do.
  std::vector<std::optional<Handedness>> own(split.footprints.size());
  std::optional<Handedness> common;
  for (Index field = 0; field < std::ssize(own); ++field) {
    require_augmentable_field(opened.job().origin, split, field);
    if (split.spec->augment->rotate) own[field] = handedness_of(opened, split, field);
    if (!common) common = own[field];
    if (!own[field] || own[field]->on_earth == common->on_earth) continue;
    fail_at(
        opened.job().origin, key_of(*split.spec, "augment.rotate"),
        fmt::format("the cells of field '{}' lie in mirror image to the others', so it would turn the other way; give "
                    "it grid = \"bilinear\", or remove rotate",
                    opened.fields()[field].spec->name));
  }
  for (Index field = 0; field < std::ssize(own); ++field) {
    const Handedness handedness = own[field].value_or(common.value_or(Handedness{}));
    split.vectors[field] = find_vectors(opened, *split.spec, opened.fields()[field], handedness);
  }
}

Augmentation draw_augmentation(const Split& split, const Pick& pick, Index epoch) {
  static const Index label = Digest{}.add("augment").value();
  const std::span<const Augmentation> choices = choices_under(*split.augment);
  return choices[(pick.seed / label / (is_held_out(split) ? 0 : epoch)).below(std::ssize(choices))];
}

bool may_draw(const Split& split, Augmentation augmentation) {
  if (!split.augment) return augmentation == Augmentation{};
  const std::span<const Augmentation> choices = choices_under(*split.augment);
  return std::find(choices.begin(), choices.end(), augmentation) != choices.end();
}

void write_turned_positions(const Footprint& footprint, const FieldLayout& layout, const Pick& pick,
                            std::uint32_t* out) {
  const FieldFormat::Interpolation& in_place = layout.onto_patch;
  const FieldFormat::Interpolation& turned = layout.format.interpolation;
  const Orientation orientation{pick.augmentation};
  if (!orientation.moves_cells() && turned.is_by_cell == in_place.is_by_cell)
    return footprint.write_positions(pick, layout.spacing, out);
  const Index rows = in_place.rows;
  const Index columns = in_place.columns;
  if (!turned.is_by_cell) {
    footprint.write_positions(pick, layout.spacing, out);
    if (orientation.reverses_rows) std::reverse(out, out + rows);
    if (orientation.reverses_columns) std::reverse(out + rows, out + rows + columns);
    return;
  }
  std::vector<std::uint32_t> positions(in_place.positions());
  footprint.write_positions(pick, layout.spacing, positions.data());
  // Positions along y, and then along x, each as a map. Those of a whole row or column repeat along it.
  static constexpr Packing kWords{.type = DType::uint32};
  const auto write_map = [&](Index first, Index row_step, Index column_step, std::uint32_t* to) {
    const Rect map{
        reinterpret_cast<const std::byte*>(&positions[first]), &kWords, row_step, column_step, {0, rows}, {0, columns}};
    copy_rect(orientation.turn(map, {rows, columns}), reinterpret_cast<std::byte*>(to), columns);
  };
  if (in_place.is_by_cell) {
    write_map(0, columns, 1, out);
    write_map(rows * columns, columns, 1, out + rows * columns);
  } else {
    write_map(0, 1, 0, out);
    write_map(rows, 0, 1, out + rows * columns);
  }
}

}  // namespace gridstream
