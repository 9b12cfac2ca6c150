#include <algorithm>

#include "config/toml_entry.hpp"
#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

using Entry = const TomlEntry&;

constexpr Index kMaxJobBytes = 16 * kMiB;

template <class Enum>
Enum choice(Entry entry, const std::vector<std::string>& names) {
  return entry.parse([&](std::string_view text) { return parse_choice<Enum>(text, names); });
}

Split::Weight read_weight(Entry entry) { return choice<Split::Weight>(entry, {"uniform", "area"}); }

std::array<double, 2> read_bounds(Entry entry) {
  const auto items = entry.items(2, "[0, 45]");
  return {items[0].number(), items[1].number()};
}

Normalise read_normalise(Entry entry) {
  if (!entry.is_table()) return {.method = choice<Normalise::Method>(entry, {"mean_std", "min_max"})};
  Normalise given{.method = Normalise::Method::given};
  std::vector<double> low;
  std::vector<double> high;
  entry.read({
      {"mean", [&](Entry e) { given.centre = e.numbers(); }},
      {"std", [&](Entry e) { given.spread = e.numbers(); }},
      {"min", [&](Entry e) { low = e.numbers(); }},
      {"max", [&](Entry e) { high = e.numbers(); }},
  });
  if (low.empty() && high.empty()) return given;
  if (!given.centre.empty() || !given.spread.empty() || low.size() != high.size()) {
    entry.reject("give mean and std, or min and max of equal length");
  }
  given.centre = low;
  for (std::size_t i = 0; i < low.size(); ++i) given.spread.push_back(high[i] - low[i]);
  return given;
}

Anomaly read_anomaly(Entry entry) {
  const std::string word = lower(entry.text());
  if (is_one_of(word, {"dayofyear", "day-of-year", "daily"})) return {Anomaly::Period::day_of_year};
  if (word == "monthly") return {Anomaly::Period::month};
  return {choice<Anomaly::Period>(entry, {"day_of_year", "month"})};
}

std::vector<Transform> read_transforms(Entry entry) {
  std::vector<Transform> steps;
  for (Entry item : entry.items()) {
    if (item.is_text()) {  // The steps that need no value may stand as bare words.
      const bool logarithm = lower(item.text()) != "normalize" && choice<int>(item, {"normalise", "log1p"}) == 1;
      steps.push_back(logarithm ? Transform{Log1p{}} : Transform{Normalise{}});
      continue;
    }
    item.read({
        {"clip",
         [&](Entry e) {
           steps.emplace_back(Clip{read_bounds(e)[0], read_bounds(e)[1]});
         }},
        {"fill", [&](Entry e) { steps.emplace_back(Fill{e.number()}); }},
        {"scale", [&](Entry e) { steps.emplace_back(Scale{e.number()}); }},
        {"log1p",
         [&](Entry e) {
           if (e.boolean()) steps.emplace_back(Log1p{});
         }},
        {"normalise", [&](Entry e) { steps.emplace_back(read_normalise(e)); }},
        {"anomaly", [&](Entry e) { steps.emplace_back(read_anomaly(e)); }},
    });
  }
  return steps;
}

Subsample read_subsample(Entry entry) {
  if (!entry.is_table()) return entry.parse(parse_subsample);
  Subsample subsample;
  entry.read({
      {"stride",
       [&](Entry e) {
         subsample = {Subsample::Method::stride, e.integer()};
       }},
      {"mean",
       [&](Entry e) {
         subsample = {Subsample::Method::mean, e.integer()};
       }},
      {"points",
       [&](Entry e) {
         subsample = {Subsample::Method::points, e.integer()};
       }},
  });
  if (entry.members().size() != 1) entry.reject("takes exactly one of stride, mean and points");
  return subsample;
}

/// An empty list would silently mean the default.
std::vector<TomlEntry> some_items(Entry entry) {
  auto items = entry.items();
  if (items.empty()) entry.reject("is empty; list at least one value, or remove the key");
  return items;
}

std::vector<VariableName> read_variables(Entry entry) {
  std::vector<VariableName> names;
  for (Entry item : some_items(entry)) {
    if (item.is_table()) {
      for (Entry member : item.members()) names.push_back({.stored = member.text(), .as = member.name()});
    } else {
      names.push_back({.stored = item.text()});
    }
  }
  return names;
}

DimensionNames read_dimension_names(Entry entry) {
  DimensionNames names;
  entry.read({
      {"time", [&](Entry e) { names.time = e.text(); }},
      {"y", [&](Entry e) { names.y = e.text(); }},
      {"x", [&](Entry e) { names.x = e.text(); }},
  });
  return names;
}

Field read_field(Entry entry) {
  if (!entry.is_table()) entry.reject("a field needs a name; put its keys under a heading such as [field.inputs]");
  Field field{.name = entry.name()};
  entry.read({
      {"files",
       [&](Entry e) {
         for (Entry item : e.items()) field.files.push_back(item.text());
       }},
      {"vars", [&](Entry e) { field.vars = read_variables(e); }},
      {"select",
       [&](Entry e) {
         for (Entry member : e.members()) field.select[member.name()] = member.numbers();
       }},
      {"times",
       [&](Entry e) {
         for (Entry item : some_items(e)) field.times.push_back(item.parse(parse_time_offset));
       }},
      {"tolerance", [&](Entry e) { field.tolerance = e.parse(parse_duration); }},
      {"transform", [&](Entry e) { field.transform = read_transforms(e); }},
      {"subsample", [&](Entry e) { field.subsample = read_subsample(e); }},
      {"dtype", [&](Entry e) { field.dtype = e.parse(parse_dtype); }},
      {"mask", [&](Entry e) { field.mask = e.boolean(); }},
      {"duplicates", [&](Entry e) { field.duplicates = e.parse(parse_duplicates); }},
      {"time_from_name", [&](Entry e) { field.time_from_name = e.text(); }},
      {"dims", [&](Entry e) { field.dims = read_dimension_names(e); }},
  });
  return field;
}

Shuffle read_shuffle(Entry entry) {
  if (!entry.is_table()) return entry.parse(parse_shuffle);
  Shuffle shuffle;
  entry.read({
      {"block",
       [&](Entry e) {
         const auto sizes = e.items(3, "[8, 721, 1440] (steps, rows, columns)");
         shuffle.method = Shuffle::Method::block;
         shuffle.block = {sizes[0].integer(), sizes[1].integer(), sizes[2].integer()};
       }},
      {"mix", [&](Entry e) { shuffle.mix = e.integer(); }},
  });
  if (shuffle.method != Shuffle::Method::block) entry.reject("needs block = [steps, rows, columns]");
  return shuffle;
}

Region read_region(Entry entry) {
  Region region;
  entry.read({
      {"lat", [&](Entry e) { region.lat = read_bounds(e); }},
      {"lon", [&](Entry e) { region.lon = read_bounds(e); }},
      {"y", [&](Entry e) { region.y = read_bounds(e); }},
      {"x", [&](Entry e) { region.x = read_bounds(e); }},
  });
  return region;
}

Importance read_importance(Entry entry) {
  if (entry.is_text()) return {.field = entry.text()};
  Importance importance;
  entry.read({
      {"field", [&](Entry e) { importance.field = e.text(); }},
      {"floor", [&](Entry e) { importance.floor = e.number(); }},
  });
  return importance;
}

DateFilter read_date_filter(Entry entry) {
  DateFilter filter;
  const auto into = [](std::vector<Index>& list) {
    return [&list](Entry e) {
      if (e.items().empty()) e.reject("is empty; list some, or remove it");
      for (const TomlEntry& item : e.items()) list.push_back(item.integer());
    };
  };
  entry.read({{"years", into(filter.years)},
              {"months", into(filter.months)},
              {"days", into(filter.days)},
              {"hours", into(filter.hours)}});
  return filter;
}

Split read_split(Entry entry) {
  if (!entry.is_table()) entry.reject("a split needs a name; put its keys under a heading such as [split.train]");
  Split split{.name = entry.name()};
  entry.read({
      {"time",
       [&](Entry e) {
         const auto bounds = e.items(2, R"(["2010-01-01", "2020-01-01"])");
         split.time = {bounds[0].text(), bounds[1].text()};
       }},
      {"only", [&](Entry e) { split.only = read_date_filter(e); }},
      {"except", [&](Entry e) { split.except = read_date_filter(e); }},
      {"region", [&](Entry e) { split.region = read_region(e); }},
      {"shuffle", [&](Entry e) { split.shuffle = read_shuffle(e); }},
      {"order",
       [&](Entry e) {
         split.order = choice<Split::Order>(e, {"random", "tiles"});
       }},
      {"halo", [&](Entry e) { split.halo = e.integer(); }},
      {"per_step", [&](Entry e) { split.per_step = e.integer(); }},
      {"min_valid", [&](Entry e) { split.min_valid = e.number(); }},
      {"weight", [&](Entry e) { split.weight = read_weight(e); }},
      {"importance", [&](Entry e) { split.importance = read_importance(e); }},
  });
  return split;
}

std::array<Index, 2> read_patch_size(Entry entry) {
  if (entry.items().size() == 1) return entry.items()[0].parse(parse_patch_size);
  const auto sizes = entry.items(2, R"([128, 128] or "full")");
  return {sizes[0].parse(parse_patch_size)[0], sizes[1].parse(parse_patch_size)[1]};
}

Patch read_patch(Entry entry) {
  if (!entry.is_table()) return {.size = read_patch_size(entry)};
  Patch patch;
  entry.read({
      {"size", [&](Entry e) { patch.size = read_patch_size(e); }},
      {"wrap", [&](Entry e) { patch.wrap = e.boolean(); }},
      {"lat",
       [&](Entry e) {
         patch.lat = choice<Patch::Latitude>(e, {"stored", "ascending", "descending"});
       }},
      {"lon",
       [&](Entry e) {
         patch.lon = choice<Patch::Longitude>(e, {"stored", "0..360", "-180..180"});
       }},
      {"shared", [&](Entry e) { patch.shared = e.boolean(); }},
  });
  return patch;
}

Memory read_memory(Entry entry) {
  if (!entry.is_table()) return {.host_bytes = entry.parse(parse_size)};
  Memory memory;
  entry.read({
      {"host", [&](Entry e) { memory.host_bytes = e.parse(parse_size); }},
      {"device", [&](Entry e) { memory.device_bytes = e.parse(parse_size); }},
      {"slots", [&](Entry e) { memory.slots = e.integer(); }},
  });
  return memory;
}

StatisticsOptions read_statistics(Entry entry) {
  StatisticsOptions options;
  entry.read({
      {"folder", [&](Entry e) { options.folder = e.text(); }},
      {"split", [&](Entry e) { options.split = e.text(); }},
      {"weight", [&](Entry e) { options.weight = read_weight(e); }},
  });
  return options;
}

toml::table parse_toml(std::string_view text, const std::string& file) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail(ErrorCode::invalid_job, "{}: is saved as UTF-16; save it as UTF-8", file);
  }
  std::string lines{text};
  if (lines.find('\n') == std::string::npos) std::replace(lines.begin(), lines.end(), '\r', '\n');
  text = lines;
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const Index line = error.source().begin.line;
    for (Index skipped = 1; skipped < line && text.find('\n') != std::string_view::npos; ++skipped) {
      text.remove_prefix(text.find('\n') + 1);
    }
    if (text.substr(0, text.find('\n')).find("\xc2\xa0") != std::string_view::npos) {
      fail(ErrorCode::invalid_job, "{}:{}: holds a no-break space, as pasted text often does; retype its spaces", file,
           line);
    }
    fail(ErrorCode::invalid_job,
         "{}:{}: is not valid TOML at `{}`: {}; the file must be UTF-8, and text such as \"2GiB\" needs plain quotes",
         file, line, trim(text.substr(0, std::min<std::size_t>(text.find('\n'), 80))), error.description());
  }
}

}  // namespace

Job parse_job(std::string_view toml, const std::filesystem::path& file) {
  const toml::table root = parse_toml(toml, file.string());
  Job job{.origin = {.file = file}};
  TomlEntry{root, "", "", job.origin}.read({
      {"seed", [&](Entry e) { job.seed = e.integer(); }},
      {"batch", [&](Entry e) { job.batch = e.integer(); }},
      {"device", [&](Entry e) { job.device = e.text(); }},
      {"threads", [&](Entry e) { job.threads = e.integer(); }},
      {"memory", [&](Entry e) { job.memory = read_memory(e); }},
      {"patch", [&](Entry e) { job.patch = read_patch(e); }},
      {"field",
       [&](Entry e) {
         for (Entry member : e.members()) job.fields.push_back(read_field(member));
       }},
      {"split",
       [&](Entry e) {
         for (Entry member : e.members()) job.splits.push_back(read_split(member));
       }},
      {"statistics", [&](Entry e) { job.statistics = read_statistics(e); }},
  });
  return validated(std::move(job));
}

Job load_job(const std::filesystem::path& file) {
  const std::string path = expand_home(file);
  const Index size = stamp_of(path).size_bytes;
  if (size > kMaxJobBytes)
    fail(ErrorCode::invalid_job, "{}: is {}, too large for a job file; name a TOML file", path, format_bytes(size));
  return parse_job(File{path}.read_some(0, size), path);
}

}  // namespace gridstream
