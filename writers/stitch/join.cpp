#include "writers/stitch/join.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "writers/output/bands.hpp"
#include "writers/stitch/band_output.hpp"

namespace gridstream {
namespace {

class Joiner {
 public:
  Joiner(Engine& engine, const OutputPlan& plan, std::span<const TileFile* const> files, std::filesystem::path path)
      : engine_(engine), plan_(plan), path_(std::move(path)) {
    band_rows_ = rows_in_band(plan.grid.rows().size(), plan.grid.columns().size());
    for (const TileFile* file : files) {
      for (const Index anchor : file->anchors()) holders_.emplace_back(anchor, file);
    }
    std::stable_sort(holders_.begin(), holders_.end(), is_earlier);
    if (plan.options.leads.empty()) {
      anchors_.resize(plan.split.anchors.count());
      std::iota(anchors_.begin(), anchors_.end(), 0);
      return;
    }
    for (const Holder& holder : holders_) {
      if (anchors_.empty() || anchors_.back() != holder.first) anchors_.push_back(holder.first);
    }
  }

  void require_complete() const {
    Index missing = 0;
    std::string first;
    for (const Index anchor : anchors_) {
      engine_.reporter().poll();
      for (Index number = 0; number < plan_.frames(); ++number) {
        if (!plan_.has_tile(anchor, number / (plan_.frames() / plan_.grid.tiles()))) continue;
        if (holder_of({anchor, number}) == nullptr && missing++ == 0) first = plan_.describe({anchor, number});
      }
    }
    if (anchors_.empty())
      fail(ErrorCode::misuse, "{}: is not published, since only padding was written; write every batch",
           path_.string());
    if (missing == 0) return;
    if (plan_.options.leads.empty()) {
      const Index frames_per_tile = plan_.frames() / plan_.grid.tiles();
      fail(ErrorCode::misuse,
           "{}: is not published, since {} of {} are missing, the first at {}; write every batch of an epoch on every "
           "rank, or give `leads` to write only some anchors",
           path_.string(), ceil_div(missing, frames_per_tile),
           count_of(std::ssize(anchors_) * plan_.grid.tiles(), "tile"), first);
    }
    fail(ErrorCode::misuse,
         "{}: is not published, since values are missing, the first at {}; write every tile, member and lead of each "
         "anchor",
         path_.string(), first);
  }

  void publish() {
    table_ = plan_.tabulate(anchors_);
    // Scattered cells have their positions copied, and 2-D positions are opened anew.
    const View& view = plan_.split.given_view(plan_.field);
    const Index copied_bytes = view.x.cells.listed ? view.latitudes.size_bytes() + view.longitudes.size_bytes() : 0;
    const ThreadLease for_positions = lease_writing_threads(engine_, path_, copied_bytes + 1, 1);
    const Schema schema = [&] {
      const Grid& grid = *plan_.opened.grid_field().series.grid;
      const bool is_much = !grid.is_flat && grid.reading_bytes > kOpeningSlackBytes;
      const ThreadLease for_opening = lease_writing_threads(engine_, path_, is_much ? grid.reading_bytes : 1, 1);
      return plan_.schema(table_);
    }();
    const auto output = make_band_output(path_, schema, band_rows_, engine_.reporter());
    for (Index array = 0; array < std::ssize(schema.maps); ++array) {
      if (schema.maps[array].is_coordinate) {
        copy_bands(engine_, path_, schema.maps[array], band_rows_,
                   [&](const Position& first, std::span<const std::byte> cells) { output->put(array, first, cells); });
      } else {
        join_variable(schema.maps[array], array, *output);
      }
    }
    output->publish();
  }

 private:
  using Holder = std::pair<Index, const TileFile*>;  ///< An anchor, and a file that has some of it.

  static bool is_earlier(const Holder& a, const Holder& b) { return a.first < b.first; }

  [[nodiscard]] const TileFile* holder_of(const TileFile::Frame& frame) const {
    const auto [first, last] =
        std::equal_range(holders_.begin(), holders_.end(), Holder{frame.anchor, nullptr}, is_earlier);
    const auto found = std::find_if(first, last, [&](const Holder& holder) { return holder.second->has(frame); });
    return found == last ? nullptr : found->second;
  }

  /// Cuts some cells of a tile, from its `first_cell` on, into runs that lie in one slice each.
  void for_each_slice_under(Index first_cell, std::span<float> cells,
                            FunctionRef<void(Index slice, Index first_in_slice, std::span<float> some)> visit) const {
    const PatchSlice& slices = plan_.split.slice;
    if (slices.count() == 1) return visit(0, first_cell, cells);
    const Index columns = plan_.split.sampler.x().patch;
    for (Index done = 0; done < std::ssize(cells);) {
      const Index row = (first_cell + done) / columns;
      const Index column = (first_cell + done) % columns;
      const Index slice = slices.slice_at(row, column);
      const Window own = slices.cells(slice);
      const Window counted = slices.counted(slice);
      const Index count = std::min(counted.column + counted.columns - column, std::ssize(cells) - done);
      visit(slice, (row - own.row) * own.columns + column - own.column, cells.subspan(done, count));
      done += count;
    }
  }

  /// `map` counts those of a variable, in the order [anchors as in the table, members, leads, its channels].
  void join_map(Index map, Range channels, Range rows, std::span<float> out) const {
    const Index leads = std::ssize(plan_.leads());
    const Index channel = channels.begin + map % channels.size();
    const Index lead = map / channels.size() % leads;
    const Index member = map / channels.size() / leads % plan_.members();
    const Index anchor = table_.anchors[map / channels.size() / leads / plan_.members()];
    if (anchor < 0) return std::fill(out.begin(), out.end(), missing_cell());
    const auto read = [&](Index tile, Index first_cell, std::span<float> cells) {
      if (!plan_.has_tile(anchor, tile)) return std::fill(cells.begin(), cells.end(), missing_cell());
      for_each_slice_under(first_cell, cells, [&](Index slice, Index first_in_slice, std::span<float> some) {
        const TileFile::Frame frame{anchor, plan_.frame(tile, slice, member, lead)};
        holder_of(frame)->read(frame, channel, first_in_slice, some);
      });
    };
    plan_.grid.join(read, plan_.options.blend ? TileGrid::Halos::blend : TileGrid::Halos::crop, rows, out);
  }

  void join_variable(const OutMaps& maps, Index array, BandOutput& output) {
    const Index bands = ceil_div(maps.rows(), band_rows_);
    const Index count = product(std::span{maps.shape}.first(maps.rank() - 2)) * bands;
    // Beside the band, its compressed copy and what the compressor needs.
    const Index band_bytes = band_rows_ * maps.columns() * (TileGrid::kBytesPerCell + 3 * size_bytes(DType::float32));
    const ThreadLease lease =
        lease_writing_threads(engine_, path_, band_bytes, output.is_parallel() ? engine_.threads() : 1);
    const auto join_band = [&](Index item) {
      const Range rows{item % bands * band_rows_, std::min((item % bands + 1) * band_rows_, maps.rows())};
      std::vector<float> cells(band_rows_ * maps.columns());
      const Index map = item / bands;
      join_map(map, maps.source().channels, rows, std::span{cells}.first(rows.size() * maps.columns()));
      output.put(array, first_cell_of_band(maps, map, rows.begin), std::as_bytes(std::span{cells}));
    };
    engine_.run(fmt::format("writing '{}'", maps.name), count, lease.threads, join_band);
  }

  Engine& engine_;
  const OutputPlan& plan_;
  std::filesystem::path path_;
  Index band_rows_ = 0;
  std::vector<Holder> holders_;  ///< By anchor.
  std::vector<Index> anchors_;   ///< Of the output.
  OutputPlan::AnchorTable table_;
};

}  // namespace

void join_and_publish(Engine& engine, const OutputPlan& plan, std::span<const TileFile* const> files,
                      const std::filesystem::path& output) {
  Joiner joiner{engine, plan, files, output};
  joiner.require_complete();
  joiner.publish();
}

}  // namespace gridstream
