#include "config/toml/transform_table.hpp"

#include <algorithm>
#include <array>

#include "config/transforms.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

bool names_a_file(Entry entry) { return entry.is_text() && !parse_number(entry.text()); }

Normalise read_statistics_files(Entry entry) {
  Normalise given{.method = Normalise::Method::from_files};
  const auto into = [](std::string& path) {
    return [&path](Entry e) {
      if (!names_a_file(e)) e.reject("is no file, while its partner is; give both as files, or both as numbers");
      path = e.text();
    };
  };
  entry.read({{"mean", into(given.files.mean)},
              {"std", into(given.files.std)},
              {"min", into(given.files.min)},
              {"max", into(given.files.max)}});
  return given;
}

Normalise read_given_numbers(Entry entry) {
  Normalise given{.method = Normalise::Method::given};
  std::vector<double> low;
  std::vector<double> high;
  entry.read({
      {"mean", [&](Entry e) { given.centre = e.numbers(); }},
      {"std", [&](Entry e) { given.spread = e.numbers(); }},
      {"min", [&](Entry e) { low = e.numbers(); }},
      {"max", [&](Entry e) { high = e.numbers(); }},
  });
  if (given.centre.empty() && !given.spread.empty() && low.empty()) given.centre = {0};
  if (low.empty() && high.empty()) return given;
  if (!given.centre.empty() || !given.spread.empty() || low.size() != high.size()) {
    entry.reject("give mean and std, or min and max of equal length");
  }
  given.centre = low;
  for (std::size_t i = 0; i < low.size(); ++i) given.spread.push_back(high[i] - low[i]);
  return given;
}

Normalise read_normalise(Entry entry) {
  if (!entry.is_table()) {
    constexpr std::array kMethods{Normalise::Method::mean_std, Normalise::Method::min_max, Normalise::Method::std};
    return {.method = kMethods[entry.choice<int>({"mean_std", "min_max", "std"})]};
  }
  const auto members = entry.members();
  if (std::any_of(members.begin(), members.end(), names_a_file)) return read_statistics_files(entry);
  return read_given_numbers(entry);
}

Anomaly read_anomaly(Entry entry) {
  const std::string word = lower(entry.text());
  if (is_one_of(word, {"dayofyear", "day-of-year", "daily"})) return {Anomaly::Period::day_of_year};
  if (word == "monthly") return {Anomaly::Period::month};
  return {entry.choice<Anomaly::Period>({"day_of_year", "month"})};
}

Difference read_difference(Entry entry) {
  if (lower(trim(entry.text())) == "previous") return {};
  return {.from = entry.parse(parse_time_offset)};
}

/// The steps that need no value may stand as bare words.
Transform read_bare_transform(Entry entry) {
  if (lower(entry.text()) == "normalize") return Normalise{};
  const std::array<Transform, 4> steps{Normalise{}, Log1p{}, Log{}, Sqrt{}};
  return steps[entry.choice<int>({"normalise", "log1p", "log", "sqrt"})];
}

/// A table may hold several steps. Its `vars` are for all of them.
std::vector<Transform> read_transform_table(Entry entry) {
  std::vector<Transform> steps;
  VariableList vars;
  std::optional<TomlEntry> over;
  const auto if_true = [&](const Transform& step) {
    return [&steps, step](Entry e) {
      if (e.boolean()) steps.push_back(step);
    };
  };
  entry.read({
      {"clip",
       [&](Entry e) {
         steps.emplace_back(Clip{e.bounds()[0], e.bounds()[1]});
       }},
      {"fill", [&](Entry e) { steps.emplace_back(Fill{e.number()}); }},
      {"scale", [&](Entry e) { steps.emplace_back(Scale{e.number()}); }},
      {"offset", [&](Entry e) { steps.emplace_back(Offset{e.number()}); }},
      {"log", [&](Entry e) { steps.emplace_back(Log{e.number()}); }},
      {"log1p", if_true(Log1p{})},
      {"sqrt", if_true(Sqrt{})},
      {"power", [&](Entry e) { steps.emplace_back(Power{e.number()}); }},
      {"difference", [&](Entry e) { steps.emplace_back(read_difference(e)); }},
      {"normalise", [&](Entry e) { steps.emplace_back(read_normalise(e)); }},
      {"anomaly", [&](Entry e) { steps.emplace_back(read_anomaly(e)); }},
      {"vars",
       [&](Entry e) {
         for (Entry item : e.some_items()) vars.push_back(item.text());
       }},
      {"over", [&](Entry e) { over = e; }},
  });
  if (!vars.empty() && entry.members().size() == 1)
    entry.reject(R"(vars stands beside a transform; write it like { log = 1e-5, vars = ["tp"] })");
  bool has_normalise = false;
  for (Transform& step : steps) {
    vars_of(step) = vars;
    auto* normalise = std::get_if<Normalise>(&step);
    if (normalise == nullptr) continue;
    has_normalise = true;
    if (over) normalise->over = over->texts();
  }
  if (over && !has_normalise)
    over->reject(R"(stands beside normalise; write it like { normalise = "mean_std", over = ["number"] })");
  return steps;
}

}  // namespace

std::vector<Transform> read_transforms(Entry entry) {
  std::vector<Transform> steps;
  for (Entry item : entry.items()) {
    const auto more = item.is_text() ? std::vector{read_bare_transform(item)} : read_transform_table(item);
    steps.insert(steps.end(), more.begin(), more.end());
  }
  return steps;
}

std::vector<Transform> parse_transforms(std::string_view text) {
  JobOrigin nowhere;
  const auto words = split(text, " ");
  toml::table table;
  for (const std::string& word : words) {
    const auto equals = word.find('=');
    const std::string key = word.substr(0, equals);
    if (equals == std::string::npos) {
      if (words.size() == 1) return read_transforms({toml::value<std::string>{word}, "", "transform", nowhere});
      table.insert(key, true);
      continue;
    }
    toml::array values;
    for (const std::string& value : split(word.substr(equals + 1), ",")) values.push_back(value);
    if (values.size() == 1) {
      table.insert(key, values[0]);
    } else {
      table.insert(key, values);
    }
  }
  const TomlEntry entry{table, "", "transform", nowhere};
  const auto is_step = [](const auto& member) { return member.first != "vars" && member.first != "over"; };
  if (std::count_if(table.begin(), table.end(), is_step) != 1)
    entry.reject("needs one step; write it like 'log=1e-5 vars=tp,cp', and repeat the flag for more");
  return read_transforms(entry);
}

}  // namespace gridstream
