#include "tools/flags/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cxxopts.hpp>

#include "core/text.hpp"

namespace gridstream::cli {
namespace {

/// Before cxxopts sees the words, so that a misspelt flag gets a suggestion.
void check_spelling(const Flags& flags, std::vector<std::string>& words) {
  std::vector<std::string> known;
  known.reserve(flags.size());
  for (const Flag& flag : flags) known.push_back("--" + flag.name);
  for (std::string& word : words) {
    if (word == "--") return;
    if (word == "--normalize") word = "--normalise";
    const std::string name = word.substr(0, word.find('='));
    if (name.starts_with("--") && std::find(known.begin(), known.end(), name) == known.end()) {
      throw UsageError{fmt::format("there is no flag {}; {}", name, suggest(name, known))};
    }
  }
}

}  // namespace

Arguments::Arguments(const Flags& flags, std::vector<std::string> words) {
  check_spelling(flags, words);
  cxxopts::Options options{"gridstream"};
  for (const Flag& flag : flags) {
    const std::string names = flag.letter.empty() ? flag.name : flag.letter + "," + flag.name;
    options.add_options()(
        names, "",
        flag.value.empty() ? std::shared_ptr<cxxopts::Value>{cxxopts::value<bool>()} : cxxopts::value<std::string>());
  }
  std::vector<const char*> pointers{"gridstream"};
  for (const std::string& word : words) pointers.push_back(word.c_str());
  try {
    const cxxopts::ParseResult result = options.parse(static_cast<int>(pointers.size()), pointers.data());
    for (const cxxopts::KeyValue& given : result.arguments()) values_[given.key()].push_back(given.value());
    for (const Flag& flag : flags) {
      if (flag.value.empty() && has(flag.name) && !result[flag.name].as<bool>()) values_.erase(flag.name);
    }
    positional_ = result.unmatched();
  } catch (const std::exception& error) {
    throw UsageError{error.what()};
  }
}

std::vector<std::string> Arguments::all(const std::string& flag) const {
  return has(flag) ? values_.at(flag) : std::vector<std::string>{};
}

std::string Arguments::required(const std::string& flag) const {
  if (!has(flag) || values_.at(flag).back().empty()) throw UsageError{fmt::format("--{} is needed", flag)};
  return values_.at(flag).back();
}

std::optional<Index> Arguments::integer(const std::string& flag, Index least, Index most) const {
  if (!has(flag)) return std::nullopt;
  const auto value = parse_integer(required(flag));
  if (value && *value >= least && *value <= most) return value;
  const std::string range =
      most >= kHuge ? fmt::format("of at least {}", least) : fmt::format("from {} to {}", least, most);
  throw UsageError{fmt::format("--{}: '{}' is not a whole number {}", flag, required(flag), range)};
}

std::optional<double> Arguments::number(const std::string& flag, double least) const {
  if (!has(flag)) return std::nullopt;
  const auto value = parse_number(required(flag));
  if (value && *value >= least && *value < 1e9) return value;
  throw UsageError{fmt::format("--{}: '{}' is not a number of at least {}", flag, required(flag), least)};
}

}  // namespace gridstream::cli
