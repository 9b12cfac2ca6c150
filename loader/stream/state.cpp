#include "loader/stream/state.hpp"

#include <set>

#include "config/augment.hpp"
#include "config/packing.hpp"
#include "config/spans.hpp"
#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "core/values/hash.hpp"
#include "loader/fields/sites.hpp"
#include "loader/sampling/weighting/area_weights.hpp"
#include "loader/stream/saved_state.hpp"
#include "readers/catalogue/time/periods.hpp"

namespace gridstream {
namespace {

constexpr const char* kFormat = "gridstream stream state";
constexpr int kVersion = 3;

/// A state is written in the oldest version that has its plan, for older releases.
int version_for(Shuffle::Method method) {
  if (method == Shuffle::Method::deal) return 3;
  return knows_ranks(method) ? 2 : 1;
}

/// Only on a grid with nominal latitudes. A state without it goes on with the weights of those.
constexpr const char* kTrueAreas = "areas";

/// Long lists end in a digest, so that a state stays small.
std::string brief(const std::vector<std::string>& items) {
  constexpr Index kShown = 6;
  return std::ssize(items) <= kShown
             ? join(items, ", ")
             : fmt::format("{} ({})", abridge(items, kShown), Digest{}.add(join(items, "\n")).hex());
}

/// By contents, not by path or date, so that data may be moved or copied between runs.
std::string describe_data(const FieldData& field, const Extent& extent) {
  const Series& series = *extent.series;
  Digest digest = extent.digest_of_times();
  std::set<const SourceFile*> files;
  for (const Variable& variable : series.variables) {
    for (const Range steps : steps_behind(series, variable, field.sum_of(variable), {extent.steps})) {
      for (Index step = steps.begin; step < steps.end; step += variable.locate(step).remaining) {
        const SourceFile* file = variable.locate(step).segment->source.file.get();
        files.insert(file);
        digest.add(file->fingerprint);
      }
    }
  }
  const auto time = [&](Index step) {
    return series.timeline.has_dates() ? format_time(series.timeline.times[step], series.timeline.calendar)
                                       : std::to_string(step);
  };
  return fmt::format("{} from {} to {} in {}, contents {}", count_of(extent.steps.size(), "step"),
                     time(extent.steps.begin), time(extent.steps.end - 1), count_of(std::ssize(files), "file"),
                     digest.hex());
}

void add_sums(Identity& identity, const std::string& key, const std::map<std::string, TimeOffset>& lengths) {
  std::vector<std::string> sums;
  sums.reserve(lengths.size());
  for (const auto& [variable, length] : lengths)
    sums.push_back(fmt::format("{} {}", variable, format_time_offset(length)));
  if (!sums.empty()) identity.emplace_back(key, brief(sums));
}

/// Only what earlier releases could not do, or did wrong, so that their other states still fit.
void add_meaning_of_times(Identity& identity, const FieldData& field, const Timeline& anchors) {
  const Timeline& own = field.series.timeline;
  std::vector<std::string> uses;
  for (const Variable& variable : field.series.variables) {
    const std::optional<Sum>& sum = field.sum_of(variable);
    if (const std::string how = sum ? describe_use_of_spans(variable, *sum) : ""; !how.empty())
      uses.push_back(fmt::format("{} {}", variable.name, how));
  }
  if (!uses.empty()) identity.emplace_back(key_of(*field.spec, "spans"), brief(uses));
  if (field.series.is_matched) {
    identity.emplace_back(key_of(*field.spec, "match"), format_match(match_of(*field.spec)));
  } else if (pair_by_period(own, anchors) && own.is_stamped_at_end != anchors.is_stamped_at_end) {
    identity.emplace_back(key_of(*field.spec, "match"), "by what the steps cover");
  }
}

void add_field(Identity& identity, const FieldData& field, const Extent& extent) {
  const Field& spec = *field.spec;
  std::vector<std::string> channels;
  for (const Channel& channel : std::span{field.series.channels}.first(field.stored_channels()))
    channels.push_back(channel.numbered_name.empty() ? channel.name : channel.numbered_name);
  channels.insert(channels.end(), spec.computed.begin(), spec.computed.end());
  std::vector<std::string> times;
  times.reserve(field.offsets.size());
  for (const TimeOffset& offset : field.offsets) times.push_back(format_time_offset(offset));
  std::vector<std::string> stages{"subsample " + format_subsample(spec.subsample)};
  if (!spec.subsample.apart_from.empty()) stages[0] += " apart from " + spec.subsample.apart_from;
  for (const Transform& transform : spec.transform) {
    const std::string text = format_transform(transform);
    stages.push_back(text.size() <= 60 ? text : fmt::format("{}... {}", text.substr(0, 40), Digest{}.add(text).hex()));
  }
  if (!spec.files.empty()) identity.emplace_back(key_of(spec, "data"), describe_data(field, extent));
  if (spec.grid != GridUse::same)
    identity.emplace_back(key_of(spec, "grid"),
                          fmt::format("{} with margin {}", format_grid_use(spec.grid), spec.margin));
  if (field.has_runs())
    identity.emplace_back(key_of(spec, "runs"), "latest after " + format_duration(spec.delay.count()));
  add_sums(identity, key_of(spec, "accumulate"), spec.accumulate);
  add_sums(identity, key_of(spec, "average"), spec.average);
  identity.emplace_back(key_of(spec, "channels"), brief(channels));
  std::vector<std::string> expressions;
  expressions.reserve(spec.derived.size());
  for (const Derived& derived : spec.derived) expressions.push_back(derived.name + " = " + derived.expression);
  if (!expressions.empty()) identity.emplace_back(key_of(spec, "derived"), brief(expressions));
  std::vector<std::string> packing;
  for (const StatedPacking& entry : spec.packing) packing.push_back(format_packing(entry));
  if (!packing.empty()) identity.emplace_back(key_of(spec, "packing"), brief(packing));
  identity.emplace_back(key_of(spec, "times"),
                        fmt::format("{} within {}", brief(times), format_duration(spec.tolerance.count())));
  identity.emplace_back(key_of(spec, "transform"), fmt::format("{} as {}", join(stages, ", "), name(spec.dtype)));
}

std::string describe_choosing(const Split& split, const Sampler& sampler) {
  if (sampler.is_tiled()) return fmt::format("tiles with halo {}", split.halo);
  std::string text = fmt::format("{} per step", sampler.y().parts * sampler.x().parts);
  if (split.min_valid > 0) text += fmt::format(", min_valid {}", split.min_valid);
  if (split.weight == Split::Weight::area) text += ", by area";
  if (split.importance)
    text += fmt::format(", by importance of '{}' over {}", split.importance->field, split.importance->floor);
  return text;
}

/// Empty if the state has none, as those of earlier releases have not.
std::string saved_digest(const Json& saved, const FieldContents& field, const char* kind) {
  return saved.value(Json::json_pointer{"/contents"} / printable(field.name) / kind, "");
}

/// Whether steps have been added to some field. Its file may hold other fields too, such as static ones.
bool has_grown(const Json& saved, const StreamIdentity& identity) {
  return std::any_of(identity.contents.begin(), identity.contents.end(), [&](const FieldContents& field) {
    return field.steps > saved.value(Json::json_pointer{"/contents"} / printable(field.name) / "steps", kHuge);
  });
}

/// The state's job. Where both sides have a digest of a field's data, that takes the place of the files' fingerprints,
/// which miss the files behind a virtual dataset, and change when a store grows.
Json job_to_compare(const Json& saved, const StreamIdentity& identity) {
  Json job = saved.at("job");
  for (const auto& [key, value] : identity.job) {
    if (key == kTrueAreas) job[key] = value;
  }
  const bool is_longer = has_grown(saved, identity);
  for (const FieldContents& field : identity.contents) {
    const std::string then = saved_digest(saved, field, "data");
    const std::string key = key_of(Field{.name = field.name}, "data");
    if (then.empty() || field.data.empty() || !job.contains(key)) continue;
    const auto now =
        std::find_if(identity.job.begin(), identity.job.end(), [&](const auto& entry) { return entry.first == key; });
    if (then == field.data || (is_longer && saved_digest(saved, field, "settled") == field.settled)) {
      job[key] = printable(now->second);
    } else if (job[key] == printable(now->second)) {
      job[key] = now->second.substr(0, now->second.size() - then.size()) + then;
    }
  }
  return job;
}

enum class Times { same, other };

void require_same_numbers(const Json& saved, const StreamIdentity& identity, Times times) {
  for (const FieldContents& field : identity.contents) {
    const auto require = [&](const char* kind, const std::string& now, std::string_view what) {
      const std::string then = saved_digest(saved, field, kind);
      if (then.empty() || now.empty() || then == now) return;
      fail(ErrorCode::invalid_job,
           "the saved state is from other data or statistics: in field '{}', {} have changed since; put back the data "
           "and any files of statistics as they were, or start from a fresh epoch without the state",
           field.name, what);
    };
    if (times == Times::other && field.numbers_follow_times) continue;
    require("climatology", field.climatology, "the means of its anomaly");
    require("numbers", field.numbers, "the numbers that normalise it");
    if (times == Times::same) require("scores", field.scores, "the values by which patches are chosen");
  }
}

bool differs_only_in(std::string_view key_ending, const Json& saved, const Identity& identity) {
  bool differs = false;
  for (const auto& [key, value] : identity) {
    if (!saved.contains(key)) return false;
    if (saved.at(key) == printable(value)) continue;
    if (!key.ends_with(key_ending)) return false;
    differs = true;
  }
  return differs && saved.size() == identity.size();
}

void require_same(const Json& saved, const Identity& identity, bool has_more_steps) {
  std::vector<std::string> differences;
  for (const auto& [key, value] : identity) {
    const std::string now = printable(value);
    if (saved.value(key, "absent") != now)
      differences.push_back(fmt::format("{} was [{}] and is [{}]", key, saved.value(key, "absent"), now));
  }
  for (const auto& entry : saved.items()) {
    if (std::none_of(identity.begin(), identity.end(), [&](const auto& own) { return own.first == entry.key(); }))
      differences.push_back(entry.key() + " is gone");
  }
  if (differences.empty()) return;
  if (has_more_steps && differs_only_in(".data", saved, identity)) {
    fail(ErrorCode::invalid_job,
         "the saved state is from another job or other data, with fewer steps: {}; to go on from it, end the "
         "split's time just after the step that was the last then, or start from a fresh epoch without the state",
         abridge(differences, 4));
  }
  if (differs_only_in(".times", saved, identity)) {
    fail(ErrorCode::invalid_job,
         "the saved state is from within an epoch of another job: {}; times may change only between epochs, so put "
         "that back, or use a state from an epoch's end",
         abridge(differences, 4));
  }
  fail(ErrorCode::invalid_job,
       "the saved state is from another job or other data: {}; put that back, or start from a fresh epoch without the "
       "state",
       abridge(differences, 4));
}

/// A released state may name a file of statistics with its URL's query, as in "normalise(mean 0, std s.nc?sig=1)".
Json parse_state(std::string_view text) {
  Json state = Json::parse(text);
  if (!state.contains("job")) return state;
  for (const auto& entry : state["job"].items()) {
    if (!entry.key().ends_with(".transform")) continue;
    std::string stages = entry.value();
    for (std::size_t at = stages.find('?'); at != std::string::npos; at = stages.find('?', at + 1)) {
      const std::size_t end = stages.find_first_of(",)", at);
      if (stages.find('=', at) < end) stages.erase(at, end - at);
    }
    entry.value() = stages;
  }
  return state;
}

Cursor read_cursor(const Json& saved, const Shuffle& wanted, Index world) {
  Cursor cursor{.epoch = saved_number(saved.at("epoch")),
                .shuffle = parse_shuffle(saved.at("shuffle").get<std::string>())};
  for (const Index size : cursor.shuffle.block) saved_number(size, 1);
  saved_number(cursor.shuffle.mix, 1, 1 << 14);
  if (knows_ranks(cursor.shuffle.method)) cursor.shuffle_ranks = saved_number(saved.at("shuffle_ranks"), 1, kMostRanks);
  if (leaves_choice(cursor.shuffle) || (!leaves_choice(wanted) && wanted != cursor.shuffle)) {
    fail(ErrorCode::invalid_job,
         "the saved state is from another job: shuffle was [{}] and is [{}]; set it back, or to auto",
         format_shuffle(cursor.shuffle), format_shuffle(wanted));
  }
  for (const Json& segment : saved.at("taken"))
    cursor.earlier.push_back({saved_number(segment.at("world"), 1, kMostRanks), saved_number(segment.at("batches"))});
  std::erase_if(cursor.earlier, [](const WorldSegment& segment) { return segment.batches == 0; });
  if (!cursor.earlier.empty() && cursor.earlier.back().world == world) {
    cursor.batch = cursor.earlier.back().batches;
    cursor.earlier.pop_back();
  }
  return cursor;
}

}  // namespace

Identity identity_of(const OpenedJob& opened, const Plan& plan, const SplitPlan& split) {
  const Sampler& sampler = split.sampler;
  const View& view = split.view;
  Identity identity{
      {"split", split.spec->name},
      {"seed", std::to_string(opened.job().seed)},
      {"batch", std::to_string(plan.batch)},
      {"patch", fmt::format("{}x{}{}{}", sampler.y().patch, sampler.x().patch, sampler.x().wraps ? ", wrapping" : "",
                            sampler.anchors_per_point() > 1 ? ", shared" : "")},
      {"region", fmt::format("{}x{} cells, y {:.7g} to {:.7g}, x {:.7g} to {:.7g}", view.y.size(), view.x.size(),
                             view.y.values.front(), view.y.values.back(), view.x.values.front(), view.x.values.back())},
      {"sampling", describe_choosing(*split.spec, sampler)}};
  for (Index i = 0; i < std::ssize(opened.fields()); ++i)
    add_field(identity, opened.fields()[i], extent_in_state(opened, split, i));
  for (const FieldData& field : opened.fields()) add_meaning_of_times(identity, field, opened.anchor_axis().timeline);
  if (has_nominal_row_weights(*split.spec, *opened.grid_field().series.grid))
    identity.emplace_back(kTrueAreas, "of the cells");
  if (split.spec->augment) identity.emplace_back("augment", format_augment(*split.spec->augment));
  if (split.spec->every) identity.emplace_back("every", format_time_offset(*split.spec->every));
  if (sampler.y().align > 1 || sampler.x().align > 1)
    identity.emplace_back("align", fmt::format("{}x{}", sampler.y().align, sampler.x().align));
  if (const Members& members = opened.anchor_axis().members; !members.names.empty()) {
    const std::vector<bool> kept = members_of_split(opened.anchor_axis(), *split.spec, opened.job().origin);
    std::vector<std::string> names;
    for (Index member = 0; member < members.count(); ++member) {
      if (kept[member]) names.push_back(members.describe(member));
    }
    identity.emplace_back("members", brief(names));
  }
  if (has_sites(opened))
    identity.emplace_back("sites", brief(names_of_sites_in(view, *opened.grid_field().series.grid)));
  if (!split.given.empty()) {
    Digest digest;
    for (const Pick& given : split.given) {
      const Pick pick = split.slice.to_patch(given);
      digest.add(pick.anchor).add(pick.row).add(pick.column);
    }
    identity.emplace_back(
        "keys", fmt::format("{} given, {}{}", split.given.size(), digest.hex(), split.given_order ? ", shuffled" : ""));
  }
  const StatisticsOptions& statistics = opened.job().statistics;
  if (statistics.weight == Split::Weight::area) identity.emplace_back("statistics.weight", "area");
  if (statistics.steps) identity.emplace_back("statistics.steps", std::to_string(*statistics.steps));
  if (!statistics.split.empty()) identity.emplace_back("statistics.split", statistics.split);
  return identity;
}

std::string write_state(const StreamIdentity& identity, const Cursor& cursor, Index world, Index batches) {
  Json state{{"format", kFormat},
             {"version", version_for(cursor.shuffle.method)},
             {"epoch", cursor.epoch},
             {"taken", Json::array()},
             {"shuffle", format_shuffle(cursor.shuffle)}};
  if (knows_ranks(cursor.shuffle.method)) state["shuffle_ranks"] = cursor.shuffle_ranks;
  for (const WorldSegment& segment : cursor.earlier)
    state["taken"].push_back({{"world", segment.world}, {"batches", segment.batches}});
  state["taken"].push_back({{"world", world}, {"batches", cursor.batch}});
  if (cursor.batch == batches) state["epoch_is_over"] = true;
  for (const auto& [key, value] : identity.job) state["job"][key] = printable(value);
  if (cursor.has_nominal_weights) state["job"].erase(kTrueAreas);
  for (const FieldContents& field : identity.contents) {
    const auto add = [&](const char* kind, const std::string& digest) {
      if (!digest.empty()) state["contents"][printable(field.name)][kind] = digest;
    };
    add("data", field.data);
    add("settled", field.settled);
    if (!field.data.empty()) state["contents"][printable(field.name)]["steps"] = field.steps;
    add("numbers", field.numbers);
    add("climatology", field.climatology);
    add("scores", field.scores);
  }
  return to_text(state, -1);
}

std::optional<EpochBoundary> boundary_of_other_times(std::string_view text, const StreamIdentity& identity) {
  try {
    const Json saved = parse_state(text);
    if (saved.at("format") != kFormat || saved.at("version") > kVersion) return std::nullopt;
    if (!differs_only_in(".times", job_to_compare(saved, identity), identity.job)) return std::nullopt;
    const Json& taken = saved.at("taken");
    const bool is_end = saved.value("epoch_is_over", false);
    const bool has_begun =
        std::any_of(taken.begin(), taken.end(), [](const Json& part) { return part.at("batches") != 0; });
    if (has_begun && !is_end) return std::nullopt;
    require_same_numbers(saved, identity, Times::other);
    return EpochBoundary{saved_number(saved.at("epoch")), is_end};
  } catch (const Json::exception&) {
    return std::nullopt;  // read_state says what is wrong with it.
  }
}

Cursor read_state(std::string_view text, const StreamIdentity& identity, const Shuffle& wanted, Index world) {
  try {
    const Json saved = parse_state(text);
    if (saved.at("format") != kFormat)
      fail(ErrorCode::invalid_job, "this is not a stream state; pass the text that state() returned");
    require_known_version(saved, kVersion);
    require_same(job_to_compare(saved, identity), identity.job, has_grown(saved, identity));
    require_same_numbers(saved, identity, Times::same);
    Cursor cursor = read_cursor(saved, wanted, world);
    const auto is_of_areas = [](const auto& entry) { return entry.first == kTrueAreas; };
    cursor.has_nominal_weights =
        std::ranges::any_of(identity.job, is_of_areas) && !saved.at("job").contains(kTrueAreas);
    return cursor;
  } catch (const Json::exception& error) {
    fail_for_unreadable_state(error);
  }
}

bool ends_its_epoch(std::string_view text) { return Json::parse(text).value("epoch_is_over", Json{}) == true; }

}  // namespace gridstream
