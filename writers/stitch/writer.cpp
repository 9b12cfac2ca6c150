#include "gridstream/writer.hpp"

#include <deque>
#include <set>

#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/hash.hpp"
#include "loader/dataset_impl.hpp"
#include "loader/stream/state.hpp"
#include "loader/stream/values/field_values.hpp"
#include "writers/output/output_file.hpp"
#include "writers/stitch/join.hpp"
#include "writers/stitch/rank_folder.hpp"
#include "writers/stitch/writer_checks.hpp"

namespace gridstream {
namespace {

/// The index of the tiles takes its memory from the budget in pieces of at least this size.
constexpr Index kIndexGrowthBytes = 4 * kKiB;

std::filesystem::path resolve_output(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto resolved = weakly_canonical(absolute(std::filesystem::path{expand_home(path)}, ignored), ignored);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

/// All that the writers of several ranks must agree on.
Index signature_of(const OutputPlan& output, const Plan& plan) {
  Digest digest;
  for (const auto& entry : identity_of(output.opened, plan, output.split)) digest.add(entry.second);
  for (const TimeOffset& lead : output.options.leads) digest.add(format_time_offset(lead));
  if (output.split.slice.count() > 1) digest.add(output.split.slice.across());
  const TileGrid& grid = output.grid;
  return digest.add(output.field).add(output.frames()).add(grid.rows().begin).add(grid.columns().begin).value();
}

}  // namespace

class Writer::Impl {
 public:
  Impl(std::shared_ptr<Dataset::Impl> dataset, const std::filesystem::path& path, WriterOptions options)
      : dataset_(std::move(dataset)),
        opened_(dataset_->opened()),
        engine_(dataset_->engine()),
        options_(std::move(options)),
        field_(opened_.field_or_default(options_.like)),
        path_(resolve_output(on_local_disk(path))) {
    check_writer(opened_, opened_.fields()[field_], path_, options_);
  }

  void write(const SampleSet& set, std::span<const float> values, const WriteOptions& part) {
    require_open();
    const PickedSamples samples{dataset_->values_plan(), set};
    if (samples.picks.empty()) return;
    if (!plan_) begin(set, samples);
    require_same_stream(set);
    const SampleMaps maps = dataset_->sample_maps(samples.split, field_);
    const Range leads = leads_of(part);
    const Range members = members_of(part);
    const ValueOptions meaning{part.shape, {plan_->leads().begin() + leads.begin, plan_->leads().begin() + leads.end}};
    const FieldValues given{maps, samples, meaning, members.size()};
    given.require_size(std::ssize(values));
    if (!options_.physical) given.require_known_reference();
    check_halo(given.layout());

    const std::vector<std::vector<Index>> tiles = make_room(samples);
    const Index channels = plan_->data().stored_channels();
    const auto write_series = [&](Index item) {
      MapPlace place = given.series(item, channels);
      if (tiles[place.sample].empty()) return;
      auto transform = options_.physical ? std::nullopt : std::optional{given.transform_of(place)};
      std::vector<float> map(plan_->frame_cells());
      for (; place.time < leads.size(); ++place.time) {
        const Index lead = leads.begin + place.time;
        given.layout().load(values, place, map);
        const Time time = given.time(place.sample, place.time);
        if (transform) transform->undo_next(time, map);
        const SampleChannel of{samples, place.sample, place.channel};
        if (options_.restore_missing) restore_missing(maps, of, lead, map);
        map = maps.put_back(of, std::move(map));
        for (const Index tile : tiles[place.sample]) {
          const Index frame = plan_->frame(tile, slice().number, members.begin + place.member, lead);
          tiles_->put({samples.picks[place.sample].anchor, frame}, maps.source_of(of).channel, map);
        }
      }
    };
    // Beside what the transform holds, the source under the values.
    const Index bytes = ChannelTransform::working_bytes(maps) + plan_->frame_cells() * size_bytes(DType::float32);
    const ThreadLease lease = lease_writing_threads(engine_, path_, bytes, engine_.threads());
    using Restoring = FieldValues::Restoring;
    const Restoring restoring = options_.restore_missing ? Restoring::all_channels : Restoring::nothing;
    engine_.run_beside_streams(std::ssize(samples.picks) * members.size() * channels, lease.threads, write_series,
                               given.announcer(channels, !options_.physical, restoring));
    for (std::size_t sample = 0; sample < tiles.size(); ++sample) {
      for (const Index tile : tiles[sample]) mark(samples.picks[sample].anchor, tile, members, leads);
    }
    ranks_.insert(rank_of(set));
  }

  bool publish() {
    require_open();
    if (ranks_.empty()) {
      fail(ErrorCode::misuse, "{}: is not published, since no tile was written; write every batch of an epoch",
           path_.string());
    }
    bool is_last = true;
    if (world_ == 1 || ranks_.size() > 1) {
      join_and_publish(engine_, *plan_, std::array{&std::as_const(*tiles_)}, path_);
      RankFolder::remove_all_runs(path_);
    } else {
      is_closed_ = true;
      is_last = hand_in();
    }
    is_closed_ = true;
    tiles_.reset();
    file_.reset();
    folder_.reset();
    index_memory_.clear();
    return is_last;
  }

 private:
  [[nodiscard]] const SampleSlice& slice() const { return opened_.job().slice; }

  /// Each slice of each of a stream's ranks is written by a process of its own.
  [[nodiscard]] Index rank_of(const SampleSet& set) const {
    return saturating_mul(set.rank, slice().count) + slice().number;
  }
  [[nodiscard]] Index world_of(const SampleSet& set) const { return saturating_mul(set.world, slice().count); }

  void require_open() const {
    if (is_closed_) fail(ErrorCode::misuse, "{}: is published already; make another writer", path_.string());
  }

  /// The first batch tells the split, the cells and the ranks.
  void begin(const SampleSet& set, const PickedSamples& samples) {
    const SplitPlan& split = dataset_->values_plan().splits[samples.split];
    const Sampler& sampler = split.sampler;
    const Pick first = split.slice.to_patch(samples.picks[0]);
    const bool is_whole = sampler.y().choices() == 1 && sampler.x().choices() == 1;
    const bool has_each_site =
        sampler.x().lists_sites && sampler.x().parts == sampler.x().length && !split.spec->importance;
    if (!sampler.is_tiled() && !has_each_site && !is_whole && options_.leads.empty()) {
      fail(ErrorCode::misuse,
           "{}: split '{}' takes random patches, which cannot be stitched; give it order = \"tiles\", or give `leads` "
           "to write one patch",
           path_.string(), split.spec->name);
    }
    const bool are_tiles =
        has_each_site ||
        (sampler.is_tiled() && (options_.leads.empty() || first.padding || !TileGrid{sampler}.tiles_of(first).empty()));
    const std::optional<Weights>& weights = dataset_->calibration(samples.split).weights;
    const OutputPlan plan{opened_,
                          split,
                          field_,
                          options_,
                          in_cells_of_field(are_tiles ? TileGrid{sampler} : TileGrid{sampler, first}, split),
                          has_each_site && weights ? weights->valid_sites() : nullptr};
    shape_ = {plan.frames(), plan.data().stored_channels(), plan.frame_cells(),
              signature_of(plan, dataset_->values_plan())};
    world_ = world_of(set);
    folder_.emplace(path_, options_.run, rank_of(set), world_);
    file_.emplace(folder_->file_of(rank_of(set)));
    if (world_ == 1) {  // So that not even a kill leaves the tiles behind.
      std::error_code ignored;
      std::filesystem::remove(file_->file().path(), ignored);
      folder_.reset();
    }
    tiles_.emplace(file_->file(), shape_);
    plan_.emplace(plan);
  }

  [[nodiscard]] TileGrid in_cells_of_field(const TileGrid& grid, const SplitPlan& split) const {
    const Overlay* overlay = split.footprints[field_].own_grid();
    if (overlay == nullptr) return grid;
    if (slice().count > 1) {
      fail(ErrorCode::misuse,
           "{}: field '{}' is on its own grid, where slices do not join up; write like a field on the job's grid",
           path_.string(), opened_.fields()[field_].spec->name);
    }
    if (const auto own = grid.on_own_grid(*overlay)) return *own;
    fail(ErrorCode::misuse,
         "{}: field '{}' is on its own grid, where tiles join up only if the grids nest and it has no margin; write "
         "like "
         "a field on the job's grid, or make this field's grid the job's",
         path_.string(), opened_.fields()[field_].spec->name);
  }

  void require_same_stream(const SampleSet& set) const {
    const SplitPlan& split = dataset_->values_plan().splits[set.split];
    if (&split != &plan_->split) {
      fail(ErrorCode::misuse, "{}: holds split '{}', and the batch is from '{}'; give each its own writer",
           path_.string(), plan_->split.spec->name, split.spec->name);
    }
    if (world_ > 1 && world_of(set) != world_) {
      fail(ErrorCode::misuse, "{}: is written by {}, and the batch is from a stream of {}; give each its own writer",
           path_.string(), count_of(world_, "rank"), world_of(set));
    }
  }

  [[nodiscard]] Range leads_of(const WriteOptions& part) const {
    const std::vector<TimeOffset>& leads = plan_->leads();
    if (!part.lead) return {0, std::ssize(leads)};
    const Index place = place_among(leads, *part.lead);
    if (place < std::ssize(leads)) return {place, place + 1};
    fail(ErrorCode::misuse, "{}: has no lead {}; its leads run from {} to {}", path_.string(),
         format_time_offset(*part.lead), format_time_offset(leads.front()), format_time_offset(leads.back()));
  }

  [[nodiscard]] Range members_of(const WriteOptions& part) const {
    const Range all{0, plan_->members()};
    if (!part.member) return all;
    if (all.contains(*part.member)) return {*part.member, *part.member + 1};
    fail(ErrorCode::misuse, "{}: has no member {}; give one from 0 to {}, or make the writer with more members",
         path_.string(), *part.member, all.end - 1);
  }

  /// Their number, if it is not among them.
  [[nodiscard]] Index place_among(const std::vector<TimeOffset>& offsets, const TimeOffset& lead) const {
    const auto is_it = [&](const TimeOffset& offset) { return is_same_lead(opened_, offset, lead); };
    return std::find_if(offsets.begin(), offsets.end(), is_it) - offsets.begin();
  }

  void check_halo(const ValueLayout& layout) const {
    const Index left_out = std::max(layout.halo_rows, layout.halo_columns);
    if (left_out == 0) return;
    if (slice().count > 1)
      fail(ErrorCode::misuse,
           "{}: the values lack {} on each side, so the slices would not meet; give all of each slice", path_.string(),
           count_of(left_out, "cell"));
    const Split& split = *plan_->split.spec;
    if (plan_->grid.tiles() > 1 && left_out > plan_->grid.halo()) {
      fail(ErrorCode::misuse,
           "{}: the values lack {} on each side, and the halo of split '{}' is {}, so the tiles would not meet; raise "
           "it",
           path_.string(), count_of(left_out, "cell"), split.name, plan_->grid.halo());
    }
    if (options_.blend)
      fail(ErrorCode::misuse, "{}: blending needs the tiles' halos, which the values lack; leave it out",
           path_.string());
    engine_.reporter().note(
        fmt::format("{}: the values lack their halo, so up to {} along the edges of the region will be missing",
                    path_.string(), count_of(left_out, "cell")));
  }

  /// Returns the tiles of each sample.
  std::vector<std::vector<Index>> make_room(const PickedSamples& samples) {
    std::vector<std::vector<Index>> tiles(samples.picks.size());
    for (std::size_t sample = 0; sample < tiles.size(); ++sample) {
      const Pick pick = plan_->split.slice.to_patch(samples.picks[sample]);
      if (pick.padding) continue;
      if (slice().count > 1 && pick.augmentation != Augmentation{}) {
        fail(ErrorCode::misuse,
             "{}: the slices of flipped or turned samples do not join up; remove augment from split '{}'",
             path_.string(), plan_->split.spec->name);
      }
      tiles[sample] = plan_->grid.tiles_of(pick);
      if (tiles[sample].empty()) {
        fail(ErrorCode::misuse,
             "{}: the sample at row {}, column {} is no tile of it; write the tiles of a split, or with `leads`, "
             "samples "
             "that share one patch",
             path_.string(), plan_->split.view.y.key(pick.row), plan_->split.view.x.key(pick.column));
      }
      tiles_->make_room(pick.anchor);
    }
    if (const Index lacking = tiles_->index_bytes() - index_bytes_; lacking > 0)
      reserve_for_index(lacking + kIndexGrowthBytes);
    return tiles;
  }

  void reserve_for_index(Index bytes) {
    index_memory_.push_back(lease_writing_threads(engine_, path_, std::max<Index>(bytes, 1), 1));
    index_bytes_ += bytes;
  }

  /// By the field's own time for this lead, or else its last.
  void restore_missing(const SampleMaps& maps, const SampleChannel& of, Index lead, std::span<float> map) const {
    const FieldData& data = plan_->data();
    const Index frame =
        options_.leads.empty() ? lead : std::min(place_among(data.offsets, options_.leads[lead]), data.times() - 1);
    maps.restore_missing(of, frame, map);
  }

  void mark(Index anchor, Index tile, Range members, Range leads) {
    for (Index member = members.begin; member < members.end; ++member) {
      for (Index lead = leads.begin; lead < leads.end; ++lead)
        tiles_->mark({anchor, plan_->frame(tile, slice().number, member, lead)});
    }
  }

  /// True if this rank was the last, and has published.
  bool hand_in() {
    Reporter& reporter = engine_.reporter();
    tiles_->write_index(reporter);
    file_->publish();
    if (!folder_->claim()) {
      reporter.note(
          fmt::format("{}: rank {} has handed in its tiles, and the last of the {} ranks to do so publishes it",
                      path_.string(), *ranks_.begin(), world_));
      return false;
    }
    std::deque<File> files;
    std::deque<TileFile> parts;
    std::vector<const TileFile*> all(world_);
    for (Index rank = 0; rank < world_; ++rank) {
      TileFile& part = parts.emplace_back(files.emplace_back(folder_->file_of(rank)), shape_);
      part.read_index(reporter);
      reserve_for_index(part.index_bytes());
      all[rank] = &part;
    }
    join_and_publish(engine_, *plan_, all, path_);
    return true;
  }

  std::shared_ptr<Dataset::Impl> dataset_;
  const OpenedJob& opened_;
  Engine& engine_;
  WriterOptions options_;
  Index field_;
  std::filesystem::path path_;

  // From the first batch on.
  std::optional<OutputPlan> plan_;
  TileFile::Shape shape_;
  Index world_ = 1;
  std::set<Index> ranks_;  ///< Whose batches were written here.
  std::optional<RankFolder> folder_;
  std::optional<PendingFile> file_;
  std::optional<TileFile> tiles_;
  std::vector<ThreadLease> index_memory_;
  Index index_bytes_ = 0;
  bool is_closed_ = false;
};

Writer::Writer(const Dataset& data, const std::filesystem::path& path, const WriterOptions& options)
    : impl_(share_in_this_process(std::make_unique<Impl>(data.impl_.shared(), path, options))) {}

void Writer::write(const SampleSet& samples, std::span<const float> values, const WriteOptions& options) {
  require_unforked();
  impl_->write(samples, values, options);
}

bool Writer::publish() {
  require_unforked();
  return impl_->publish();
}

}  // namespace gridstream
