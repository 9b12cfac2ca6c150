#include "readers/formats/zarr/format.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/advice.hpp"
#include "core/fail.hpp"
#include "core/values/hash.hpp"
#include "readers/formats/zarr/anemoi.hpp"
#include "readers/formats/zarr/cache_marks.hpp"
#include "readers/formats/zarr/chunks/shard.hpp"
#include "readers/formats/zarr/chunks/strings.hpp"
#include "readers/formats/zarr/metadata/consolidated.hpp"
#include "readers/formats/zarr/metadata/metadata.hpp"
#include "storage/side_by_side.hpp"

namespace gridstream {
namespace {

constexpr Index kDeepestGroup = 16;

class ZarrContainer final : public Container {
 public:
  explicit ZarrContainer(const SourceFile& file) : file_(file), marks_(zarr::read_marks(file)) {
    if (marks_) {
      add_cache();
    } else {
      if (file.is_remote()) consolidated_ = zarr::Consolidated::read(file);
      add_node("", 0);
    }
    if (!marks_) place_dimensions();
    std::string format = marks_ ? "gridstream cache" : fmt::format("Zarr v{}", version_3_ ? 3 : 2);
    if (!marks_ && zarr::present_as_anemoi(file, groups_[""], found_)) format = "anemoi dataset";
    set_contents(std::move(format), false, std::move(found_));
  }

  [[nodiscard]] Attributes group_attributes(const std::string& group) const override {
    const auto found = groups_.find(group);
    return found != groups_.end() ? found->second : Attributes{};
  }

  [[nodiscard]] std::vector<Number> read_numbers(const Array& array, const Position& start,
                                                 Index count) const override {
    require_readable(array);
    std::vector<Number> numbers = file_.is_remote() && array.rank() == 1
                                      ? fetch_numbers(array, {start[0], start[0] + count})
                                      : read_numbers_from_chunks(file_, array, start, count);
    zarr::blank_missing_dates(array, numbers);
    return numbers;
  }

  [[nodiscard]] std::vector<std::string> read_text(const Array& array) const override {
    require_readable(array);
    return array.kind == Array::Kind::strings ? zarr::read_strings(file_, array) : read_rows_from_chunks(file_, array);
  }

  [[nodiscard]] bool has_holes(const Array& /*array*/) const override { return false; }

  [[nodiscard]] std::optional<DimensionNames> known_dimensions(const Array& array) const override {
    if (array.slice) return zarr::anemoi_dimensions(array);
    if (!marks_ || array.rank() < 2) return std::nullopt;
    const auto& names = array.dimensions;
    return DimensionNames{names[0] == marks_->time_dimension ? names[0] : "none", names[names.size() - 2],
                          names.back()};
  }

  /// The metadata, and the start of each array's first chunk.
  [[nodiscard]] Index fingerprint() const override {
    if (marks_) return marks_->id;
    if (file_.is_remote()) return zarr::remote_fingerprint(file_, arrays());
    Digest digest = documents_;
    for (const Array& array : arrays()) {
      if (array.layout.decoding() != Decoding::parallel) continue;  // A link that leads nowhere.
      const auto first =
          array.rank() <= kMaxRank ? file_.child(zarr::key_at(array.layout, {})).open_if_present() : nullptr;
      digest.add(first ? first->read_some(0, 4 * kKiB) : "");
    }
    return digest.value();
  }

 private:
  static void require_readable(const Array& coordinate) {
    const Layout& layout = coordinate.layout;
    if (!coordinate.problem.empty() || layout.chunk_bytes() > kMaxChunkBytes || layout.rank() > kMaxRank) {
      fail(ErrorCode::unsupported, "its coordinate '{}' {}", coordinate.name(),
           coordinate.problem.empty() ? "has chunks that are past the limit; save it with smaller ones"
                                      : coordinate.problem);
    }
  }

  /// With its chunks side by side. A store that has grown step by step may have one for each time.
  [[nodiscard]] std::vector<Number> fetch_numbers(const Array& list, Range cells) const {
    constexpr Index kBytesForAllLanes = 4 * kMiB;
    const Index length = zarr::shard_shape(list.layout)[0];
    const Index first = cells.begin / length;
    const Index lanes = std::min(kBytesForAllLanes / saturating_mul(length, sizeof(Number)), kRemoteLanes);
    std::vector<Number> numbers(cells.size());
    side_by_side(ceil_div(cells.end, length) - first, lanes, [&](Index i) {
      const Range own{std::max((first + i) * length, cells.begin), std::min((first + i + 1) * length, cells.end)};
      const std::vector<Number> part = read_numbers_from_chunks(file_, list, {own.begin}, own.size());
      std::copy(part.begin(), part.end(), numbers.begin() + (own.begin - cells.begin));
    });
    return numbers;
  }

  std::optional<Json> document(const std::string& key) {
    if (consolidated_) return consolidated_->document(key);
    auto early = fetched_.extract(key);
    auto json = early ? std::move(early.mapped()) : zarr::read_document(file_.child(key));
    if (json) documents_.add(to_text(*json, -1));
    return json;
  }

  [[nodiscard]] bool has_document(const std::string& key) const {
    return consolidated_ ? consolidated_->document(key).has_value() : file_.child(key).exists();
  }

  template <class Action>
  void naming_faults(const std::string& key, Action action) const {
    const auto blame = [&](const char* cause) {
      fail_as_damaged(file_.child(key).shown, fmt::format("is damaged: {}", cause));
    };
    try {
      action();
    } catch (const Json::exception& error) {
      blame(error.what());
    } catch (const Error& error) {
      blame(error.what());
    }
  }

  /// From the root's document alone, which an append replaces last and in one step.
  void add_cache() {
    const Json root = document("zarr.json").value_or(Json::object());
    std::map<std::string, std::string> names;
    for (const auto& [name, folder] : marks_->variables) names[folder] = name;
    naming_faults("zarr.json", [&] {
      groups_[""] = zarr::to_attributes(root.at("attributes"));
      for (const auto& node : root.at("consolidated_metadata").at("metadata").items()) {
        if (node.value().at("node_type") != "array") continue;
        Array& array = found_.emplace_back(zarr::array_from_v3(node.key() + "/", node.value()));
        if (const auto name = names.find(node.key()); name != names.end()) array.layout.array = name->second;
      }
    });
  }

  /// From each node's own document where that is cheap, since consolidated copies can be stale.
  void add_node(const std::string& folder, Index depth) {
    const std::string key = folder + (version_3_ ? "zarr.json" : ".zarray");
    const auto own = document(key);
    if (!own && (version_3_ || !has_document(folder + ".zgroup"))) return;
    const Json apart = version_3_ ? Json() : document(folder + ".zattrs").value_or(Json::object());
    const Json& attributes = version_3_ ? zarr::member(*own, "attributes") : apart;
    if (own && (!version_3_ || own->value("node_type", Json()) == "array")) {
      naming_faults(key, [&] {
        found_.push_back(version_3_ ? zarr::array_from_v3(folder, *own)
                                    : zarr::array_from_v2(folder, *own, attributes));
      });
      if (folder.empty()) name_lone_array();
      return;
    }
    groups_[folder] = zarr::to_attributes(attributes);
    if (depth == kDeepestGroup) return;
    if (depth == 0 && is_laid_out_as_anemoi()) {  // They have no consolidated metadata, and a web server no listing.
      for (const std::string name : zarr::kAnemoiArrays) add_node(name + "/", 1);
      return;
    }
    const std::vector<FolderEntry> entries = consolidated_ ? consolidated_->list(folder) : file_.child(folder).list();
    if (!consolidated_ && file_.is_remote()) fetch_documents(folder, entries);
    for (const FolderEntry& entry : entries) {
      if (entry.name.starts_with('.')) continue;
      if (entry.is_folder) add_node(folder + entry.name + "/", depth + 1);
      if (entry.is_link && file_.child(folder + entry.name).status().kind == Status::Kind::other) {
        Array& lost = found_.emplace_back();
        lost.layout.array = folder + entry.name;
        lost.problem = "is a link that leads nowhere; restore what it points to";
      }
    }
  }

  /// Those of a group's nodes, side by side, for document() to take.
  void fetch_documents(const std::string& folder, const std::vector<FolderEntry>& entries) {
    std::vector<std::map<std::string, std::optional<Json>>> of_nodes(entries.size());
    side_by_side(std::ssize(entries), kRemoteLanes, [&](Index i) {
      if (!entries[i].is_folder || entries[i].name.starts_with('.')) return;
      const auto fetch = [&](const char* name) {
        const std::string key = folder + entries[i].name + "/" + name;
        return (of_nodes[i][key] = zarr::read_document(file_.child(key))).has_value();
      };
      if (fetch(version_3_ ? "zarr.json" : ".zarray") && !version_3_) fetch(".zattrs");
    });
    for (auto& documents : of_nodes) fetched_.merge(documents);
  }

  [[nodiscard]] bool is_laid_out_as_anemoi() const {
    const auto has = [&](const std::string& array) {
      return has_document(array + (version_3_ ? "/zarr.json" : "/.zarray"));
    };
    return zarr::names_variables(groups_.at("")) && has("data") && has("dates") &&
           (has("latitudes") || has("latitude"));
  }

  void name_lone_array() {
    const Location outer = file_.parent();
    if (!zarr::root_key(outer).empty()) {
      fail(ErrorCode::invalid_job,
           "{}: is one array of a store, without its coordinates; name {} and choose with `vars`", file_.shown,
           outer.shown);
    }
    found_[0].layout.array = "data";
  }

  /// A dimension belongs to the nearest group that has an array of its name.
  void place_dimensions() {
    std::set<std::string> names;
    for (const Array& array : found_) names.insert(array.name());
    const auto place = [&](const std::string& dimension, std::string_view group) {
      for (; !group.empty(); group = group_of(group.substr(0, group.size() - 1))) {
        if (std::string path = std::string{group} + dimension; names.contains(path)) return path;
      }
      return dimension;
    };
    for (Array& array : found_) {
      for (std::string& dimension : array.dimensions) dimension = place(dimension, group_of(array.name()));
    }
  }

  const SourceFile& file_;
  bool version_3_ = zarr::store_of(file_).is_version_3();
  std::optional<zarr::CacheMarks> marks_;
  std::optional<zarr::Consolidated> consolidated_;
  std::map<std::string, std::optional<Json>> fetched_;
  std::vector<Array> found_;
  std::map<std::string, Attributes> groups_;
  Digest documents_;
};

class ZarrFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return zarr::kFormatName; }
  [[nodiscard]] bool recognises_store(const Location& folder) const override { return !zarr::root_key(folder).empty(); }

  [[nodiscard]] std::shared_ptr<const Store> open_store(const Location& folder, Reporter& reporter) const override {
    reporter.poll();
    return std::make_shared<const zarr::OpenStore>(folder);
  }

  [[nodiscard]] std::unique_ptr<Container> open(const SourceFile& source,
                                                std::shared_ptr<const Object> /*file*/) const override {
    return std::make_unique<ZarrContainer>(source);
  }

  [[nodiscard]] std::shared_ptr<const ChunkScheme> load_scheme(const SavedScheme& saved) const override {
    return zarr::Scheme::load(saved);
  }
};

}  // namespace

const Format& zarr_format() {
  static const ZarrFormat format;
  return format;
}

}  // namespace gridstream
