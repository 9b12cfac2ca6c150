#include "readers/cf/sites/observation_scheme.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/threads/interruption.hpp"
#include "core/threads/stopwatch.hpp"
#include "readers/cf/grids/flat_grids.hpp"
#include "readers/formats/chunks/array_reader.hpp"
#include "readers/formats/source_stamps.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream {
namespace {

constexpr Index kCellsInChunkOfSites = 256 * kKiB;
/// Stretches that follow each other are read together, up to so many values.
constexpr Index kValuesInRead = 64 * kKiB;

struct ObservationRecipe {
  std::shared_ptr<const ObservationTable> table;
  Index working_bytes = 0;
  std::optional<Index> contents;
};

/// Makes a chunk from the stretches that may have observations of it. The file's own format reads those, as it reads
/// coordinates.
class ObservationReader final : public ArrayReader {
 public:
  ObservationReader(const ReadContext& context, const ObservationTable& table)
      : ArrayReader(context), table_(table), values_each_(product(layout().chunk) / chunk_steps() / chunk_sites()) {}

  std::optional<StoredChunk> locate(const Position& /*chunk*/) override { return StoredChunk{}; }

  void decode(const Position& chunk, const StoredChunk& /*stored*/, std::span<const Part> parts,
              Scratch* /*scratch*/) override {
    const Stopwatch clock;
    steps_ = {chunk[0] * chunk_steps(), (chunk[0] + 1) * chunk_steps()};
    sites_ = {chunk[layout().rank() - 1] * chunk_sites(), (chunk[layout().rank() - 1] + 1) * chunk_sites()};
    is_observed_.assign(product(layout().chunk), false);
    std::fill(parts[0].out.begin(), parts[0].out.end(), std::byte{0});
    std::unique_ptr<Container> file;
    try {
      for (const Range observations : stretches_to_read()) {
        Interruptible::poll();
        if (!file) file = open_container(*source().file);
        place(*file, observations, parts[0].out.data());
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      fail(ErrorCode::bad_data, "{}: {}", subject_of(source()), error.what());
    }
    counters().decoded_bytes += layout().chunk_bytes();
    counters().decode_ns += clock.nanoseconds();
  }

  void visit_gaps(const Position& /*chunk*/, FunctionRef<void(Index cell)> visit) const override {
    for (Index cell = 0; cell < std::ssize(is_observed_); ++cell) {
      if (!is_observed_[cell]) visit(cell);
    }
  }

  Index edition(const Position& /*chunk*/) override {
    StampTaker taker;
    add_stamps(source(), {}, taker);
    return taker.stamp().strict_digest();
  }

  /// The reads from a store have vouched for themselves.
  void vouch_for_reads() const override {
    const SourceFile& file = *source().file;
    if (!file.store) require_same_stamp(file, file.stamp, context().caches.open(file)->current_stamp());
  }

 private:
  [[nodiscard]] std::string explain(const Position& /*chunk*/, std::string_view fault) const override {
    return fmt::format("{}: {}", subject_of(source()), fault);
  }

  [[nodiscard]] Index chunk_steps() const { return layout().chunk.front(); }
  [[nodiscard]] Index chunk_sites() const { return layout().chunk.back(); }

  [[nodiscard]] std::vector<Range> stretches_to_read() const {
    std::vector<Range> reads;
    for (const ObservationTable::Stretch& stretch : table_.stretches) {
      if (!stretch.steps.overlaps(steps_) || !stretch.sites.overlaps(sites_)) continue;
      const bool joins = !reads.empty() && reads.back().end == stretch.observations.begin &&
                         (stretch.observations.end - reads.back().begin) * values_each_ <= kValuesInRead;
      if (!joins) reads.push_back(stretch.observations);
      reads.back().end = stretch.observations.end;
    }
    return reads;
  }

  void place(const Container& file, Range numbers, std::byte* out) {
    const Array& stored = array_named(file, layout().array);
    const std::vector<ObservationTable::Observation> observations = table_.read(file, numbers);
    const std::vector<Number> values =
        read_in_order(stored, {numbers.begin * values_each_, numbers.end * values_each_},
                      [&](const Position& start, Index count) { return file.read_numbers(stored, start, count); });
    for (Index i = 0; i < numbers.size(); ++i) {
      const auto [site, time_key] = observations[i];
      const Index step = table_.time_keys.count_below(time_key);
      if (!sites_.contains(site) || !steps_.contains(step)) continue;
      for (Index place = 0; place < values_each_; ++place) {
        const Index cell = ((step - steps_.begin) * values_each_ + place) * chunk_sites() + site - sites_.begin;
        if (!put(values[i * values_each_ + place], stored.layout.stored_type, cell, out)) {
          fail(ErrorCode::unsupported,
               "site number {} has two different values for the time {} of '{}'; drop one, as with pandas", site,
               static_cast<double>(table_.time_of(time_key)), table_.time_array);
        }
      }
    }
  }

  /// False if the cell has another value already. A report that is merely repeated does no harm.
  bool put(Number value, DType type, Index cell, std::byte* out) {
    if (std::isnan(value)) return true;
    return visit_stored(type, [&]<class T>(T /*tag*/) {
      T& held = reinterpret_cast<T*>(out)[cell];
      if (is_observed_[cell]) return held == static_cast<T>(value);
      held = static_cast<T>(value);
      is_observed_[cell] = true;
      return true;
    });
  }

  const ObservationTable& table_;
  Index values_each_;  ///< In one observation.

  // Of the chunk that was decoded last.
  Range steps_, sites_;
  std::vector<bool> is_observed_;
};

class ObservationScheme final : public ChunkScheme {
 public:
  explicit ObservationScheme(ObservationRecipe recipe) : recipe_(std::move(recipe)) {}

  [[nodiscard]] Traits traits() const override {
    constexpr double kSecondsPerCell = 100e-9;
    return {.decoding = Decoding::library,
            .own_decoding = OwnDecoding{.working_bytes = recipe_.working_bytes, .seconds_per_cell = kSecondsPerCell}};
  }

  /// Each list follows its length. load_observation_scheme() is the inverse.
  [[nodiscard]] SavedScheme save() const override {
    const ObservationTable& table = *recipe_.table;
    std::vector<Index> numbers{recipe_.working_bytes, recipe_.contents ? 1 : 0, recipe_.contents.value_or(0)};
    numbers.insert(numbers.end(), {static_cast<Index>(table.form), table.sites, table.has_whole_times ? 1 : 0});
    numbers.push_back(std::ssize(table.site_ends));
    numbers.insert(numbers.end(), table.site_ends.begin(), table.site_ends.end());
    numbers.push_back(std::ssize(table.time_keys.stretches()));
    for (const StridedList::Stretch& keys : table.time_keys.stretches())
      numbers.insert(numbers.end(), {keys.count, keys.first, keys.stride});
    numbers.push_back(std::ssize(table.stretches));
    for (const ObservationTable::Stretch& stretch : table.stretches) {
      for (const Range range : {stretch.observations, stretch.steps, stretch.sites})
        numbers.insert(numbers.end(), {range.begin, range.end});
    }
    return {std::string{kObservationsFormat}, std::move(numbers), {table.time_array, table.index_array}};
  }

  [[nodiscard]] std::unique_ptr<ArrayReader> open(const ReadContext& context) const override {
    return std::make_unique<ObservationReader>(context, *recipe_.table);
  }

  [[nodiscard]] std::optional<Index> digest_of_held(const ArrayCells& /*cells*/) const override {
    return recipe_.contents;
  }

 private:
  ObservationRecipe recipe_;
};

/// The steps and the sites of a chunk. A list in order of time suits chunks of all sites, and one that goes site by
/// site suits long ones. Samples mostly want many sites at one time, so it takes the widest that read little again.
std::array<Index, 2> shape_chunks(const ObservationTable& table, Index values_each) {
  constexpr Index kTolerableRereading = 3;
  const Index cells = std::max<Index>(kCellsInChunkOfSites / values_each, 1);
  std::vector<std::pair<std::array<Index, 2>, Index>> shapes;  // With the reads of stretches that all chunks make.
  Index fewest = kHuge;
  for (Index sites = std::min(table.sites, cells); sites > 0; sites = sites == 1 ? 0 : ceil_div(sites, 2)) {
    const Index steps = std::min(cells / sites, table.time_keys.size());
    const auto chunks_under = [](Range range, Index length) {
      return (range.end - 1) / length - range.begin / length + 1;
    };
    Index reads = 0;
    for (const ObservationTable::Stretch& stretch : table.stretches)
      reads += chunks_under(stretch.steps, steps) * chunks_under(stretch.sites, sites);
    shapes.push_back({{steps, sites}, reads});
    fewest = std::min(fewest, reads);
  }
  const auto is_tolerable = [&](const auto& shape) { return shape.second <= kTolerableRereading * fewest; };
  return std::find_if(shapes.begin(), shapes.end(), is_tolerable)->first;
}

}  // namespace

Layout layout_by_time_and_site(const Container& file, const Array& stored,
                               std::shared_ptr<const ObservationTable> table, std::optional<Index> contents) {
  const Array& time = array_named(file, table->time_array);
  Layout layout;
  layout.array = stored.name();
  layout.type = layout.stored_type = stored.layout.stored_type;
  layout.chunk.assign(stored.layout.shape.begin() + time.rank(), stored.layout.shape.end());
  layout.shape = layout.chunk;
  const Index values_each = std::max<Index>(product(layout.chunk), 1);
  const auto [steps, sites] = shape_chunks(*table, values_each);
  layout.chunk.insert(layout.chunk.begin(), steps);
  layout.chunk.push_back(sites);
  layout.shape.insert(layout.shape.begin(), table->time_keys.size());
  layout.shape.push_back(table->sites);
  layout.extent = layout.shape;

  // One read holds its values, times, indices and observations, and one of those twice.
  const Index values = std::max(kValuesInRead, saturating_mul(ObservationTable::kStretchObservations, values_each));
  const Index working_bytes = saturating_add(saturating_mul(values, 5 * sizeof(Number)),
                                             std::max(bytes_to_read_from(stored), bytes_to_read_from(time)));
  layout.scheme =
      std::make_shared<const ObservationScheme>(ObservationRecipe{std::move(table), working_bytes, contents});
  return layout;
}

std::shared_ptr<const ChunkScheme> load_observation_scheme(const SavedScheme& saved) {
  std::size_t place = 0;
  const auto next = [&] { return saved.numbers.at(place++); };
  const auto next_range = [&] { return Range{next(), next()}; };
  ObservationRecipe recipe{.working_bytes = next()};
  const bool has_contents = next() != 0;
  if (const Index contents = next(); has_contents) recipe.contents = contents;
  ObservationTable table{.form = static_cast<ObservationTable::Form>(next()),
                         .time_array = saved.texts.at(0),
                         .index_array = saved.texts.at(1),
                         .sites = next(),
                         .has_whole_times = next() != 0};
  for (Index left = next(); left > 0; --left) table.site_ends.push_back(next());
  for (Index left = next(); left > 0; --left)
    table.time_keys.append({.count = next(), .first = next(), .stride = next()});
  for (Index left = next(); left > 0; --left) table.stretches.push_back({next_range(), next_range(), next_range()});
  recipe.table = std::make_shared<const ObservationTable>(std::move(table));
  return std::make_shared<const ObservationScheme>(std::move(recipe));
}

}  // namespace gridstream
