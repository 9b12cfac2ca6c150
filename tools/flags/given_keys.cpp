#include "tools/flags/given_keys.hpp"

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "core/files/file.hpp"
#include "core/text.hpp"
#include "tools/flags/job_flags.hpp"

namespace gridstream::cli {
namespace {

/// A row is a line that is not empty.
std::vector<Key> keys_in_file(const Arguments& arguments, const Job& job, const Dataset& data) {
  const std::string path = arguments.required("keys");
  const File file{path};
  const std::vector<std::string> rows = split(file.read_some(0, file.size_bytes()), "\r\n");
  if (rows.empty()) throw UsageError{fmt::format("--keys: {} is empty; write a key or a place on each line", path)};
  const bool has_places = rows[0].find('=') != std::string::npos;
  std::vector<Key> keys;
  std::vector<KeyQuery> places;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const std::string where = fmt::format("{}: row {}", path, row);
    if (has_places) {
      places.push_back(parse_place(rows[row], job, where));
    } else {
      keys.push_back(parse_key(rows[row], where));
    }
  }
  try {
    return has_places ? data.keys(places, split_of_keys(arguments, job)) : keys;
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", path, error.what());
  }
}

}  // namespace

Key parse_key(const std::string& text, const std::string& where) {
  std::vector<Index> numbers;
  const std::vector<std::string> parts = split(text, ", ");
  for (const std::string& part : parts) {
    if (const auto number = parse_integer(part)) numbers.push_back(*number);
  }
  if (parts.size() != 3 || numbers.size() != 3)
    throw UsageError{fmt::format("{}: '{}' is not a key; write its step, row and column, like 200,1,4", where, text)};
  return {numbers[0], numbers[1], numbers[2]};
}

KeyQuery parse_place(const std::string& text, const Job& job, const std::string& where) {
  const auto is_among_samples = [&](const std::string& name) {
    return std::any_of(job.fields.begin(), job.fields.end(), [&](const Field& field) {
      return std::count(field.samples.begin(), field.samples.end(), name) > 0;
    });
  };
  KeyQuery query;
  const std::map<std::string, std::optional<double>*> coordinates{
      {"lat", &query.lat}, {"lon", &query.lon}, {"y", &query.y}, {"x", &query.x}};
  for (const std::string& item : split(text, ",")) {
    const std::vector<std::string> sides = split(item, "=");
    const std::string name = sides.size() == 2 ? std::string{trim(sides[0])} : "";
    if (name == "time") {
      query.time = trim(sides[1]);
    } else if (name == "step" && parse_integer(sides[1])) {
      query.step = parse_integer(sides[1]);
    } else if (coordinates.contains(name) && parse_number(sides[1])) {
      *coordinates.at(name) = parse_number(sides[1]);
    } else if (is_among_samples(name)) {
      query.labels[name] = trim(sides[1]);
    } else {
      throw UsageError{fmt::format("{}: cannot read '{}'; write it like time=1997-12-01,lat=0,lon=240", where, item)};
    }
  }
  return query;
}

Flags with_key_flags(Flags own) {
  own.push_back({"keys", "FILE", "an epoch is these samples: each line is STEP,ROW,COL, or time=DATE,lat=N,lon=N"});
  own.push_back({"shuffle-keys", "", "in a new order in each epoch"});
  return own;
}

std::string split_of_keys(const Arguments& arguments, const Job& job) {
  return arguments.has("split") ? split_from(arguments, job) : "";
}

Stream stream_from(const Arguments& arguments, const Job& job, const Dataset& data) {
  StreamOptions options = stream_options_from(arguments);
  options.shuffle_keys = arguments.has("shuffle-keys");
  if (arguments.has("keys"))
    return data.stream_of(keys_in_file(arguments, job, data), split_of_keys(arguments, job), options);
  if (options.shuffle_keys) throw UsageError{"--shuffle-keys needs --keys FILE; a split's order is set by --shuffle"};
  return data.stream(split_from(arguments, job), options);
}

}  // namespace gridstream::cli
