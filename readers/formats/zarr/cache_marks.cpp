#include "readers/formats/zarr/cache_marks.hpp"

#include <set>

#include "config/packing.hpp"
#include "config/spans.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/hash.hpp"
#include "readers/formats/zarr/metadata/metadata.hpp"

namespace gridstream::zarr {
namespace {

constexpr const char* kCacheFormat = "gridstream cache";
/// A cache that has neither parts nor forecast runs is of version 1.
constexpr int kCacheVersion = 2;

void add_keys(Digest& digest, const Json& node) {
  if (!node.is_structured()) return;
  for (const auto& entry : node.items()) add_keys(digest.add(entry.key()), entry.value());
}

/// xarray copies the marks into whatever it saves from a cache. But any other writer spells the arrays' documents
/// differently, so a digest of their keys tells a cache from such a copy.
std::string seal_of(const Json& root) {
  Digest digest;
  add_keys(digest, root.value("consolidated_metadata", Json()));
  return digest.hex();
}

std::string to_hex(Index digest) { return fmt::format("{:016x}", static_cast<std::uint64_t>(digest)); }

void read_times_and_parts(const Json& saved, CacheMarks& marks) {
  const Json& reading = saved.at("reading");
  marks.run_starts = saved.value("run_starts", "");
  if (!marks.run_starts.empty()) marks.reading.runs = RunChoice::latest;
  if (reading.contains("calendar"))
    marks.reading.calendar = parse_stated_calendar(reading["calendar"].get<std::string>());
  using Texts = std::map<std::string, std::string>;
  for (const auto& [variable, span] : reading.value("spans", Texts{})) marks.reading.spans[variable] = parse_span(span);
  const Json times = saved.value("times", Json::object());
  for (const auto& entry : times.items()) {
    const Json& one = entry.value();
    marks.times[entry.key()] = {statistic_of_name(one.at("statistic").get<std::string>()), one.at("rule"),
                                one.at("coordinate"), one.at("bounds")};
  }
  const Json fields = saved.value("parts", Json::object());
  for (const auto& entry : fields.items()) {
    CacheMarks::Parts& parts = marks.parts[entry.key()];
    entry.value().at("variables").get_to(parts.variables);
    for (const Json& part : entry.value().at("folders"))
      parts.parts.push_back({part.at("folder"), part.at("labels").get<Texts>()});
  }
}

void write_times_and_parts(const CacheMarks& marks, Json& saved) {
  if (!marks.run_starts.empty()) saved["run_starts"] = marks.run_starts;
  if (marks.reading.calendar) saved["reading"]["calendar"] = name(*marks.reading.calendar);
  for (const auto& [variable, span] : marks.reading.spans) saved["reading"]["spans"][variable] = format_span(span);
  for (const auto& [variable, times] : marks.times) {
    saved["times"][variable] = {{"statistic", name(times.statistic)},
                                {"rule", times.rule},
                                {"coordinate", times.coordinate},
                                {"bounds", times.bounds}};
  }
  for (const auto& [field, parts] : marks.parts) {
    saved["parts"][field]["variables"] = parts.variables;
    for (const CacheMarks::Part& part : parts.parts)
      saved["parts"][field]["folders"].push_back({{"folder", part.folder}, {"labels", part.labels}});
  }
}

CacheMarks to_marks(const Json& saved) {
  CacheMarks marks{
      .time_dimension = saved.at("time_dimension"), .variables = saved.at("variables"), .folders = saved.at("folders")};
  marks.id = parse_hex(saved.at("id").get<std::string>());
  marks.edition = parse_hex(saved.value("edition", saved.at("id")).get<std::string>());
  for (const Json& source : saved.at("sources")) {
    marks.sources.push_back({source.at(0), {source.at(1), source.at(2)}});
    if (source.size() < 4) continue;
    for (const auto& portion : source[3].items())
      marks.sources.back().stamps[portion.key()] = SourceStamp::parse(portion.value().get<std::string>());
  }
  const Json& reading = saved.at("reading");
  marks.reading.dims = {reading.at("time"), reading.at("y"), reading.at("x")};
  marks.reading.duplicates = parse_duplicates(reading.at("duplicates").get<std::string>());
  for (const auto& entry : reading.at("select").items())
    marks.reading.select[entry.key()] = entry.value().get<std::vector<double>>();
  const Json labels = reading.value("select_labels", Json::object());
  for (const auto& entry : labels.items())
    marks.reading.select[entry.key()] = entry.value().get<std::vector<std::string>>();
  marks.reading.time_from_name = reading.at("time_from_name");
  for (const Json& entry : reading.value("packing", Json::array())) {
    StatedPacking& packing = marks.reading.packing.emplace_back(parse_packing(entry.at("states").get<std::string>()));
    entry.at("vars").get_to(packing.vars);
  }
  read_times_and_parts(saved, marks);
  return marks;
}

}  // namespace

void CacheMarks::mark(Json& root) const {
  Json origins = Json::array();
  for (const Origin& source : sources) {
    Json stamps = Json::object();
    for (const auto& [portion, stamp] : source.stamps) stamps[portion] = stamp.text();
    origins.push_back({source.path, source.stamp.size_bytes, source.stamp.modified_ns, stamps});
  }
  constexpr std::array kDuplicates{"refuse", "first", "last"};
  root["attributes"]["gridstream"] = {{"format", kCacheFormat},
                                      {"version", parts.empty() && run_starts.empty() ? 1 : kCacheVersion},
                                      {"id", to_hex(id)},
                                      {"edition", to_hex(edition)},
                                      {"time_dimension", time_dimension},
                                      {"seal", seal_of(root)},
                                      {"variables", variables},
                                      {"folders", folders},
                                      {"reading",
                                       {{"time", reading.dims.time},
                                        {"y", reading.dims.y},
                                        {"x", reading.dims.x},
                                        {"select", Json::object()},
                                        {"duplicates", kDuplicates[static_cast<int>(reading.duplicates)]},
                                        {"time_from_name", reading.time_from_name}}},
                                      {"sources", origins}};
  write_times_and_parts(*this, root["attributes"]["gridstream"]);
  Json& saved = root["attributes"]["gridstream"]["reading"];
  for (const auto& [dimension, selected] : reading.select) {
    if (selected.labels().empty()) {
      saved["select"][dimension] = selected.numbers();
    } else {
      saved["select_labels"][dimension] = selected.labels();
    }
  }
  for (StatedPacking entry : reading.packing) {
    const std::vector<std::string> vars = std::exchange(entry.vars, {});  // Names may hold commas.
    saved["packing"].push_back({{"states", format_packing(entry)}, {"vars", vars}});
  }
}

std::optional<CacheMarks> read_marks(const Location& store) {
  if (!store.child("zarr.json").exists()) return std::nullopt;  // Some services refuse to open what is absent.
  const Json root = read_document(store.child("zarr.json")).value_or(Json::object());
  const Json::json_pointer place{"/attributes/gridstream"};
  if (!root.contains(place / "format") || root[place / "format"] != kCacheFormat) return std::nullopt;
  try {
    if (const int version = root[place].at("version"); version > kCacheVersion) {
      fail(ErrorCode::unsupported, "{}: has cache format version {}, from a newer gridstream; upgrade to read it",
           store.shown, version);
    }
    if (root[place].at("seal") != seal_of(root)) return std::nullopt;
    return to_marks(root[place]);
  } catch (const Json::exception& error) {
    fail(ErrorCode::bad_data, "{}: is damaged ({}); copy the cache again, or remove it and convert the files again",
         store.child("zarr.json").shown, error.what());
  }
}

std::optional<FileStamp> stamp_of_source(const std::string& path) {
  try {
    const Location source = Location::of(path);
    return source.child(root_key(source)).object_stamp();
  } catch (const Error&) {
    return std::nullopt;
  }
}

CacheMarks::Parts parts_of_field(const std::string& path, const std::string& field) {
  const Location store = Location::of(path);
  const auto marks = root_key(store).empty() ? std::nullopt : read_marks(store);
  if (!marks || (marks->folders.empty() && marks->parts.empty())) return {.parts = {CacheMarks::Part{}}};
  if (const auto found = marks->folders.find(field); found != marks->folders.end())
    return {.parts = {CacheMarks::Part{found->second}}};
  for (const std::string& name : {field, std::string{}}) {
    if (const auto found = marks->parts.find(name); found != marks->parts.end()) return found->second;
  }
  std::set<std::string> choices;
  for (const auto& entry : marks->folders) choices.insert(store.child(entry.second).shown);
  for (const auto& entry : marks->parts) {
    for (const CacheMarks::Part& part : entry.second.parts) choices.insert(store.child(part.folder).shown);
  }
  fail(ErrorCode::not_found, "{}: holds the fields of a job, and none is called '{}'; name one of {}", path, field,
       abridge(std::vector(choices.begin(), choices.end())));
}

}  // namespace gridstream::zarr
