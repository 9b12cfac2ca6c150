#include "readers/catalogue/index/file_index.hpp"

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <chrono>
#include <sstream>
#include <utility>

#include "config/packing.hpp"
#include "core/values/hash.hpp"
#include "readers/catalogue/index/packed_list.hpp"
#include "readers/catalogue/index/rules_digest.hpp"
#include "readers/cf/grids/coordinate_index.hpp"
#include "readers/cf/sites/observation_scheme.hpp"
#include "readers/formats/format.hpp"
#include "readers/formats/grib/format.hpp"
#include "readers/formats/zarr/changes/chunk_stamps.hpp"
#include "readers/formats/zarr/store.hpp"
#include "storage/source_stamp.hpp"

namespace gridstream {
namespace {

/// A variable as the cache holds it: its shared parts by their digests, its time by its place in the record.
struct VariableRecord {
  Index description = 0, time = 0, offset = 0;
  Packing packing;
  MapTable table;  ///< Empty if there is none.
};

struct FileRecord {
  std::string format;
  Index tables = 0;  ///< See digest_of_tables().
  Index fingerprint = 0;
  bool has_steps = false;
  Index skipped = 0;
  std::vector<TimeAxis> times;
  std::vector<VariableRecord> variables;
};

/// They follow the rest of their grid.
struct GridLists {
  PackedList<double> y, x, latitudes, longitudes;
  PackedList<float> areas;
};

void serialize(auto& archive, GridLists& l) { archive(l.y, l.x, l.latitudes, l.longitudes, l.areas); }
void serialize(auto& archive, VariableRecord& v) {
  archive(v.description, v.time, v.offset, cereal::binary_data(&v.packing, sizeof v.packing));
  std::vector<StoredMap>& maps = v.table.maps;
  std::size_t count = maps.size();
  archive(v.table.statistic, count);
  maps.resize(count);
  archive(cereal::binary_data(maps.data(), count * sizeof(StoredMap)));
}
void serialize(auto& archive, FileRecord& f) {
  archive(f.format, f.tables, f.fingerprint, f.has_steps, f.skipped, f.times, f.variables);
}

}  // namespace

// Found by cereal through their arguments, so they stand in the namespace of those.
void serialize(auto& archive, Range& r) { archive(r.begin, r.end); }
void serialize(auto& archive, NumberType& n) { archive(n.type, n.swapped); }
void serialize(auto& archive, Filter& f) {
  archive(f.id, f.element_bytes, f.name, f.order, f.block_bytes, f.encoded, f.decoded, f.scale, f.offset);
  archive(f.checksum_first);
}
void serialize(auto& archive, GridAxis& a) { archive(a.name, a.has_coordinates, a.geographic, a.units); }
void serialize(auto& archive, Projection& p) { archive(p.definitions, p.problem, p.to_plane, p.unit); }
void serialize(auto& archive, Grid& g) {
  archive(g.y, g.x, g.latitude_variable, g.longitude_variable, g.coordinate_samples, g.moves, g.projection,
          g.mapping_numbers, g.is_flat, g.reading_bytes, g.is_outline);
  archive(g.sites.are_marked, g.sites.names, g.sites.name_variable);
}
void serialize(auto& archive, ChannelAxis& a) {
  archive(a.name, a.axis, a.values, a.has_coordinates, a.labels, a.coordinate, a.units, a.standard_name, a.is_vertical,
          a.tells_time, a.auxiliary_values);
}
void serialize(auto& archive, ArrayName& a) { archive(a.name, a.auxiliary); }
void serialize(auto& archive, StridedList::Stretch& s) { archive(s.count, s.first, s.stride); }

void save(auto& archive, const StridedList& list) {
  archive(std::vector(list.stretches().begin(), list.stretches().end()));
}
void load(auto& archive, StridedList& list) {
  std::vector<StridedList::Stretch> stretches;
  archive(stretches);
  for (const StridedList::Stretch& stretch : stretches) list.append(stretch);
  list.shrink_to_fit();
}

void serialize(auto& archive, Bucket& b) { archive(b.size, b.tips, b.has_tips); }

void serialize(auto& archive, TimeAxis& t) {
  archive(t.kind, t.calendar, t.times, t.units, t.note, t.run_starts, t.is_bounded, t.spans.before, t.spans.after);
}

template <class Archive>
void serialize(Archive& archive, Layout& l) {
  SavedScheme scheme = l.scheme->save();
  archive(l.array, l.stored_type, l.type, l.swapped, l.shape, l.extent, l.chunk, l.filters, l.time_axis, l.y_axis,
          l.x_axis, l.merge_axis, l.holds_variables, l.columns_on_disc, scheme.format, scheme.numbers, scheme.texts);
  if constexpr (Archive::is_loading::value)
    l.scheme = scheme.format == kObservationsFormat ? load_observation_scheme(scheme) : load_scheme(scheme);
}

void serialize(auto& archive, Description& d) {
  archive(d.parameter, d.remark, d.lost_windows, d.is_class, d.vector_part);
  archive(d.statistic, d.has_cell_method, d.span_rule, d.bucket, d.is_invariant, d.gridless_values);
  archive(d.name, d.units, d.long_name, d.layout, d.channel_axes, d.scalars, d.auxiliary, d.by_position,
          d.other_spellings, d.lead_dimension, d.problem, d.slice_at);
}

namespace {

template <class... Values>
std::string to_bytes(const Values&... values) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(values...);
  return stream.str();
}

template <class... Values>
void from_bytes(const std::string& bytes, Values&... values) {
  std::istringstream stream{bytes};
  cereal::BinaryInputArchive{stream}(values...);
}

Digest rules_digest() { return Digest{}.add(kRulesDigest); }

/// Of what names a format's variables from outside its files.
Index digest_of_tables(std::string_view format) { return is_grib(format) ? digest_of_grib_tables() : 0; }

/// Of the file, and of all in the field that bears on what is concluded about it.
Index record_key(const SourceFile& file, const Field& field) {
  Digest digest = Digest{}.add(file.path).add(field.dims.time).add(field.dims.y).add(field.dims.x);
  for (const StatedPacking& entry : field.packing) digest.add(format_packing(entry));
  if (field.calendar) digest.add(name(*field.calendar));
  return digest.value();
}

/// A file written this recently may change again without a new modification time.
bool is_settled(const FileStamp& stamp) {
  const std::chrono::nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds{stamp.modified_ns};
  return std::chrono::abs(age) > std::chrono::milliseconds{20};
}

/// Changes whenever what is concluded about a single file may. Empty if nothing vouches for that.
std::optional<std::string> version_of_file(const SourceFile& file) {
  if (!is_settled(file.stamp)) return std::nullopt;
  return rules_digest().add(source_stamp_of(file.stamp).strict_digest()).hex();
}

/// The same for a store, which no one stamp vouches for: it takes all of its metadata, and the stamp of each chunk of
/// its coordinates. What the cache then spares is decoding those. Over a network, asking costs as much as reading.
std::optional<std::string> version_of_store(const SourceFile& file, const Container& container,
                                            const Reporter& reporter) {
  constexpr Index kMostStamps = 100'000;
  if (file.is_remote() || file.store->format() != zarr::kFormatName) return std::nullopt;
  Digest digest = rules_digest().add(container.fingerprint());
  std::vector<FileStamp> stamps{file.stamp};
  const CoordinateIndex index{container};
  for (const Array& array : container.arrays()) {
    reporter.poll();
    digest.add(array.name());
    const bool is_readable = array.kind != Array::Kind::other && array.problem.empty();
    if (!is_readable || !index.is_auxiliary(array)) continue;
    if (!zarr::add_chunk_stamps(file, array.layout, kMostStamps, stamps)) return std::nullopt;
  }
  if (!std::all_of(stamps.begin(), stamps.end(), is_settled)) return std::nullopt;
  for (const FileStamp& stamp : stamps) digest.add(source_stamp_of(stamp).strict_digest());
  return digest.hex();
}

bool lacks_any(const FileInfo& info, const WantedArrays& wanted) {
  return std::any_of(info.skipped->begin(), info.skipped->end(),
                     [&](const ArrayName& array) { return wanted.has(array); });
}

}  // namespace

/// Converts between a FileInfo and its records, for one file.
class FileIndex::Codec {
 public:
  Codec(FileIndex& index, RecordPack& pack) : index_(index), pack_(pack) {}

  FileRecord encode(const FileInfo& info) {
    FileRecord record{info.format, digest_of_tables(info.format), info.fingerprint, info.has_steps,
                      add_part(to_bytes(*info.skipped))};
    std::map<const Grid*, Index> grids{{nullptr, 0}};
    std::map<const TimeAxis*, Index> times;
    for (const StoredVariable& variable : info.variables) {
      const Grid* grid = variable.description->grid.get();
      if (!grids.contains(grid)) grids[grid] = add_grid(*grid);
      if (times.emplace(variable.time.get(), std::ssize(record.times)).second) record.times.push_back(*variable.time);
      record.variables.push_back({add_part(to_bytes(grids[grid], *variable.description)), times[variable.time.get()],
                                  variable.offset, variable.packing});
      if (variable.maps) record.variables.back().table = *variable.maps;
    }
    return record;
  }

  /// Empty if a shared part is missing from the cache.
  std::optional<FileInfo> decode(FileRecord record) {
    FileInfo info{.format = std::move(record.format), .fingerprint = record.fingerprint, .has_steps = record.has_steps};
    std::vector<std::shared_ptr<const TimeAxis>> times;
    times.reserve(record.times.size());
    for (TimeAxis& time : record.times) times.push_back(std::make_shared<const TimeAxis>(std::move(time)));
    const MutexLock lock{index_.mutex_};
    info.skipped = shared_part(index_.name_lists_, record.skipped);
    if (!info.skipped) return std::nullopt;
    info.variables.reserve(record.variables.size());
    for (VariableRecord& variable : record.variables) {
      auto description = shared_part(index_.descriptions_, variable.description);
      if (!description) return std::nullopt;
      info.variables.push_back({std::move(description), times[variable.time], variable.packing, variable.offset});
      if (!variable.table.maps.empty())
        info.variables.back().maps = std::make_shared<const MapTable>(std::move(variable.table));
    }
    return info;
  }

 private:
  Index add_part(std::string bytes) {
    const Index id = rules_digest().add(bytes).value();
    {
      const MutexLock lock{index_.mutex_};
      pack_.put_once(id, bytes);
    }
    fresh_[id] = std::move(bytes);
    return id;
  }

  Index add_grid(const Grid& grid) {
    const auto put = [&](std::string_view piece) {
      const Index id = rules_digest().add(piece).value();
      const MutexLock lock{index_.mutex_};
      pack_.put_once(id, piece);
      return id;
    };
    const auto packed = [&]<class Value>(const SharedList<Value>& list) { return PackedList<Value>::of(list, put); };
    const Index id =
        add_part(to_bytes(grid, GridLists{packed(grid.y.values), packed(grid.x.values), packed(grid.latitudes),
                                          packed(grid.longitudes), packed(grid.areas)}));
    fresh_grids_[id] = grid;
    return id;
  }

  /// Null if it is missing.
  template <class Part>
  std::shared_ptr<const Part> shared_part(Parts<Part>& known, Index id) REQUIRES(index_.mutex_) {
    if (const auto found = known.find(id); found != known.end()) return found->second;
    const auto fresh = fresh_.find(id);
    const std::optional<std::string> bytes = fresh != fresh_.end() ? fresh->second : pack_.get(id);
    if (!bytes) return nullptr;
    auto part = std::make_shared<Part>();
    if (!load_part(id, *bytes, *part)) return nullptr;
    constexpr Index kOverheadBytes = 512;
    index_.unclaimed_bytes_[part.get()] = std::ssize(*bytes) + kOverheadBytes;
    known[id] = part;
    return part;
  }

  template <class Part>
  bool load_part(Index /*id*/, const std::string& bytes, Part& part) {
    from_bytes(bytes, part);
    return true;
  }

  /// False also if the budget has no room for it. Describing the file then gives its outline.
  bool load_part(Index id, const std::string& bytes, Grid& grid) {
    if (const auto fresh = fresh_grids_.find(id); fresh != fresh_grids_.end()) {
      grid = fresh->second;
      return true;
    }
    GridLists lists;
    from_bytes(bytes, grid, lists);
    const auto load = [&](const auto& packed, auto& list) {
      const auto loaded = packed.load(index_.memory_, [&](Index piece) { return pack_.get(piece); });
      if (loaded) list = *loaded;
      return loaded.has_value();
    };
    try {
      return load(lists.y, grid.y.values) && load(lists.x, grid.x.values) && load(lists.latitudes, grid.latitudes) &&
             load(lists.longitudes, grid.longitudes) && load(lists.areas, grid.areas);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::memory) throw;
      return false;
    }
  }

  bool load_part(Index /*id*/, const std::string& bytes, Description& description) REQUIRES(index_.mutex_) {
    Index grid = 0;
    from_bytes(bytes, grid, description);
    if (description.slice_at) {
      auto& shared = index_.layouts_[Digest{}.add(to_bytes(description.layout)).value()];
      if (!shared) shared = std::make_shared<const Layout>(description.layout);
      description.shared_layout = shared;
    }
    if (grid == 0) return true;
    description.grid = shared_part(index_.grids_, grid);
    return description.grid != nullptr;
  }

  FileIndex& index_;
  RecordPack& pack_;
  std::map<Index, std::string> fresh_;
  std::map<Index, Grid> fresh_grids_;
};

FileInfo FileIndex::describe(const SourceFile& file, const Field& field, const WantedArrays& wanted, RecordPack& pack,
                             Reporter& reporter) {
  const Index key = record_key(file, field);
  std::unique_ptr<Container> container = file.store ? open_container(file) : nullptr;
  const std::optional<std::string> version =
      container ? version_of_store(file, *container, reporter) : version_of_file(file);
  Codec codec{*this, pack};
  std::optional<FileInfo> cached;
  if (const auto bytes = pack.get(key); version && bytes && bytes->starts_with(*version)) {
    FileRecord record;
    from_bytes(bytes->substr(version->size()), record);
    if (record.tables == digest_of_tables(record.format)) cached = codec.decode(std::move(record));
  }
  if (cached && !lacks_any(*cached, wanted)) return std::move(*cached);

  // The new record keeps what the old one had, so that two jobs do not keep replacing each other's.
  WantedArrays both = wanted;
  if (cached) {
    for (const StoredVariable& variable : cached->variables) both.add(variable.description->name);
  }
  FileInfo scanned;
  const auto describe = [&](const Container& open) {
    scanned = describe_file(file, open, field, both, memory_, reporter);
  };
  if (container) {
    describe(*std::exchange(container, nullptr));
  } else {
    Opening opening = opening_for(both, reporter);
    opening.note = [&](std::string_view message) { reporter.note(message); };
    look_into(file, opening, describe);
  }
  FileRecord record = codec.encode(scanned);
  if (version && scanned.is_self_contained && !memory_.is_short()) pack.put(key, *version + to_bytes(record));
  return codec.decode(std::move(record)).value();
}

Index FileIndex::claim_bytes(const Description& description) {
  const MutexLock lock{mutex_};
  return std::exchange(unclaimed_bytes_[&description], 0) + std::exchange(unclaimed_bytes_[description.grid.get()], 0);
}

RecordPack FileIndex::open_pack(const std::filesystem::path& folder) {
  return RecordPack{path_of_pack(folder.string())};
}

}  // namespace gridstream
