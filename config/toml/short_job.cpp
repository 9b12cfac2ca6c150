#include "config/toml/short_job.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "config/toml/field_table.hpp"
#include "config/toml/job_file.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

/// One table of the job, and the options that belong in it.
struct OptionTable {
  std::vector<std::string> keys;
  Json given = Json::object();

  [[nodiscard]] bool takes(const std::string& key) const {
    return std::find(keys.begin(), keys.end(), key) != keys.end();
  }
};

void expand_steps(const Json& steps, Json& field) {
  if (field.contains("times") || !steps.is_number_integer() || steps < 1)
    fail(ErrorCode::invalid_job, "steps: is a count from 1 up, in place of times; give one of the two");
  for (const TimeOffset& step : consecutive_steps(steps.get<Index>())) field["times"].push_back(amount_of(step));
}

void expand_normalise(const Json& method, Json& field) {
  if (method == Json(false) || method == 0) return;
  Json& transforms = field["transform"];
  if (!transforms.is_null() && !transforms.is_array()) transforms = Json::array({transforms});
  transforms.push_back(Json::object({{"normalise", method == Json(true) ? Json("mean_std") : method}}));
}

}  // namespace

std::vector<TimeOffset> consecutive_steps(std::int64_t count) { return time_range(Index{0}, count - 1, Index{1}); }

std::vector<std::string> setting_keys() {
  std::vector<std::string> keys = job_keys();
  std::erase_if(keys, [](const std::string& key) {
    return is_one_of(key, {"field", "split", "mix", "frozen", "frozen_part"});
  });
  return keys;
}

Json job_of_files(const Json& files, const Json& options) {
  OptionTable job{setting_keys()};
  OptionTable field{field_keys()};
  OptionTable split{split_keys()};
  OptionTable shorthands{{"steps", "normalise", "normalize"}};
  std::erase_if(field.keys, [](const std::string& key) { return key == "files" || key == "like"; });
  field.given["files"] = files;

  const std::array tables{&job, &field, &split, &shorthands};
  for (const auto& option : options.items()) {
    const auto takes_it = [&](const OptionTable* table) { return table->takes(option.key()); };
    if (const auto* taker = std::find_if(tables.begin(), tables.end(), takes_it); taker != tables.end()) {
      (*taker)->given[option.key()] = option.value();
      continue;
    }
    std::vector<std::string> known;
    for (const OptionTable* table : tables) {
      std::copy_if(table->keys.begin(), table->keys.end(), std::back_inserter(known), [&](const std::string& key) {
        return key != "normalize" && std::find(known.begin(), known.end(), key) == known.end();
      });
    }
    fail(ErrorCode::invalid_job, "{}: is no key of a job, a field or a split; {}", option.key(),
         suggest(option.key(), known));
  }

  if (shorthands.given.contains("steps")) expand_steps(shorthands.given["steps"], field.given);
  expand_normalise(shorthands.given.value("normalise", shorthands.given.value("normalize", Json(false))), field.given);
  job.given["field"][Field{}.name] = field.given;
  job.given["split"][Split{}.name] = split.given;
  return job.given;
}

}  // namespace gridstream
