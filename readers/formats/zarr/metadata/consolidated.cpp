#include "readers/formats/zarr/metadata/consolidated.hpp"

#include <fmt/format.h>

#include <set>

#include "core/values/hash.hpp"
#include "readers/formats/zarr/chunks/shard.hpp"
#include "readers/formats/zarr/metadata/documents.hpp"
#include "storage/background.hpp"

namespace gridstream::zarr {
namespace {

const Json& nodes_in_root(const Json& root) { return member(member(root, "consolidated_metadata"), "metadata"); }

/// Until then, steps that are added change its first object.
bool has_filled_first_object(const Layout& layout) {
  return layout.decoding() == Decoding::parallel && layout.rank() <= kMaxRank &&
         layout.chunk.size() == layout.shape.size() && layout.shape[0] >= shard_shape(layout)[0];
}

}  // namespace

std::optional<Consolidated> Consolidated::read(const SourceFile& store) {
  const bool is_version_3 = store_of(store).is_version_3();
  std::optional<Json> root = read_document(store.child(is_version_3 ? "zarr.json" : ".zmetadata"));
  if (!root) return std::nullopt;
  const Json& nodes = is_version_3 ? nodes_in_root(*root) : member(*root, "metadata");
  if (!nodes.is_object()) return std::nullopt;
  Consolidated all;
  for (const auto& node : nodes.items()) {
    if (node.value().is_object()) all.documents_[is_version_3 ? node.key() + "/zarr.json" : node.key()] = node.value();
  }
  if (is_version_3) {
    root->erase("consolidated_metadata");
    all.documents_["zarr.json"] = std::move(*root);
  }
  return all;
}

std::optional<Json> Consolidated::document(const std::string& key) const {
  const auto found = documents_.find(key);
  if (found == documents_.end()) return std::nullopt;
  return std::make_optional<Json>(found->second);
}

std::vector<FolderEntry> Consolidated::list(const std::string& folder) const {
  std::set<std::string> names;
  for (auto entry = documents_.lower_bound(folder); entry != documents_.end() && entry->first.starts_with(folder);
       ++entry) {
    const std::size_t slash = entry->first.find('/', folder.size());
    if (slash != std::string::npos) names.insert(entry->first.substr(folder.size(), slash - folder.size()));
  }
  std::vector<FolderEntry> entries;
  entries.reserve(names.size());
  for (const std::string& name : names) entries.push_back({.name = name, .is_folder = true});
  return entries;
}

Index digest_of_codings(const Json& root) {
  std::map<std::string, const Json*> nodes{{"", &root}};
  for (const auto& node : nodes_in_root(root).items()) nodes[node.key()] = &node.value();
  Digest digest;
  for (const auto& [name, node] : nodes) {
    digest.add(name);
    for (const char* key :
         {"data_type", "chunk_grid", "chunk_key_encoding", "codecs", "fill_value", "dtype", "chunks"}) {
      digest.add(to_text(member(*node, key), -1));
    }
    const Json& attributes = member(*node, "attributes");
    for (const char* key : {"units", "scale_factor", "add_offset"}) digest.add(to_text(member(attributes, key), -1));
  }
  return digest.value();
}

Index remote_fingerprint(const SourceFile& store, std::span<const Array> arrays) {
  constexpr std::size_t kMostSampled = 8;
  constexpr Index kSampleBytes = 4 * kKiB;
  Digest digest;
  std::vector<Location> sampled;
  std::vector<const Layout*> layouts;
  for (const Array& array : arrays) {
    const Layout& layout = array.layout;
    digest.add(array.name()).add(static_cast<Index>(layout.stored_type));
    if (array.rank() < 2) continue;  // A coordinate may be written anew as it grows.
    digest.add(std::as_bytes(std::span{layout.chunk}));
    for (const char* key : {"units", "scale_factor", "add_offset"}) {
      digest.add(fmt::format("{} {}", array.attributes.text(key), array.attributes.number(key).value_or(0)));
    }
    if (array.problem.empty() && has_filled_first_object(layout) && sampled.size() < kMostSampled) {
      sampled.push_back(store.child(key_at(layout, {})));
      layouts.push_back(&layout);
    }
  }
  const auto objects = open_all(sampled, {kSampleBytes});
  for (std::size_t i = 0; i < objects.size(); ++i) {
    digest.add(objects[i] ? objects[i]->read_some(0, kSampleBytes) : "");
    if (objects[i]) store_of(store).watch().note(*layouts[i], {}, objects[i]->stamp());
  }
  return digest.value();
}

}  // namespace gridstream::zarr
