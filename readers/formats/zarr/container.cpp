#include "readers/formats/container.hpp"

#include <cstring>

#include "core/fail.hpp"
#include "core/hash.hpp"
#include "core/memory.hpp"
#include "readers/codecs/codecs.hpp"
#include "readers/formats/zarr/cache_marks.hpp"
#include "readers/formats/zarr/chunks.hpp"
#include "readers/formats/zarr/metadata.hpp"

namespace gridstream {
namespace {

constexpr Index kDeepestGroup = 16;

class ZarrContainer final : public Container {
 public:
  explicit ZarrContainer(const SourceFile& file) : file_(file), store_(*file.store), marks_(zarr::read_marks(store_)) {
    const bool version_3 = file.root_key == "zarr.json";
    if (marks_) {
      add_cache();
    } else {
      add_node("", version_3, 0);
    }
    for (Array& array : found_) place_dimensions(array);
    set_contents(marks_ ? "gridstream cache" : fmt::format("Zarr v{}", version_3 ? 3 : 2), false, std::move(found_));
  }

  [[nodiscard]] Attributes group_attributes(const std::string& group) const override {
    const auto found = groups_.find(group);
    return found != groups_.end() ? found->second : Attributes{};
  }

  [[nodiscard]] std::vector<Number> read_numbers(const Array& array, const Position& start,
                                                 Index count) const override {
    const Layout& layout = array.layout;
    if (!array.problem.empty() || layout.chunk_bytes() > kMaxChunkBytes || layout.rank() > kMaxRank) {
      fail(ErrorCode::unsupported, "its coordinate '{}' {}", array.name(),
           array.problem.empty() ? "has chunks that are past the limit; save it with smaller ones" : array.problem);
    }
    const Position strides = strides_of(layout.chunk);
    const Index cell_bytes = size_bytes(layout.stored_type);
    const Index last = std::max(layout.rank() - 1, 0);
    const Index length = layout.rank() == 0 ? 1 : layout.chunk.back();
    const Buffer cells{layout.chunk_bytes()};
    std::vector<Number> numbers;
    for (Position cell = start; std::ssize(numbers) < count;) {
      Position chunk{};
      Index first = 0;
      for (int axis = 0; axis < layout.rank(); ++axis) {
        chunk[axis] = cell[axis] / layout.chunk[axis];
        first += cell[axis] % layout.chunk[axis] * strides[axis];
      }
      read_chunk(layout, chunk, cells.span());
      const Index taken = std::min(length - cell[last] % length, count - std::ssize(numbers));
      visit_stored(layout.stored_type, [&]<class T>(T /*tag*/) {
        const T* values = reinterpret_cast<const T*>(cells.data() + first * cell_bytes);
        numbers.insert(numbers.end(), values, values + taken);
      });
      cell[last] += taken;
    }
    return numbers;
  }

  [[nodiscard]] std::vector<std::string> read_text(const Array& /*array*/) const override { return {}; }
  [[nodiscard]] bool has_holes(const Array& /*array*/) const override { return false; }

  [[nodiscard]] std::optional<DimensionNames> known_dimensions(const Array& array) const override {
    if (!marks_ || array.rank() < 2) return std::nullopt;
    const auto& names = array.dimensions;
    return DimensionNames{names[0] == marks_->time_dimension ? names[0] : "none", names[names.size() - 2],
                          names.back()};
  }

  /// The metadata, and the start of each array's first chunk.
  [[nodiscard]] Index fingerprint() const {
    if (marks_) return marks_->id;
    Digest digest = documents_;
    for (const Array& array : arrays()) {
      const auto first = array.rank() <= kMaxRank ? store_.open(zarr::key_at(array.layout, {})) : nullptr;
      std::vector<std::byte> bytes(first ? std::min(first->stamp().size_bytes, 4 * kKiB) : 0);
      if (first) first->read(0, bytes);
      digest.add(bytes);
    }
    return digest.value();
  }

 private:
  void read_chunk(const Layout& layout, const Position& chunk, std::span<std::byte> out) const {
    const Source source{{std::shared_ptr<void>{}, &file_}, {std::shared_ptr<void>{}, &layout}};
    const Buffer buffer{Decoder::buffer_bytes(layout)};
    const Buffer spare{Decoder::buffer_bytes(layout)};
    zarr::Chunks::Cursor cursor{buffer.span()};
    ReadCounters unused;
    const auto stored = zarr::Chunks{0}.fetch(source, chunk, 0, cursor, unused);
    if (!stored) return zarr::fill_absent(layout, out);
    try {
      const Part whole{0, out};
      Decoder{}.decode(layout, 0, std::ssize(*stored), buffer.span(), spare.span(), {&whole, 1});
    } catch (const Error& cause) {
      zarr::fail_damaged(source, chunk, cause.what());
    }
  }

  std::optional<Json> document(const std::string& key) {
    auto json = zarr::read_document(store_, key);
    if (json) documents_.add(to_text(*json, -1));
    return json;
  }

  template <class Action>
  void naming_faults(const std::string& key, Action action) const {
    const auto blame = [&](const char* cause) {
      fail(ErrorCode::bad_data, "{}: is damaged: {}; copy or write the store again", store_.shown(key), cause);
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
    naming_faults("zarr.json", [&] {
      groups_[""] = zarr::to_attributes(root.at("attributes"));
      for (const auto& node : root.at("consolidated_metadata").at("metadata").items()) {
        if (node.value().at("node_type") != "array") continue;
        Array& array = found_.emplace_back(zarr::array_from_v3(node.key() + "/", node.value()));
        for (const auto& [name, folder] : marks_->variables) {
          if (folder == node.key()) array.layout.array = name;
        }
      }
    });
  }

  /// From each node's own document: consolidated copies can be stale.
  void add_node(const std::string& folder, bool version_3, Index depth) {
    const std::string key = folder + (version_3 ? "zarr.json" : ".zarray");
    const auto own = document(key);
    if (!own && (version_3 || !store_.open(folder + ".zgroup"))) return;
    const Json attributes =
        (version_3 ? own->value("attributes", Json()) : document(folder + ".zattrs").value_or(Json::object()));
    if (own && (!version_3 || own->value("node_type", Json()) == "array")) {
      naming_faults(key, [&] {
        found_.push_back(version_3 ? zarr::array_from_v3(folder, *own) : zarr::array_from_v2(folder, *own, attributes));
      });
      if (folder.empty()) name_lone_array();
      return;
    }
    groups_[folder] = zarr::to_attributes(attributes);
    for (const std::string& name : store_.folders(folder)) {
      if (depth < kDeepestGroup && !name.starts_with('.')) add_node(folder + name + "/", version_3, depth + 1);
    }
  }

  void name_lone_array() {
    const std::filesystem::path folder = (std::filesystem::path{file_.path} / "").lexically_normal().parent_path();
    if (!zarr::root_key(folder.parent_path()).empty()) {
      fail(ErrorCode::invalid_job,
           "{}: is one array of a store, without its coordinates; name {} and choose with --vars", file_.shown,
           folder.parent_path().string());
    }
    found_[0].layout.array = "data";
  }

  /// A dimension belongs to the nearest group that has an array of its name.
  void place_dimensions(Array& array) const {
    for (std::string& dimension : array.dimensions) {
      for (auto group = group_of(array.name()); !group.empty() && !dimension.empty();
           group = group_of(group.substr(0, group.size() - 1))) {
        const std::string path = std::string{group} + dimension;
        if (std::none_of(found_.begin(), found_.end(), [&](const Array& other) { return other.name() == path; }))
          continue;
        if (!marks_) dimension = path;
        break;
      }
    }
  }

  const SourceFile& file_;
  const zarr::Store& store_;
  std::optional<zarr::CacheMarks> marks_;
  std::vector<Array> found_;
  std::map<std::string, Attributes> groups_;
  Digest documents_;
};

}  // namespace

OpenedSource open_zarr(const SourceFile& file) {
  auto container = std::make_unique<ZarrContainer>(file);
  const Index fingerprint = container->fingerprint();
  return {nullptr, std::move(container), fingerprint};
}

}  // namespace gridstream
