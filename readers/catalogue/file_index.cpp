#include "readers/catalogue/file_index.hpp"

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <chrono>
#include <sstream>

#include "core/hash.hpp"
#include "readers/catalogue/rules_digest.hpp"
#include "readers/cf/describe.hpp"
#include "readers/formats/format.hpp"

namespace gridstream {
namespace {

/// A variable as the cache holds it: its shared parts by their digests, its time by its place in the record.
struct VariableRecord {
  Index description = 0, time = 0, offset = 0;
  Packing packing;
};

struct FileRecord {
  std::string format;
  Index fingerprint = 0;
  std::vector<TimeAxis> times;
  std::vector<VariableRecord> variables;
};

void serialize(auto& archive, VariableRecord& v) {
  archive(v.description, v.time, v.offset, cereal::binary_data(&v.packing, sizeof v.packing));
}
void serialize(auto& archive, FileRecord& f) { archive(f.format, f.fingerprint, f.times, f.variables); }

}  // namespace

// Found by cereal through their arguments, so they stand in the namespace of those.
void serialize(auto& archive, NumberType& n) { archive(n.type, n.swapped); }
void serialize(auto& archive, Filter& f) {
  archive(f.id, f.element_bytes, f.name, f.order, f.block_bytes, f.encoded, f.decoded, f.scale, f.offset);
}
void serialize(auto& archive, GridAxis& a) { archive(a.name, a.values, a.has_coordinates, a.geographic); }
void serialize(auto& archive, Grid& g) {
  archive(g.y, g.x, g.latitude_variable, g.longitude_variable, g.coordinate_samples, g.projection);
}
void serialize(auto& archive, ChannelAxis& a) { archive(a.name, a.axis, a.values, a.has_coordinates); }
void serialize(auto& archive, TimeAxis& t) { archive(t.kind, t.calendar, t.times, t.units, t.note); }

template <class Archive>
void serialize(Archive& archive, Layout& l) {
  SavedScheme scheme = l.scheme->save();
  archive(l.array, l.stored_type, l.type, l.swapped, l.shape, l.extent, l.chunk, l.filters, l.time_axis, l.y_axis,
          l.x_axis, l.merge_axis, scheme.format, scheme.numbers, scheme.texts);
  if constexpr (Archive::is_loading::value) l.scheme = load_scheme(scheme);
}

void serialize(auto& archive, Description& d) {
  archive(d.name, d.units, d.long_name, d.layout, d.channel_axes, d.auxiliary, d.by_position, d.problem);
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

/// A file written this recently may change again without a new modification time.
bool is_settled(const FileStamp& stamp) {
  const std::chrono::nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds{stamp.modified_ns};
  return std::chrono::abs(age) > std::chrono::milliseconds{20};
}

}  // namespace

/// Converts between a FileInfo and its records, for one file.
class FileIndex::Codec {
 public:
  Codec(FileIndex& index, RecordPack& pack) : index_(index), pack_(pack) {}

  FileRecord encode(const FileInfo& info) {
    FileRecord record{.format = info.format, .fingerprint = info.fingerprint};
    std::map<const Grid*, Index> grids{{nullptr, 0}};
    std::map<const TimeAxis*, Index> times;
    for (const StoredVariable& variable : info.variables) {
      const Grid* grid = variable.description->grid.get();
      if (!grids.contains(grid)) grids[grid] = add_part(to_bytes(*grid));
      if (times.emplace(variable.time.get(), std::ssize(record.times)).second) record.times.push_back(*variable.time);
      record.variables.push_back({add_part(to_bytes(grids[grid], *variable.description)), times[variable.time.get()],
                                  variable.offset, variable.packing});
    }
    return record;
  }

  /// Empty if a shared part is missing from the cache.
  std::optional<FileInfo> decode(FileRecord record) {
    FileInfo info{.format = std::move(record.format), .fingerprint = record.fingerprint};
    std::vector<std::shared_ptr<const TimeAxis>> times;
    times.reserve(record.times.size());
    for (TimeAxis& time : record.times) times.push_back(std::make_shared<const TimeAxis>(std::move(time)));
    for (const VariableRecord& variable : record.variables) {
      auto shared = description(variable.description);
      if (!shared) return std::nullopt;
      info.variables.push_back({std::move(shared), times[variable.time], variable.packing, variable.offset});
    }
    return info;
  }

 private:
  Index add_part(std::string bytes) {
    const Index id = rules_digest().add(bytes).value();
    pack_.put_once(id, bytes);
    fresh_[id] = std::move(bytes);
    return id;
  }

  std::optional<std::string> part(Index id) {
    const auto found = fresh_.find(id);
    return found != fresh_.end() ? found->second : pack_.get(id);
  }

  void count(const std::string& bytes) {
    constexpr Index kOverhead = 512;
    index_.size_bytes_ += std::ssize(bytes) + kOverhead;
  }

  std::shared_ptr<const Grid> grid(Index id) {
    if (const auto known = index_.grids_.find(id); known != index_.grids_.end()) return known->second;
    const auto bytes = part(id);
    if (!bytes) return nullptr;
    auto loaded = std::make_shared<Grid>();
    from_bytes(*bytes, *loaded);
    count(*bytes);
    return index_.grids_[id] = loaded;
  }

  std::shared_ptr<const Description> description(Index id) {
    if (const auto known = index_.descriptions_.find(id); known != index_.descriptions_.end()) return known->second;
    const auto bytes = part(id);
    if (!bytes) return nullptr;
    auto loaded = std::make_shared<Description>();
    Index grid_id = 0;
    from_bytes(*bytes, grid_id, *loaded);
    if (grid_id != 0 && !(loaded->grid = grid(grid_id))) return nullptr;
    count(*bytes);
    return index_.descriptions_[id] = loaded;
  }

  FileIndex& index_;
  RecordPack& pack_;
  std::map<Index, std::string> fresh_;
};

FileInfo FileIndex::describe(const SourceFile& file, const DimensionNames& dimensions, RecordPack& pack) {
  const Index key = Digest{}.add(file.path).add(dimensions.time).add(dimensions.y).add(dimensions.x).value();
  const std::string version = rules_digest().add(file.stamp.size_bytes).add(file.stamp.modified_ns).hex();
  Codec codec{*this, pack};
  // No one stamp vouches for all of a store's metadata, so stores are read afresh.
  if (const auto cached = file.store ? std::nullopt : pack.get(key); cached && cached->starts_with(version)) {
    FileRecord record;
    from_bytes(cached->substr(version.size()), record);
    if (auto info = codec.decode(std::move(record))) return std::move(*info);
  }
  const FileInfo scanned = describe_file(file, dimensions);
  FileRecord record = codec.encode(scanned);
  if (is_settled(file.stamp) && scanned.is_self_contained && !file.store) pack.put(key, version + to_bytes(record));
  return codec.decode(std::move(record)).value();
}

RecordPack FileIndex::open_pack(const std::filesystem::path& folder) {
  const auto cache = user_cache_folder();
  return RecordPack{cache.empty() ? cache : cache / "index" / (Digest{}.add(folder.string()).hex() + ".v1")};
}

}  // namespace gridstream
