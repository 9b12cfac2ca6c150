#include "storage/glob.hpp"

#include <fnmatch.h>

#include <iterator>

#include "core/fail.hpp"
#include "core/threads/interruption.hpp"
#include "storage/http/secrets.hpp"
#include "storage/side_by_side.hpp"

namespace gridstream {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
/// The root of a disk has one, which only its owner may enter.
constexpr std::string_view kRecoveryFolder = "lost+found";
constexpr Index kMostAlternatives = 100'000;

/// The place of the first of `letters`, from `from` on, that no backslash escapes.
std::size_t find_unescaped(std::string_view text, std::string_view letters, std::size_t from = 0) {
  for (std::size_t i = from; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (letters.find(text[i]) != kNowhere) {
      return i;
    }
  }
  return kNowhere;
}

std::string unescape(std::string_view text) {
  std::string literal;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) ++i;
    literal += text[i];
  }
  return literal;
}

/// The places of the first brace, of its own commas, and of the brace that closes it. Empty if there is no such pair.
std::vector<std::size_t> first_braces(std::string_view pattern) {
  std::vector<std::size_t> marks;
  Index depth = 0;
  for (auto at = find_unescaped(pattern, "{"); at != kNowhere; at = find_unescaped(pattern, "{,}", at + 1)) {
    if (pattern[at] == '{') ++depth;
    if (depth == 1) marks.push_back(at);
    if (pattern[at] == '}' && --depth == 0) return marks;
  }
  return {};
}

/// "a{b,c}" -> "ab" and "ac".
std::vector<std::string> expand_braces(const std::string& whole) {
  std::vector<std::string> done;
  std::vector<std::string> pending{whole};
  while (!pending.empty()) {
    std::string pattern = std::move(pending.back());
    pending.pop_back();
    const std::vector<std::size_t> marks = first_braces(pattern);
    for (std::size_t i = 0; i + 1 < marks.size(); ++i) {
      const std::string choice = pattern.substr(marks[i] + 1, marks[i + 1] - marks[i] - 1);
      pending.push_back(pattern.substr(0, marks.front()) + choice + pattern.substr(marks.back() + 1));
    }
    if (marks.empty()) done.push_back(std::move(pattern));
    if (std::ssize(done) + std::ssize(pending) > kMostAlternatives) {
      fail(ErrorCode::invalid_job, "{}: its braces make over {} names; use * in place of some", whole,
           kMostAlternatives);
    }
  }
  return done;
}

/// Adds what matches `pattern`, which has no braces, in `folder`, which is empty or ends in a slash.
void match_in(const std::string& folder, std::string_view pattern, IsUnit is_unit, std::vector<std::string>& matches) {
  Interruptible::poll();
  const std::size_t wildcard = find_unescaped(pattern, "*?[");
  if (wildcard == kNowhere) {
    std::string name = folder + unescape(pattern);
    const Location location = Location::of(name);
    if (location.exists() || (location.is_remote() && is_unit(location))) matches.push_back(std::move(name));
    return;
  }
  const std::size_t begin = pattern.rfind('/', wildcard) + 1;
  const std::size_t end = pattern.find('/', wildcard);
  const std::string step{pattern.substr(begin, end - begin)};
  const std::string inner = folder + unescape(pattern.substr(0, begin));
  const Location place = Location::of(inner);
  if (!place.is_folder()) return;

  std::vector<std::string> folders;  // In which the rest of the pattern is looked for.
  if (step == "**" && end != kNowhere) {
    folders.push_back(inner);
    walk_folder(place, is_unit, [&](const FoundEntry& entry) {
      if (entry.is_folder) folders.push_back(entry.location.shown + "/");
    });
  } else {
    for (const FolderEntry& entry : place.list(unescape(pattern.substr(begin, wildcard - begin)))) {
      if (::fnmatch(step.c_str(), entry.name.c_str(), FNM_PERIOD) != 0) continue;
      if (end == kNowhere) {
        matches.push_back(inner + entry.name);
      } else if (entry.is_folder && entry.name != kRecoveryFolder) {
        folders.push_back(inner + entry.name + "/");
      }
    }
  }
  add_side_by_side(
      std::ssize(folders), lanes_for(place.is_remote()), matches,
      [&](Index i, std::vector<std::string>& own) { match_in(folders[i], pattern.substr(end + 1), is_unit, own); });
}

bool is_hidden(const FolderEntry& entry) { return entry.name.starts_with('.') || entry.name == kRecoveryFolder; }

FoundEntry found_in(const Location& folder, const FolderEntry& entry, IsUnit is_unit) {
  Interruptible::poll();
  FoundEntry found{.location = folder.child(entry.name), .is_folder = entry.is_folder};
  found.is_unit = entry.is_folder && is_unit(found.location);
  return found;
}

bool is_entered(const FolderEntry& entry, const FoundEntry& found) {
  return entry.is_folder && !entry.is_link && !found.is_unit;
}

/// For a remote folder: what walk_folder() visits, in its order.
std::vector<FoundEntry> all_under(const Location& folder, IsUnit is_unit) {
  std::vector<FolderEntry> entries = folder.list();
  std::erase_if(entries, is_hidden);
  std::vector<std::vector<FoundEntry>> parts(entries.size());
  side_by_side(std::ssize(entries), kRemoteLanes, [&](Index i) {
    // A bucket answers this with the folder's first entries, which spares `is_unit` a request for each name it tries.
    if (entries[i].is_folder) (void)folder.child(entries[i].name + "/").is_folder();
    FoundEntry found = found_in(folder, entries[i], is_unit);
    if (is_entered(entries[i], found)) parts[i] = all_under(found.location, is_unit);
    parts[i].insert(parts[i].begin(), std::move(found));
  });
  std::vector<FoundEntry> all;
  for (std::vector<FoundEntry>& part : parts) std::move(part.begin(), part.end(), std::back_inserter(all));
  return all;
}

}  // namespace

void walk_folder(const Location& folder, IsUnit is_unit, FunctionRef<void(const FoundEntry&)> visit) {
  if (folder.is_remote()) {
    for (const FoundEntry& found : all_under(folder, is_unit)) visit(found);
    return;
  }
  for (const FolderEntry& entry : folder.list()) {
    if (is_hidden(entry)) continue;
    const FoundEntry found = found_in(folder, entry, is_unit);
    visit(found);
    if (is_entered(entry, found)) walk_folder(found.location, is_unit, visit);
  }
}

bool is_glob(std::string_view text) { return text.find_first_of("*?[{") != kNowhere; }

std::string escape_glob(std::string_view literal) {
  std::string escaped;
  for (const char letter : literal) {
    if (std::string_view{"*?[]{}\\"}.find(letter) != kNowhere) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::vector<std::string> expand_glob(const std::string& pattern, IsUnit is_unit) {
  const std::vector<std::string> plains = expand_braces(pattern);
  for (const std::string& plain : plains) http::share_secrets(pattern, plain);
  std::vector<std::string> matches;
  add_side_by_side(std::ssize(plains), lanes_for(is_url(pattern)), matches,
                   [&](Index i, std::vector<std::string>& own) { match_in("", plains[i], is_unit, own); });
  return matches;
}

}  // namespace gridstream
