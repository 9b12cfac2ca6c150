#include "readers/catalogue/variables/members.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "core/text.hpp"
#include "readers/catalogue/time/timeline.hpp"

namespace gridstream {
namespace {

std::tuple<bool, double, std::string, std::string> rank_of_label(const std::string& label) {
  if (const auto number = parse_number(label); number && std::isfinite(*number)) return {false, *number, "", ""};
  return {true, 0, natural_key(label), label};
}

/// A member's labels under some of its names.
Labels labels_named(const Members& members, Index member, const std::vector<std::string>& names) {
  Labels labels;
  labels.reserve(names.size());
  for (const std::string& name : names) labels.push_back(members.labels[member][members.place_of(name).value()]);
  return labels;
}

}  // namespace

bool is_same_label(const std::string& a, const std::string& b) { return rank_of_label(a) == rank_of_label(b); }

bool LabelOrder::operator()(const Labels& a, const Labels& b) const {
  const auto is_less = [](const std::string& x, const std::string& y) {
    return x != y && rank_of_label(x) < rank_of_label(y);
  };
  return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(), is_less);
}

std::optional<Index> Members::place_of(const std::string& name) const {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return found - names.begin();
}

std::optional<Index> Members::find(const Members& others, Index other) const {
  const auto [first, last] =
      std::equal_range(labels.begin(), labels.end(), labels_named(others, other, names), LabelOrder{});
  if (first == last) return std::nullopt;
  return first - labels.begin();
}

std::vector<std::string> Members::labels_under(Index place) const {
  std::set<Labels, LabelOrder> different;
  for (const Labels& own : labels) different.insert(Labels{own[place]});
  std::vector<std::string> found;
  found.reserve(different.size());
  for (const Labels& one : different) found.push_back(one[0]);
  return found;
}

std::string Members::describe(Index member) const {
  std::vector<std::string> parts;
  parts.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) parts.push_back(names[i] + "=" + labels[member][i]);
  return join(parts, ",");
}

std::optional<Members> combine_members(const Members& a, const Members& b) {
  std::vector<std::string> shared;
  std::vector<std::string> added;
  for (const std::string& name : b.names) (a.place_of(name) ? shared : added).push_back(name);
  std::map<Labels, std::vector<Labels>, LabelOrder> endings;
  for (Index member = 0; member < b.count(); ++member)
    endings[labels_named(b, member, shared)].push_back(labels_named(b, member, added));

  Members both{a.names, {}};
  both.names.insert(both.names.end(), added.begin(), added.end());
  for (Index member = 0; member < a.count(); ++member) {
    for (const Labels& ending : endings[labels_named(a, member, shared)]) {
      Labels& labels = both.labels.emplace_back(a.labels[member]);
      labels.insert(labels.end(), ending.begin(), ending.end());
    }
    if (both.count() > kMostMembers) return std::nullopt;
  }
  std::sort(both.labels.begin(), both.labels.end(), LabelOrder{});
  return both;
}

}  // namespace gridstream
