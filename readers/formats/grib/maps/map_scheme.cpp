#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "readers/formats/grib/maps/map_reader.hpp"
#include "readers/formats/grib/maps/schemes.hpp"
#include "readers/formats/grib/packing/unpack.hpp"

namespace gridstream::grib {
namespace {

struct MethodFacts {
  const char* name;
  Index cell_picoseconds;  ///< To read and unpack a cell, on one core.
};

/// By Method.
constexpr std::array kMethodFacts{
    MethodFacts{"simple packing", 2'000},  MethodFacts{"CCSDS", 8'000},    MethodFacts{"PNG", 5'000},
    MethodFacts{"complex packing", 7'000}, MethodFacts{"ecCodes", 50'000},
};

/// For each cell of the rows under a patch, most of which are only read past.
constexpr Index kRowCellPicoseconds = 130;

class MapScheme final : public ChunkScheme {
 public:
  explicit MapScheme(MapPlan plan) : plan_(std::move(plan)), traits_{.own_decoding = plan_.needs()} {}

  [[nodiscard]] Traits traits() const override { return traits_; }

  [[nodiscard]] SavedScheme save() const override {
    return {std::string{kFormatName},
            {kMapScheme, plan_.by_rows, plan_.is_under_gzip, plan_.reorders, plan_.uses_library, plan_.rows,
             plan_.columns, plan_.stored_bytes, plan_.cell_picoseconds},
            {plan_.grid_section}};
  }

  [[nodiscard]] std::unique_ptr<ArrayReader> open(const ReadContext& context) const override {
    return open_maps(context, plan_);
  }

 private:
  MapPlan plan_;
  Traits traits_;
};

}  // namespace

void set_map_coding(Layout& layout, const MapTable& table, const Geometry& grid, bool is_under_gzip) {
  constexpr Index kReadBytes = 128 * kKiB;
  constexpr Index kLeastRoomBytes = 4 * kKiB;
  MapPlan plan{.is_under_gzip = is_under_gzip, .rows = grid.rows, .columns = grid.columns};
  std::set<Method> methods;
  bool has_bitmap = false;
  bool fits = true;
  Index largest = kLeastRoomBytes;
  for (const StoredMap& map : table.maps) {
    if (map.is_absent()) continue;
    methods.insert(Method{map.method});
    has_bitmap = has_bitmap || map.has_gaps;
    fits = fits && fits_16_bits(map);
    plan.reorders = plan.reorders || map.order != 0;
    largest = std::max(largest, map.size_bytes + (map.bitmap_at < 0 ? ceil_div(grid.cells(), 8) : 0));
  }
  plan.by_rows = methods == std::set{Method::simple} && !has_bitmap && !plan.reorders && !is_under_gzip;
  plan.uses_library = methods.contains(Method::library);
  plan.stored_bytes = plan.by_rows ? kReadBytes : static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(largest)));
  if (plan.uses_library && grid.edition == 2) plan.grid_section = grid.section;

  layout.type = layout.stored_type = fits ? DType::uint16 : DType::float32;
  for (const Method method : methods) {
    const MethodFacts& facts = kMethodFacts.at(static_cast<std::size_t>(method));
    plan.cell_picoseconds = std::max(plan.cell_picoseconds, facts.cell_picoseconds);
    layout.filters.push_back({.id = Filter::named_only, .name = plan.by_rows ? "simple packing by rows" : facts.name});
  }
  if (plan.by_rows) plan.cell_picoseconds = kRowCellPicoseconds;
  if (has_bitmap) layout.filters.push_back({.id = Filter::named_only, .name = "bitmap"});
  if (is_under_gzip) layout.filters.push_back({.id = Filter::named_only, .name = "gzip"});
  layout.scheme = std::make_shared<const MapScheme>(std::move(plan));
}

std::shared_ptr<const ChunkScheme> load_map_scheme(const SavedScheme& saved) {
  const std::vector<Index>& n = saved.numbers;
  return std::make_shared<const MapScheme>(MapPlan{n.at(1) != 0, n.at(2) != 0, n.at(3) != 0, n.at(4) != 0, n.at(5),
                                                   n.at(6), n.at(7), n.at(8), saved.texts.at(0)});
}

}  // namespace gridstream::grib
