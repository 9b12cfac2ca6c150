#include "config/toml/job_file.hpp"

#include <algorithm>

#include "config/augment.hpp"
#include "config/toml/field_table.hpp"
#include "config/toml/job_text.hpp"
#include "config/toml/toml_entry.hpp"
#include "config/toml/toml_limits.hpp"
#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/files/file.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

constexpr Index kMaxJobBytes = 16 * kMiB;

Split::Weight read_weight(Entry entry) { return entry.choice<Split::Weight>({"uniform", "area"}); }

Shuffle read_shuffle(Entry entry) {
  if (!entry.is_table()) return entry.parse(parse_shuffle);
  Shuffle shuffle;
  Index methods = 0;
  bool has_mix = false;
  const auto choose = [&](Shuffle::Method method) {
    shuffle.method = method;
    ++methods;
  };
  const auto read_block = [&](Shuffle::Method method, Entry e) {
    choose(method);
    const auto sizes = e.items(3, "[8, 721, 1440] (steps, rows, columns)");
    shuffle.block = {sizes[0].integer(), sizes[1].integer(), sizes[2].integer()};
  };
  entry.read({
      {"spread",
       [&](Entry e) {
         choose(Shuffle::Method::spread);
         shuffle.spread = e.number();
       }},
      {"block", [&](Entry e) { read_block(Shuffle::Method::block, e); }},
      {"deal", [&](Entry e) { read_block(Shuffle::Method::deal, e); }},
      {"stagger", [&](Entry e) { read_block(Shuffle::Method::stagger, e); }},
      {"local",
       [&](Entry e) {
         choose(Shuffle::Method::local);
         shuffle.block[0] = e.integer();
       }},
      {"mix",
       [&](Entry e) {
         has_mix = true;
         shuffle.mix = e.integer();
       }},
  });
  if (methods != 1) entry.reject("needs one of spread = 32, deal = [steps, rows, columns], block, stagger and local");
  if (has_mix && (shuffle.method == Shuffle::Method::spread || shuffle.method == Shuffle::Method::local))
    entry.reject("has mix, which goes only with deal, block or stagger; remove it");
  return shuffle;
}

Region read_region(Entry entry) {
  Region region;
  entry.read({
      {"lat", [&](Entry e) { region.lat = e.bounds(); }},
      {"lon", [&](Entry e) { region.lon = e.bounds(); }},
      {"y", [&](Entry e) { region.y = e.bounds(); }},
      {"x", [&](Entry e) { region.x = e.bounds(); }},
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

std::vector<TimeRange> read_time_ranges(Entry entry) {
  std::vector<TomlEntry> pairs = entry.items();
  if (pairs.empty() || !pairs[0].is_list()) pairs = {entry};
  std::vector<TimeRange> ranges;
  for (Entry pair : pairs) {
    const auto ends = pair.items(2, R"(["2010-01-01", "2020-01-01"], or a list of such pairs)");
    ranges.push_back({ends[0].text(), ends[1].text()});
  }
  return ranges;
}

std::vector<std::string> read_labels(Entry entry) {
  std::vector<std::string> labels;
  for (Entry item : entry.items()) labels.push_back(item.is_text() ? item.text() : fmt::format("{}", item.number()));
  return labels;
}

std::vector<std::array<std::string, 2>> read_vectors(Entry entry) {
  std::vector<TomlEntry> pairs = entry.items();
  if (!pairs.empty() && !pairs[0].is_list()) pairs = {entry};
  std::vector<std::array<std::string, 2>> vectors;
  for (Entry pair : pairs) {
    const auto parts = pair.items(2, R"([["u10", "v10"]]: east or x first, then north or y)");
    vectors.push_back({parts[0].text(), parts[1].text()});
  }
  return vectors;
}

Augment read_augment(Entry entry) {
  if (!entry.is_table()) entry.reject("must say what to do; write it like { flip = true, rotate = true }");
  Augment augment;
  const auto read_flip = [](Entry e) {
    if (e.is_text()) return e.parse(parse_flip);
    return e.boolean() ? Augment::Flip::both : Augment::Flip::none;
  };
  entry.read({
      {"flip", [&](Entry e) { augment.flip = read_flip(e); }},
      {"rotate", [&](Entry e) { augment.rotate = e.boolean(); }},
      {"vectors", [&](Entry e) { augment.vectors = read_vectors(e); }},
  });
  return augment;
}

TomlEntry::Readers split_readers(Split& split) {
  return {
      {"time", [&](Entry e) { split.time = read_time_ranges(e); }},
      {"every", [&](Entry e) { split.every = e.parse(parse_time_offset); }},
      {"only", [&](Entry e) { split.only = read_date_filter(e); }},
      {"except", [&](Entry e) { split.except = read_date_filter(e); }},
      {"region", [&](Entry e) { split.region = read_region(e); }},
      {"shuffle", [&](Entry e) { split.shuffle = read_shuffle(e); }},
      {"order",
       [&](Entry e) {
         split.order = e.choice<Split::Order>({"random", "tiles"});
       }},
      {"halo", [&](Entry e) { split.halo = e.integer(); }},
      {"per_step", [&](Entry e) { split.per_step = e.integer(); }},
      {"min_valid", [&](Entry e) { split.min_valid = e.number(); }},
      {"weight", [&](Entry e) { split.weight = read_weight(e); }},
      {"may_overlap", [&](Entry e) { split.may_overlap = e.boolean(); }},
      {"augment", [&](Entry e) { split.augment = read_augment(e); }},
      {"importance", [&](Entry e) { split.importance = read_importance(e); }},
      {"select",
       [&](Entry e) {
         for (Entry member : e.members()) split.select[member.name()] = read_labels(member);
       }},
  };
}

Split read_split(Entry entry) {
  if (!entry.is_table()) entry.reject("a split needs a name; put its keys under a heading such as [split.train]");
  Split split{.name = entry.name()};
  entry.read(split_readers(split));
  return split;
}

std::array<Index, 2> read_patch_size(Entry entry) {
  if (entry.items().size() == 1) return entry.items()[0].parse(parse_patch_size);
  const auto sizes = entry.items(2, R"([128, 128] or "full")");
  return {sizes[0].parse(parse_patch_size)[0], sizes[1].parse(parse_patch_size)[1]};
}

std::array<Index, 2> read_alignment(Entry entry) {
  if (entry.items().size() == 1) return entry.items()[0].parse(parse_alignment);
  const auto cells = entry.items(2, "4, or [4, 8] (rows, columns)");
  return {cells[0].integer(), cells[1].integer()};
}

Patch read_patch(Entry entry) {
  if (!entry.is_table()) return {.size = read_patch_size(entry)};
  Patch patch;
  entry.read({
      {"size", [&](Entry e) { patch.size = read_patch_size(e); }},
      {"wrap", [&](Entry e) { patch.wrap = e.boolean(); }},
      {"lat",
       [&](Entry e) {
         patch.lat = e.choice<Patch::Latitude>({"stored", "ascending", "descending"});
       }},
      {"lon",
       [&](Entry e) {
         patch.lon = e.choice<Patch::Longitude>({"stored", "0..360", "-180..180"});
       }},
      {"shared", [&](Entry e) { patch.shared = e.boolean(); }},
      {"align", [&](Entry e) { patch.align = read_alignment(e); }},
  });
  return patch;
}

StatedGrid read_stated_grid(Entry entry) {
  if (entry.is_text()) return entry.parse(parse_stated_grid);
  if (!entry.is_table()) return {.resolution = entry.number()};
  StatedGrid grid;
  entry.read({
      {"resolution", [&](Entry e) { grid.resolution = e.number(); }},
      {"like", [&](Entry e) { grid.like = e.text(); }},
      {"method", [&](Entry e) { grid.method = e.parse(parse_grid_use); }},
  });
  return grid;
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

Disk read_disk(Entry entry) {
  if (!entry.is_table()) return {.size_bytes = entry.parse(parse_size)};
  Disk disk;
  entry.read({
      {"size", [&](Entry e) { disk.size_bytes = e.parse(parse_size); }},
      {"folder", [&](Entry e) { disk.folder = e.text(); }},
      {"nodes", [&](Entry e) { disk.nodes = e.integer(); }},
  });
  return disk;
}

StatisticsOptions read_statistics(Entry entry) {
  StatisticsOptions options;
  entry.read({
      {"folder", [&](Entry e) { options.folder = e.text(); }},
      {"split", [&](Entry e) { options.split = e.text(); }},
      {"weight", [&](Entry e) { options.weight = read_weight(e); }},
      {"steps", [&](Entry e) { options.steps = e.integer(); }},
      {"file", [&](Entry e) { options.file = e.text(); }},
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
  check_toml_depth(text, file);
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

/// `read_mix` is given the key `mix`.
TomlEntry::Readers job_readers(Job& job, const TomlEntry::Reader& read_mix) {
  return {
      {"seed", [&](Entry e) { job.seed = e.integer(); }},
      {"batch", [&](Entry e) { job.batch = e.integer(); }},
      {"device", [&](Entry e) { job.device = e.text(); }},
      {"threads", [&](Entry e) { job.threads = e.integer(); }},
      {"memory", [&](Entry e) { job.memory = read_memory(e); }},
      {"disk", [&](Entry e) { job.disk = read_disk(e); }},
      {"patch", [&](Entry e) { job.patch = read_patch(e); }},
      {"grid", [&](Entry e) { job.grid = read_stated_grid(e); }},
      {"slice", [&](Entry e) { job.slice = e.parse(parse_slice); }},
      {"field", [&](Entry e) { job.fields = read_fields(e); }},
      {"split",
       [&](Entry e) {
         for (Entry member : e.members()) job.splits.push_back(read_split(member));
       }},
      {"statistics", [&](Entry e) { job.statistics = read_statistics(e); }},
      {"mix", read_mix},
      {"frozen", [&](Entry e) { job.frozen = e.text(); }},
      {"frozen_part", [&](Entry e) { job.frozen_part = e.text(); }},
  };
}

void refuse_mix_in_part(Entry entry) {
  entry.reject("a part of a mixture cannot be a mixture; list its parts in the outer mixture");
}

/// From its file, or from a table in the file of the mixture.
Job read_job_of_part(Entry entry, const JobOrigin& mixture) {
  if (entry.is_table()) {
    Job job{.origin = {.file = mixture.file}};
    entry.as_root_of(job.origin).read(job_readers(job, refuse_mix_in_part));
    return job;
  }
  Job job{.origin = {.file = mixture.file.parent_path() / expand_home(entry.text())}};
  const std::string path = job.origin.file.string();
  const std::string text = entry.parse([&](std::string_view /*written*/) { return read_job_file(path); });
  const toml::table root = parse_toml(text, path);
  TomlEntry{root, "", "", job.origin}.read(job_readers(job, refuse_mix_in_part));
  return job;
}

MixedJob read_part(Entry entry, const JobOrigin& mixture) {
  if (!entry.is_table()) entry.reject("a part needs a name; put its keys under a heading such as [mix.era5]");
  std::optional<Job> job;
  double weight = 1;
  entry.read({
      {"job", [&](Entry e) { job = read_job_of_part(e, mixture); }},
      {"weight", [&](Entry e) { weight = e.number(); }},
  });
  if (!job) entry.reject("has no job; add one such as job = \"era5.toml\"");
  return {entry.name(), std::move(*job), weight};
}

}  // namespace

bool is_job_file(const std::string& path) {
  if (lower(path).ends_with(".toml")) return true;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  const std::string head = File{path}.read_some(0, 16 * kKiB);
  const auto holds = [&](std::string_view text) { return head.find(text) != std::string::npos; };
  return head.find('\0') == std::string::npos && (holds("[field.") || holds("[mix."));
}

std::string read_job_file(const std::string& path) {
  const Index size = stamp_of(path).size_bytes;
  if (size > kMaxJobBytes)
    fail(ErrorCode::invalid_job, "{}: is {}, too large for a job file; name a TOML file", path, format_bytes(size));
  return File{path}.read_some(0, size);
}

std::vector<std::string> job_keys() {
  Job unused;
  return keys_of_readers(job_readers(unused, {}));
}

std::vector<std::string> split_keys() {
  Split unused;
  return keys_of_readers(split_readers(unused));
}

std::vector<TimeOffset> parse_times(const std::string& key, const std::string& value) {
  const toml::table root = parse_toml("times = " + value, key);
  JobOrigin nowhere;
  return read_times(TomlEntry{*root.get("times"), key, key, nowhere});
}

Job parse_unchecked_job(std::string_view toml, const std::filesystem::path& file) {
  const toml::table root = parse_toml(toml, file.string());
  Job job{.origin = {.file = file}};
  const auto read_mix = [&](Entry parts) {
    for (Entry part : parts.members()) job.mix.push_back(read_part(part, job.origin));
  };
  TomlEntry{root, "", "", job.origin}.read(job_readers(job, read_mix));
  return job;
}

Job parse_job(std::string_view toml, const std::filesystem::path& file) {
  return validated(parse_unchecked_job(toml, file));
}

Job load_job(const std::filesystem::path& file) {
  const std::string path = expand_home(file);
  return parse_job(read_job_file(path), path);
}

}  // namespace gridstream
