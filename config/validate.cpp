#include "config/validate.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "config/augment.hpp"
#include "config/derived.hpp"
#include "config/mixture.hpp"
#include "config/packing.hpp"
#include "config/spans.hpp"
#include "config/transforms.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/values/dates.hpp"

namespace gridstream {
namespace {

constexpr Index kMaxCount = Index{1} << 30;

template <class Item>
std::vector<std::string> names_of(const std::vector<Item>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Item& item : items) names.push_back(item.name);
  return names;
}

Index position_of(std::string_view name, const std::vector<std::string>& names, std::string_view kind) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) fail(ErrorCode::not_found, "the job has no {} '{}'; {}", kind, name, suggest(name, names));
  return found - names.begin();
}

class Validator {
 public:
  explicit Validator(const Job& job) : job_(job) {}

  void check() const {
    within("batch", job_.batch, 1, 1 << 24);
    within("threads", job_.threads, 1, 1024);
    within("memory.slots", job_.memory.slots, 2, 1024);
    require(job_.memory.host_bytes > 0 && job_.memory.host_bytes < kHuge, "memory.host", "must be a size such as 2GiB");
    require(job_.memory.device_bytes.value_or(1) > 0, "memory.device", "must be a size such as 2GiB");
    require(job_.disk.size_bytes >= 0 && job_.disk.size_bytes < kHuge, "disk.size", "must be a size such as 200GiB");
    require(job_.disk.size_bytes == 0 || job_.disk.size_bytes >= kMiB, "disk.size",
            fmt::format("is {} bytes, and a pool needs at least 1MiB; give the size with its unit, such as 200GiB",
                        job_.disk.size_bytes));
    within("disk.nodes", job_.disk.nodes, 1, kMaxCount);
    located("device", [&] { parse_device(job_.device); });
    for (const Index size : job_.patch.size.value_or(std::array<Index, 2>{1, 1})) {
      if (size != Patch::kFull) within("patch.size", size, 1, kMaxCount);
    }
    for (const Index cells : job_.patch.align) within("patch.align", cells, 1, 1 << 16);
    const SampleSlice& slice = job_.slice;
    within("slice", slice.count, 1, kMaxCount);
    require(slice.number >= 0 && slice.number < slice.count, "slice",
            fmt::format("there is no slice {} of {}; count them from 0", slice.number, slice.count));
    require(!slice.across || (*slice.across >= 1 && slice.count % *slice.across == 0), "slice",
            "the number of those that lie side by side must divide their count");
    require(job_.frozen.empty() || job_.mix.empty(), "frozen", "a mixture has none of its own; set it in a part's job");
    if (!job_.mix.empty()) return check_mixture();
    require(job_.frozen_part.empty() || !job_.frozen.empty() || !job_.statistics.file.empty(), "frozen_part",
            "applies only beside frozen or statistics.file; remove it");
    if (!job_.frozen.empty()) return check_new_files();
    require(!job_.fields.empty(), "field", "the job has no field; add one such as [field.data] with files = \"*.nc\"");
    check_names("field", names_of(job_.fields));
    check_names("split", names_of(job_.splits));
    for (const Field& field : job_.fields) check(field);
    require(std::any_of(job_.fields.begin(), job_.fields.end(), [](const Field& f) { return !f.files.empty(); }),
            "field", "computed channels take their grid and times from data, and no field has files; add one that has");
    const auto gives_grid = [](const Field& f) { return !f.files.empty() && f.grid == GridUse::same; };
    if (job_.grid) check(*job_.grid);
    require(job_.grid || std::any_of(job_.fields.begin(), job_.fields.end(), gives_grid),
            key_of(job_.fields[0], "grid"),
            "every field has this key, so none gives the job its grid; remove it from the one that patches are cut "
            "from, or give the job one, like grid = { resolution = 0.25 }");
    for (const Split& split : job_.splits) check(split);
    within("statistics.steps", job_.statistics.steps, 1, kMaxCount);
    if (!job_.statistics.split.empty()) located("statistics.split", [&] { find_split(job_, job_.statistics.split); });
  }

 private:
  void require(bool holds, const std::string& key, std::string_view message) const {
    if (!holds) fail_at(job_.origin, key, message);
  }

  void within(const std::string& key, std::optional<Index> value, Index low, Index high) const {
    if (value && (*value < low || *value > high)) {
      fail_at(job_.origin, key, fmt::format("is {}; it must be from {} to {}", *value, low, high));
    }
  }

  template <class Check>
  void located(const std::string& key, Check check) const {
    try {
      check();
    } catch (const Error& error) {
      fail_at(job_.origin, key, error.what());
    }
  }

  /// Names become file names and dictionary keys.
  void check_names(const std::string& kind, const std::vector<std::string>& names) const {
    std::set<std::string> seen;
    for (const std::string& name : names) {
      const std::string key = fmt::format("{}.{}", kind, name);
      require(is_plain_name(name) && name.size() <= 64, key, "name it with up to 64 letters, digits, '_' and '-'");
      require(kind != "field" || name != "keys", key, "'keys' is kept for the samples' keys; choose another name");
      require(seen.insert(name).second, key, "is defined twice; give each its own name");
    }
  }

  /// The rest is checked once the frozen job has been read.
  void check_new_files() const {
    require(!job_.fields.empty(), "frozen",
            "no field is given new files; give some to one that `gridstream inspect` lists for the frozen job");
    check_names("field", names_of(job_.fields));
    for (const Field& field : job_.fields)
      require(!field.files.empty(), key_of(field, "files"), "is missing; name files, or leave the field out");
  }

  void check_mixture() const {
    check_names("mix", names_of(job_.mix));
    require_only_keys_of_mixture(job_);
  }

  void check(const StatedGrid& grid) const {
    constexpr double kFinestDegrees = 0.001;
    require(grid.resolution.has_value() == grid.like.empty(), "grid",
            R"(takes one of resolution = 5.625 and like = "target.nc")");
    require(grid.method != GridUse::same && grid.method != GridUse::own, "grid.method", "must be nearest or bilinear");
    if (!grid.resolution) return;
    const double degrees = *grid.resolution;
    require(degrees >= kFinestDegrees && degrees <= 90, "grid.resolution", "must be from 0.001 to 90 degrees");
    const double rows = std::round(180 / degrees);
    require(std::abs(180 / degrees - rows) <= 0.01, "grid.resolution",
            fmt::format("is {}, which does not divide 180 degrees; take {:.9g}, which gives {} rows", degrees,
                        180 / rows, rows));
  }

  void check(const Field& field) const {
    const bool is_computed_alone = field.vars.empty() && !field.computed.empty();
    require(!field.files.empty() || is_computed_alone, key_of(field, "files"),
            "is missing; name files, a folder or a glob");
    std::set<std::string> names;
    for (const VariableName& variable : field.vars) {
      const std::string& name = variable.as.empty() ? variable.stored : variable.as;
      require(!variable.stored.empty(), key_of(field, "vars"), "holds an empty name; remove it");
      require(names.insert(name).second, key_of(field, "vars"), fmt::format("lists '{}' twice; remove one", name));
    }
    for (const auto& [dimension, selected] : field.select) {
      require(selected != Selected{}, key_of(field, "select." + dimension), "selects nothing; list at least one value");
    }
    for (const StatedPacking& entry : field.packing) {
      const std::string fault = fault_in(entry);
      require(fault.empty(), key_of(field, "packing"), fault);
    }
    for (const TimeOffset& offset : field.times) {
      const auto* steps = std::get_if<Index>(&offset);
      if (steps != nullptr) within(key_of(field, "times"), *steps, -kMaxCount, kMaxCount);
    }
    require(field.tolerance.count() >= 0, key_of(field, "tolerance"), "is negative; write it like \"12h\"");
    within(key_of(field, "subsample"), field.subsample.size, 1, kMaxCount);
    require(field.dtype == DType::float32 || field.dtype == DType::float16 || field.dtype == DType::bfloat16,
            key_of(field, "dtype"), "must be float32, float16 or bfloat16");
    require(field.dims.y.empty() == field.dims.x.empty() && (field.dims.y.empty() || field.dims.y != field.dims.x),
            key_of(field, "dims"), "must name two different dimensions as y and x, or neither");
    check_sums_and_computed(field);
    check_derived(field, job_.origin);
    check_spans_and_match(field);
    check_grid_use(field);
    check_samples_and_runs(field);
    check_points_apart(field);
    const std::string fault = find_transform_fault(field);
    require(fault.empty(), key_of(field, "transform"), fault);
  }

  void check_spans_and_match(const Field& field) const {
    for (const auto& [variable, span] : field.spans) {
      const std::string fault = fault_in(variable, span);
      require(fault.empty(), key_of(field, "spans." + variable), fault);
    }
    const bool takes_tolerance = field.match != Match::exact && field.match != Match::span;
    require(takes_tolerance || field.tolerance.count() == 0, key_of(field, "tolerance"),
            R"(does not apply under match = "exact" or "span"; remove one of the two)");
    for (const auto& [key, is_set] : {std::pair{"match", field.match.has_value()},
                                      {"calendar", field.calendar.has_value()},
                                      {"spans", !field.spans.empty()},
                                      {"static", !field.static_vars.empty()}}) {
      require(!is_set || !field.files.empty(), key_of(field, key), "is about files, and the field has none; remove it");
    }
  }

  void check_grid_use(const Field& field) const {
    within(key_of(field, "margin"), field.margin, 0, kMaxCount);
    require(field.margin == 0 || field.grid == GridUse::own, key_of(field, "margin"),
            "applies only to a field on its own grid; add grid = \"own\"");
    require(field.grid == GridUse::same || !field.files.empty(), key_of(field, "grid"),
            "a field without files is computed on the job's grid; remove it");
  }

  void check_samples_and_runs(const Field& field) const {
    std::set<std::string> names;
    for (const std::string& name : field.samples) {
      require(!name.empty(), key_of(field, "samples"), "holds an empty name; remove it");
      require(names.insert(name).second, key_of(field, "samples"), fmt::format("lists '{}' twice; remove one", name));
    }
    require(field.samples.empty() || !field.files.empty(), key_of(field, "samples"),
            "a field without files serves every member; remove it");
    require(field.runs == RunChoice::none || !field.files.empty(), key_of(field, "runs"),
            "a field without files has no runs; remove it");
    require(field.delay.count() >= 0 && field.delay.count() < kHuge, key_of(field, "delay"),
            "must be 0 or more, since no run is known before it starts; write it like \"3h\"");
    require(field.delay.count() == 0 || field.runs != RunChoice::none, key_of(field, "delay"),
            "applies only to forecast runs; add runs = \"latest\"");
  }

  /// Only the files tell whether a name is that of members or of sites.
  void check_choice_of_members(const Split& split) const {
    for (const auto& [name, labels] : split.select)
      require(!labels.empty(), key_of(split, "select." + name), "selects nothing; list at least one label");
  }

  void check_points_apart(const Field& field) const {
    const std::string key = key_of(field, "subsample.apart_from");
    const Field* other = &field;
    for (std::size_t links = 0; !other->subsample.apart_from.empty(); ++links) {
      require(other->subsample.method == Subsample::Method::points, key, "applies only to points; remove it");
      require(links < job_.fields.size(), key, "leads round in a circle, so no field can draw first; remove one");
      located(key, [&] { other = &job_.fields[find_field(job_, other->subsample.apart_from)]; });
      require(other->subsample.method == Subsample::Method::points, key,
              fmt::format("field '{}' takes no points; name one that does", other->name));
    }
  }

  void check_lengths(const std::map<std::string, TimeOffset>& lengths, const std::string& key) const {
    for (const auto& [variable, length] : lengths) check_length(length, fmt::format("{}.{}", key, variable));
  }

  void check_length(const TimeOffset& length, const std::string& key) const {
    require(amount_of(length) > 0 && amount_of(length) < kHuge, key,
            "must be more than 0; write it like \"6h\", or as a number of steps");
  }

  void check_sums_and_computed(const Field& field) const {
    check_lengths(field.accumulate, key_of(field, "accumulate"));
    check_lengths(field.average, key_of(field, "average"));
    for (const auto& entry : field.average) {
      require(!field.accumulate.contains(entry.first), key_of(field, "average"),
              fmt::format("'{}' is accumulated too; remove one", entry.first));
    }
    std::set<std::string> names;
    for (const std::string& name : field.computed)
      require(names.insert(name).second, key_of(field, "computed"), fmt::format("lists '{}' twice; remove one", name));
  }

  void check(const DateFilter& filter, const std::string& key) const {
    require(filter.years.size() + filter.months.size() + filter.days.size() + filter.hours.size() > 0, key,
            "is empty; give it years, months, days or hours, like { days = [1] }");
    for (const Index month : filter.months) within(key + ".months", month, 1, 12);
    for (const Index day : filter.days) within(key + ".days", day, 1, 31);
    for (const Index hour : filter.hours) within(key + ".hours", hour, 0, 23);
  }

  void check_time_range(const TimeRange& range, const std::string& key) const {
    for (const std::string& bound : {range.begin, range.end}) {
      require(bound.empty() || parse_typed_date(bound) || parse_integer(bound), key,
              fmt::format("'{}' is not a date; write it year first and in full, like 2020-01-31 or 2020-01-31T06:00",
                          bound));
    }
  }

  void check(const Split& split) const {
    if (split.only) check(*split.only, key_of(split, "only"));
    if (split.except) check(*split.except, key_of(split, "except"));
    for (const TimeRange& range : split.time) check_time_range(range, key_of(split, "time"));
    if (split.every) check_length(*split.every, key_of(split, "every"));
    const Region& region = split.region;
    for (const auto& bounds : {region.lat, region.lon, region.y, region.x}) {
      require(!bounds || (std::isfinite((*bounds)[0]) && std::isfinite((*bounds)[1])), key_of(split, "region"),
              "needs finite bounds");
    }
    require(!region.lat || std::max(std::abs((*region.lat)[0]), std::abs((*region.lat)[1])) <= 90,
            key_of(split, "region.lat"), "must lie from -90 to 90; are lat and lon swapped?");
    require(!(region.lat || region.lon) || !(region.y || region.x), key_of(split, "region"),
            "give lat and lon, or y and x, not both");
    for (const Index size : split.shuffle.block) within(key_of(split, "shuffle.block"), size, 1, kMaxCount);
    within(key_of(split, "shuffle.mix"), split.shuffle.mix, 1, 1 << 14);
    require(
        split.shuffle.method != Shuffle::Method::spread || (split.shuffle.spread >= 1 && split.shuffle.spread <= 256),
        key_of(split, "shuffle.spread"), "counts the days among 256 samples, so it must be from 1 to 256");
    within(key_of(split, "halo"), split.halo, 0, kMaxCount);
    within(key_of(split, "per_step"), split.per_step, 1, kMaxCount);
    require(split.min_valid >= 0 && split.min_valid <= 1, key_of(split, "min_valid"), "must be a share from 0 to 1");
    check_choosing(split);
    check_choice_of_members(split);
    const std::string fault = split.augment ? fault_in(*split.augment) : "";
    require(fault.empty(), key_of(split, "augment"), fault);
  }

  void check_choosing(const Split& split) const {
    const bool by_values = split.min_valid > 0 || split.importance;
    if (split.order == Split::Order::tiles) {
      require(!by_values && !split.per_step && split.weight == Split::Weight::uniform, key_of(split, "order"),
              "tiles cover every cell once, so per_step, min_valid, weight and importance do not apply; remove them");
    } else {
      require(split.halo == 0, key_of(split, "halo"), "applies only to tiles; add order = \"tiles\"");
    }
    require(!by_values || !job_.patch.shared, "patch.shared",
            "min_valid and importance choose a window for each sample, which a shared window rules out; remove one");
    if (!split.importance) return;
    require(split.importance->floor >= 0 && std::isfinite(split.importance->floor), key_of(split, "importance.floor"),
            "must be 0 or more");
    if (!split.importance->field.empty()) {
      located(key_of(split, "importance.field"), [&] { find_field(job_, split.importance->field); });
    }
  }

  const Job& job_;
};

}  // namespace

Job validated(Job job) {
  if (job.splits.empty() && job.mix.empty()) job.splits.push_back({.name = job.frozen.empty() ? "train" : "new"});
  for (Split& split : job.splits) {
    if (split.augment && split.augment->flip == Augment::Flip::none && !split.augment->rotate) split.augment.reset();
  }
  Validator{job}.check();
  for (MixedJob& part : job.mix) part.job = validated(std::move(part.job));
  return job;
}

std::string locate(const JobOrigin& origin, const std::string& key) {
  if (!origin.file.has_filename()) return key;
  // A key that is absent has no line; its table has.
  for (std::string known = key; !known.empty();) {
    if (const auto line = origin.lines.find(known); line != origin.lines.end()) {
      return fmt::format("{}:{}: {}", origin.file.string(), line->second, key);
    }
    const auto dot = known.rfind('.');
    known.resize(dot == std::string::npos ? 0 : dot);
  }
  return fmt::format("{}: {}", origin.file.string(), key);
}

void fail_at(const JobOrigin& origin, const std::string& key, std::string_view message) {
  fail(ErrorCode::invalid_job, "{}: {}", locate(origin, key), message);
}

std::string key_of(const Field& field, std::string_view member) {
  return fmt::format("field.{}.{}", field.name, member);
}
std::string key_of(const Split& split, std::string_view member) {
  return fmt::format("split.{}.{}", split.name, member);
}

Index find_field(const Job& job, std::string_view name) { return position_of(name, names_of(job.fields), "field"); }
Index find_split(const Job& job, std::string_view name) { return position_of(name, names_of(job.splits), "split"); }

bool is_held_out(const Split& split) { return is_one_of(lower(split.name), {"val", "valid", "validation", "test"}); }

Index split_or_default(const Job& job, std::string_view name) {
  if (!name.empty()) return find_split(job, name);
  const auto found = std::find_if_not(job.splits.begin(), job.splits.end(), is_held_out);
  return found == job.splits.end() ? 0 : found - job.splits.begin();
}

std::optional<Index> find_training_split(const Job& job) {
  if (!job.statistics.split.empty()) return find_split(job, job.statistics.split);
  if (job.splits.size() == 1 && !is_held_out(job.splits[0])) return 0;
  const auto names = names_of(job.splits);
  if (std::find(names.begin(), names.end(), "train") == names.end()) return std::nullopt;
  return find_split(job, "train");
}

Index training_split(const Job& job) {
  if (const auto split = find_training_split(job)) return *split;
  if (std::all_of(job.splits.begin(), job.splits.end(), is_held_out)) {
    fail_at(job.origin, "statistics.split",
            fmt::format("split '{0}' is held out, so statistics do not come from it; add the split 'train' that the "
                        "model learnt from, give normalise its numbers, or set statistics.split = \"{0}\"",
                        job.splits[0].name));
  }
  fail_at(job.origin, "statistics.split",
          fmt::format("no split is called 'train'; name the one to take statistics from: {}",
                      abridge(names_of(job.splits))));
}

}  // namespace gridstream
