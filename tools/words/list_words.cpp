#include "tools/words/list_words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text.hpp"

namespace gridstream::cli {

std::string number_in_words(double number) { return fmt::format("{:.7g}", number); }

std::string sizes_in_words(std::span<const Index> sizes, std::string_view separator) {
  return fmt::format("{}", fmt::join(sizes, separator));
}

std::string with_units(std::string_view text, std::string_view units) {
  return units.empty() ? std::string{text} : fmt::format("{} [{}]", text, units);
}

std::string positions_in_words(const ChannelAxis& axis, Index most) {
  std::vector<std::string> positions = axis.labels;
  if (positions.empty()) {
    for (const double value : axis.values) positions.push_back(number_in_words(value));
  }
  return with_units(fmt::format("{}: {}", axis.name, abridge(positions, most)), axis.units);
}

std::string members_in_words(const MembersReport& members) {
  std::vector<std::string> all;
  all.reserve(members.labels.size());
  for (std::vector<std::string> labels : members.labels) {
    for (std::size_t i = 0; i < labels.size(); ++i) labels[i].insert(0, members.names[i] + "=");
    all.push_back(join(labels, " "));
  }
  return fmt::format("{}: {}", all.size(), abridge(all, 6));
}

}  // namespace gridstream::cli
