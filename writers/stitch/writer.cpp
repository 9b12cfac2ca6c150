#include "gridstream/writer.hpp"

#include <climits>

#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "gpu/cell.hpp"
#include "loader/dataset_impl.hpp"
#include "loader/sampling/fields/values.hpp"
#include "writers/stitch/band_output.hpp"
#include "writers/stitch/tile_file.hpp"

namespace gridstream {

class Writer::Impl {
 public:
  Impl(std::shared_ptr<Dataset::Impl> dataset, const std::filesystem::path& path, const WriterOptions& options)
      : dataset_(std::move(dataset)),
        opened_(dataset_->opened()),
        engine_(dataset_->engine()),
        options_(options),
        field_(options.like.empty() ? 0 : find_field(opened_.job(), options.like)),
        data_(opened_.fields()[field_]) {
    std::error_code ignored;
    path_ = weakly_canonical(absolute(std::filesystem::path{expand_home(path)}, ignored), ignored);
    if (!path_.has_filename()) path_ = path_.parent_path();
    if (data_.stored_channels() == 0) {
      fail(ErrorCode::misuse, "{}: field '{}' is computed; write like a field that has files", path_.string(),
           data_.spec->name);
    }
    if (data_.spec->subsample.method != Subsample::Method::none) {
      fail(ErrorCode::misuse,
           "{}: field '{}' is subsampled, so its tiles do not cover the grid; write like a field that is not",
           path.string(), data_.spec->name);
    }
    for (const FieldData& field : opened_.fields()) {
      for (const auto& file : field.series.files) {
        if (std::filesystem::equivalent(file->path, path_, ignored))
          fail(ErrorCode::misuse, "{}: is one of the dataset's own files; name another output", path.string());
      }
    }
    check_output(path_);
  }

  void write(const SampleSet& samples, std::span<const float> values) {
    if (std::ssize(samples.samples) != dataset_->plan().batch)
      fail(ErrorCode::misuse, "{}: got {} samples; pass a whole batch", path_.string(), samples.samples.size());
    write(PickedSamples{opened_, dataset_->plan(), samples}, values);
  }

  void write(const PickedSamples& samples, std::span<const float> values) {
    begin(samples);
    const FieldFormat& format = split_->fields[field_].format;
    const Index cells = format.cells();
    if (std::ssize(values) != format.planes * cells) {
      fail(ErrorCode::misuse, "{}: got {} values for the {} cells of field '{}'; pass an array of the field's shape",
           path_.string(), values.size(), format.planes * cells, data_.spec->name);
    }
    const Inverse inverse = dataset_->inverse(samples.split, field_);
    const SampleMaps& maps = inverse.maps();
    // The values and the source under them, beside what the inverse holds.
    const ThreadLease lease = lease_threads(
        2 * cells * size_bytes(DType::float32) + ChannelInverse::working_bytes(format, cells), engine_.threads());
    const auto write_channel = [&](Index item, const Workers::Stop& /*stop*/) {
      const SampleChannel of{samples, item / data_.stored_channels(), item % data_.stored_channels()};
      if (samples.picks[of.sample].padding) return;
      ChannelInverse undoing{maps, of};
      for (Index time = 0; time < data_.times(); ++time) {
        const Index plane = time * data_.channels() + of.channel;
        const auto given = values.subspan((of.sample * planes() + plane) * cells, cells);
        std::vector<float> physical(given.begin(), given.end());
        undoing.undo_next(maps.time_of(of, time), physical.data(), 1);
        if (options_.restore_missing) {
          std::vector<float> source(cells);
          read_values(engine_.pool(), split_->footprints[field_], maps.window_of(of, time), kNoTime, source.data());
          for (Index i = 0; i < cells; ++i) physical[i] = is_missing(source[i]) ? source[i] : physical[i];
        }
        tiles_->put(samples.picks[of.sample], plane, physical);
      }
    };
    engine_.run(std::ssize(samples.picks) * data_.stored_channels(), lease.threads, write_channel);
    for (std::size_t sample = 0; sample < samples.picks.size(); ++sample) {
      if (!samples.picks[sample].padding) tiles_->mark(samples.picks[sample]);
    }
  }

  void publish() {
    require_open();
    if (!tiles_)
      fail(ErrorCode::misuse, "{}: is not published, since no tile was written; write every batch of an epoch",
           path_.string());
    if (const Index missing = tiles_->tiles_missing(); missing > 0) {
      fail(ErrorCode::misuse,
           "{}: is not published, since {} of {} are missing, the first at step {}; write every batch of an epoch, "
           "from a stream with world 1",
           path_.string(), missing, count_of(tiles_->tiles(), "tile"),
           split_->anchors.anchor_step(tiles_->first_anchor_missing()));
    }
    constexpr Index kBandCells = 64 * kKiB;
    const Schema schema = make_schema(describe());
    const View& view = split_->view;
    band_rows_ = ceil_div(view.y.size(), ceil_div(view.y.size() * view.x.size(), kBandCells));
    const auto output = make_band_output(path_, schema, band_rows_, engine_.reporter());
    for (Index array = 0; array < std::ssize(schema.maps); ++array) {
      if (schema.maps[array].is_coordinate) {
        copy_coordinate(schema.maps[array], array, *output);
      } else {
        join_tiles(schema.maps[array], array, *output);
      }
    }
    output->publish();
    tiles_.reset();
    bitmap_.reset();
    published_ = true;
  }

 private:
  [[nodiscard]] Index planes() const { return data_.times() * data_.channels(); }

  [[nodiscard]] ThreadLease lease_threads(Index bytes_each, Index most) const {
    const Index threads = std::clamp<Index>(engine_.pool().spare_bytes() / 2 / bytes_each, 1, most);
    auto memory = engine_.pool().reserve(threads * bytes_each);
    if (!memory)
      fail(ErrorCode::memory, "{}: the memory budget has no room for writing it; raise memory.host by {}",
           path_.string(), format_setting(bytes_each));
    return {threads, std::move(memory)};
  }

  void require_open() const {
    if (published_) fail(ErrorCode::misuse, "{}: is published already; make another writer", path_.string());
  }

  /// The first batch tells the split.
  void begin(const PickedSamples& samples) {
    require_open();
    if (samples.dataset_id != opened_.id())
      fail(ErrorCode::misuse, "{}: the batch is from another dataset; make the writer from that one", path_.string());
    const SplitPlan& split = dataset_->plan().splits[samples.split];
    if (!split.sampler.is_tiled())
      fail(ErrorCode::misuse,
           "{}: split '{}' takes random patches, which cannot be stitched; give it order = \"tiles\"", path_.string(),
           split.spec->name);
    if (split_ != nullptr && split_ != &split)
      fail(ErrorCode::misuse, "{}: holds split '{}', and the batch is from '{}'; give each its own writer",
           path_.string(), split_->spec->name, split.spec->name);
    if (!tiles_) {
      bitmap_.emplace(*lease_threads(split.sampler.samples() / CHAR_BIT + 1, 1).memory);
      tiles_.emplace(path_, split.sampler, split.anchors.count(), planes(), options_.blend);
    }
    split_ = &split;
  }

  /// One step is stamped with its own time. Several, or one that anchors share, go under the anchor's.
  [[nodiscard]] SchemaRequest describe() const {
    const Anchors& anchors = split_->anchors;
    const Timeline& anchor_times = opened_.anchor_field().series.timeline;
    SchemaRequest request{.field = data_,
                          .cells = split_->footprints[field_].extent().cells,
                          .y = split_->view.y.values,
                          .x = split_->view.x.values,
                          .timeline = {anchor_times.kind, anchor_times.calendar},
                          .predicted = true};
    std::vector<Time> own;
    for (Index anchor = 0; anchor < anchors.count(); ++anchor) {
      request.timeline.times.push_back(anchor_times.times[anchors.anchor_step(anchor)]);
      for (Index time = 0; time < data_.times(); ++time)
        own.push_back(data_.series.timeline.times[anchors.step(anchor, field_, time)]);
    }
    if (anchor_times.kind == TimeAxis::Kind::steps) request.timeline.kind = TimeAxis::Kind::numbers;
    if (data_.times() > 1) {
      request.valid_times = std::move(own);
    } else if (!data_.is_static && std::adjacent_find(own.begin(), own.end()) == own.end()) {
      request.timeline.times = std::move(own);
    }
    return request;
  }

  void join_tiles(const OutMaps& maps, Index array, BandOutput& output) {
    const Index bands = ceil_div(maps.rows(), band_rows_);
    const Range channels = maps.source().channels;
    const Index count = split_->anchors.count() * data_.times() * channels.size() * bands;
    // Beside the band, its compressed copy and what the compressor needs.
    const ThreadLease lease =
        lease_threads(band_rows_ * maps.columns() * (TileFile::kBytesPerCell + 3 * size_bytes(DType::float32)),
                      output.is_parallel() ? engine_.threads() : 1);
    const auto join_band = [&](Index item, const Workers::Stop& /*stop*/) {
      const Index frame = item / bands / channels.size();
      const Range rows{item % bands * band_rows_, std::min((item % bands + 1) * band_rows_, maps.rows())};
      std::vector<float> cells(band_rows_ * maps.columns());
      tiles_->join(frame / data_.times(),
                   frame % data_.times() * data_.channels() + channels.begin + item / bands % channels.size(), rows,
                   std::span{cells}.first(rows.size() * maps.columns()));
      Position first{};
      first[maps.rank() - 2] = rows.begin;
      Index map = item / bands;
      for (int axis = maps.rank() - 3; axis >= 0; --axis) {
        first[axis] = map % maps.shape[axis];
        map /= maps.shape[axis];
      }
      output.put(array, first, std::as_bytes(std::span{cells}));
    };
    engine_.run(fmt::format("writing '{}'", maps.name), count, lease.threads, join_band);
  }

  /// Through a pool of their own, since the dataset's was not planned for their chunks.
  void copy_coordinate(const OutMaps& maps, Index array, BandOutput& output) {
    MemoryNeeds needs{.budget_bytes = kHuge / 2, .series = {maps.series}};
    needs.budget_bytes = plan_memory(needs).least_budget_bytes;
    const Index band_bytes = band_rows_ * maps.columns() * size_bytes(maps.type);
    const ThreadLease lease = lease_threads(needs.budget_bytes + 2 * band_bytes, 1);
    const auto pool = plan_memory(needs).make_pool(1);
    std::vector<std::byte> cells(band_bytes);
    for (Index row = 0; row < maps.rows(); row += band_rows_) {
      maps.read(*pool,
                {maps.series,
                 0,
                 maps.source().channels.begin,
                 Walk::over(maps.cells.y, {row, std::min(row + band_rows_, maps.rows())}),
                 {maps.cells.x, maps.columns()}},
                cells.data(), maps.columns());
      output.put(array, {row}, cells);
    }
  }

  std::shared_ptr<Dataset::Impl> dataset_;
  const OpenedJob& opened_;
  Engine& engine_;
  WriterOptions options_;
  Index field_;
  const FieldData& data_;
  std::filesystem::path path_;

  const SplitPlan* split_ = nullptr;
  std::optional<Reservation> bitmap_;
  std::optional<TileFile> tiles_;
  Index band_rows_ = 0;
  bool published_ = false;
};

Writer::Writer(const Dataset& data, const std::filesystem::path& path, const WriterOptions& options)
    : impl_(share_in_this_process(std::make_unique<Impl>(data.impl_, path, options))) {}

void Writer::write(const Batch& batch, std::span<const float> values) {
  require_unforked();
  impl_->write(PickedSamples{batch}, values);
}

void Writer::write(const SampleSet& samples, std::span<const float> values) {
  require_unforked();
  impl_->write(samples, values);
}

void Writer::publish() {
  require_unforked();
  impl_->publish();
}

}  // namespace gridstream
