#include "readers/catalogue/variables/variable_choice.hpp"

#include <map>

#include "config/derived.hpp"
#include "config/packing.hpp"
#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "readers/cf/describe.hpp"
#include "readers/cf/grids/same_cells.hpp"
#include "readers/formats/container.hpp"

namespace gridstream {
namespace {

constexpr Index kNamesInNote = 6;

bool has_steps(const Listed& listed) { return listed.occurrences[0].stored.time->kind != TimeAxis::Kind::none; }

std::string_view qualifiers_in(std::string_view name) { return name.substr(without_qualifiers(name).size()); }

void require_readable(const Listed& listed) {
  for (const Occurrence& occurrence : listed.occurrences) {
    const Description& description = *occurrence.stored.description;
    if (description.problem.empty()) continue;
    fail(ErrorCode::unsupported, "{}: cannot read variable '{}': {}", occurrence.file->shown, description.name,
         description.problem);
  }
}

/// By their names or by their coordinates. Whether they truly agree is checked later, with a message.
bool meant_as_one(const Grid& a, const Grid& b) {
  if (a.y.size() != b.y.size() || a.x.size() != b.x.size()) return false;
  std::string difference;
  return (a.y.name == b.y.name && a.x.name == b.x.name) || (a.y.has_coordinates && find_cells(a, b, difference));
}

/// The variables of the grid that has most cells over all of them, among the grids that have marked axes if any do.
std::vector<Listed*> on_main_grid(const std::vector<Listed*>& readable) {
  struct Group {
    const Grid* grid;
    bool is_marked = false;
    Index cells = 0;
    std::vector<Listed*> members;
  };
  std::vector<Group> groups;
  for (Listed* listed : readable) {
    const Description& description = listed->description();
    const Grid& grid = *description.grid;
    auto group =
        std::find_if(groups.begin(), groups.end(), [&](const Group& known) { return meant_as_one(*known.grid, grid); });
    if (group == groups.end()) group = groups.insert(group, {&grid});
    group->is_marked = group->is_marked || !(description.by_position || description.is_gridless());
    group->cells += grid.y.size() * grid.x.size();
    group->members.push_back(listed);
  }
  return std::max_element(groups.begin(), groups.end(),
                          [](const Group& a, const Group& b) {
                            return std::pair{a.is_marked, a.cells} < std::pair{b.is_marked, b.cells};
                          })
      ->members;
}

/// Says a thing once for all the variables that it is true of.
class Remarks {
 public:
  /// The note is "`where`: `before` names `after`". The first `where` counts.
  void add(const std::string& where, const std::string& before, const std::string& name, const std::string& after) {
    auto& [first_where, names] = remarks_[{before, after}];
    if (names.empty()) first_where = where;
    if (names.empty() || names.back() != "'" + name + "'") names.push_back("'" + name + "'");
  }

  void report(Reporter& reporter) const {
    for (const auto& [words, subjects] : remarks_) {
      reporter.note(fmt::format("{}: {} {}{}", subjects.first, words.first, abridge(subjects.second, kNamesInNote),
                                words.second));
    }
  }

 private:
  std::map<std::pair<std::string, std::string>, std::pair<std::string, std::vector<std::string>>> remarks_;
};

class VariableChooser {
 public:
  VariableChooser(Contents contents, const Field& field, const JobOrigin& origin, Reporter& reporter)
      : skipped_(std::move(contents.skipped)),
        where_(std::move(contents.where)),
        field_(field),
        origin_(origin),
        reporter_(reporter) {
    for (Listed& variable : contents.variables) {
      if (is_taken_whole(variable)) {
        all_.push_back({variable.name + std::string{kAnyKind}, std::move(variable.occurrences)});
        continue;
      }
      for (Listed& kind : split_into_kinds(std::move(variable))) all_.push_back(std::move(kind));
    }
    for (Listed& listed : all_)
      by_last_part_[std::string{base_name(without_qualifiers(listed.name))}].push_back(&listed);
  }

  Choice choose() {
    const std::vector<Listed*> wanted = field_.vars.empty() ? by_default() : by_name();
    std::map<const Listed*, Index> uses;
    for (const Listed* listed : wanted) {
      require_readable(*listed);
      remark_on(*listed);
      ++uses[listed];
    }
    check_packing_names();
    remarks_.report(reporter_);

    Choice choice;
    for (const Listed& listed : all_) {
      if (uses.contains(&listed) || listed.description().auxiliary) continue;
      const Occurrence& first = listed.occurrences[0];
      choice.others.push_back({listed.name, first.file, under_name(first.stored.description, listed.name)});
    }
    choice.others.insert(choice.others.end(), skipped_.begin(), skipped_.end());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      Listed& listed = *wanted[i];
      ChosenVariable& chosen = choice.chosen.emplace_back(ChosenVariable{listed.name, listed.name});
      if (!field_.vars.empty()) chosen.name = field_.vars[i].as.empty() ? field_.vars[i].stored : field_.vars[i].as;
      if (--uses[&listed] > 0) {
        chosen.occurrences = listed.occurrences;
      } else {
        chosen.occurrences = std::move(listed.occurrences);
      }
    }
    return choice;
  }

 private:
  [[nodiscard]] bool is_taken_whole(const Listed& variable) const {
    return std::any_of(field_.vars.begin(), field_.vars.end(), [&](const VariableName& name) {
      return qualifiers_in(name.stored) == kAnyKind && names_variable(without_qualifiers(name.stored), variable.name);
    });
  }

  /// The variables on the main grid; those with steps, if any have.
  std::vector<Listed*> by_default() {
    std::vector<Listed*> readable;
    for (Listed& listed : all_) {
      const Description& description = listed.description();
      if (description.grid) {
        readable.push_back(&listed);
      } else {
        remarks_.add(listed.occurrences[0].file->shown, "cannot read, and so leaves out,", listed.name,
                     ": " + description.problem);
      }
    }
    if (readable.empty()) {
      if (!all_.empty()) require_readable(all_[0]);
      fail(ErrorCode::unsupported,
           "{}: no variable lies on a grid of rows and columns, or on a list of cells with a latitude and a longitude "
           "each; for a list without them, give `vars` and dims = {{ y = \"none\", x = \"NAME\" }}",
           where_);
    }
    std::vector<Listed*> chosen = on_main_grid(readable);
    const bool any_steps =
        std::any_of(chosen.begin(), chosen.end(), [](const Listed* listed) { return has_steps(*listed); });
    if (any_steps) std::erase_if(chosen, [](const Listed* listed) { return !has_steps(*listed); });

    const std::set<const Listed*> is_chosen(chosen.begin(), chosen.end());
    std::vector<std::string> left_out;
    for (const Listed* listed : readable) {
      if (!is_chosen.contains(listed)) left_out.push_back(listed->name);
      if (listed->name != listed->description().name)
        remarks_.add(where_, "one name means different things in these files, so they go by", listed->name, "");
    }
    if (!left_out.empty()) {
      reporter_.note(fmt::format("{}: using the {} on the main grid, {}, and leaving out {}; choose with `vars`",
                                 where_, any_steps ? "variables that change with time" : "variables",
                                 format_shape(*chosen[0]->description().grid), abridge(left_out, kNamesInNote)));
    }
    return chosen;
  }

  /// Names with qualifiers go first, since a plain one then means the kind that they leave.
  std::vector<Listed*> by_name() {
    std::vector<Listed*> wanted(field_.vars.size());
    std::set<const Listed*> taken;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const std::string& written = field_.vars[i].stored;
      if (without_qualifiers(written) == written) continue;
      wanted[i] = find(written, {});
      taken.insert(wanted[i]);
    }
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i] == nullptr) wanted[i] = find(field_.vars[i].stored, taken);
    }
    return wanted;
  }

  /// By its whole path; else by its last part, if that is unique.
  [[nodiscard]] std::vector<Listed*> kinds_named(std::string_view plain) const {
    const auto found = by_last_part_.find(base_name(plain));
    if (found == by_last_part_.end()) return {};
    std::vector<Listed*> by_path;
    std::vector<Listed*> in_groups;
    for (Listed* listed : found->second) {
      const std::string_view path = without_qualifiers(listed->name);
      if (path == plain.substr(plain.starts_with('/') ? 1 : 0)) by_path.push_back(listed);
      if (names_variable(plain, path)) in_groups.push_back(listed);
    }
    return by_path.empty() ? in_groups : by_path;
  }

  [[nodiscard]] Listed* find(const std::string& written, const std::set<const Listed*>& taken) const {
    const std::vector<Listed*> kinds = kinds_named(without_qualifiers(written));
    std::vector<Listed*> fitting;
    std::set<std::string_view> paths;
    for (Listed* listed : kinds) paths.insert(without_qualifiers(listed->name));
    if (paths.size() != 1) fail_to_find(written, kinds);
    for (Listed* listed : kinds) {
      if (qualifiers_in(listed->name) == qualifiers_in(written)) return listed;
      if (fits_qualifiers(*listed, written)) fitting.push_back(listed);
    }
    if (fitting.empty()) fail_to_find(written, kinds);
    std::vector<Listed*> left = fitting;
    if (left.size() > 1) std::erase_if(left, [&](const Listed* listed) { return taken.contains(listed); });
    if (left.size() != 1) fail_ambiguous(written, fitting);
    return left[0];
  }

  [[nodiscard]] std::string at_vars(const std::string& files) const {
    return origin_.file.has_filename() ? locate(origin_, key_of(field_, "vars")) + ": " + files : files;
  }

  [[noreturn]] void fail_to_find(const std::string& written, const std::vector<Listed*>& near) const {
    std::vector<std::string> names;
    names.reserve(near.size());
    for (const Listed* listed : near) names.push_back(listed->name);
    if (near.empty()) {
      for (const Listed& listed : all_) names.push_back(listed.name);
      for (const OtherVariable& other : skipped_) names.push_back(other.name);
    }
    for (const Derived& derived : field_.derived) names.push_back(derived.name);
    names.insert(names.end(), field_.computed.begin(), field_.computed.end());
    std::erase(names, written);
    const std::string in_expression = locate_in_derived(field_, written, origin_);
    const bool looks_computed =
        !in_expression.empty() && (written.find('.') != std::string::npos || written == "area_weight");
    fail(ErrorCode::not_found, "{}: no variable '{}'; {}{}",
         in_expression.empty() ? at_vars(where_) : in_expression + ": " + where_, written,
         looks_computed ? "if it is computed, list it in computed; or " : "", suggest(written, names));
  }

  [[noreturn]] void fail_ambiguous(const std::string& written, const std::vector<Listed*>& kinds) const {
    std::vector<std::string> examples;
    examples.reserve(kinds.size());
    for (const Listed* kind : kinds)
      examples.push_back(fmt::format("'{}' in {}", kind->name, kind->occurrences[0].file->shown));
    const bool differ_in_a_value = kinds[0]->name.find('=') != std::string::npos;
    fail(ErrorCode::bad_data,
         "{}: '{}' means different things, which are not one series: {}; write those names in `vars`, "
         "as in vars = [\"{}\", {{ other = \"{}\" }}]{}",
         at_vars(files_of(kinds[0]->occurrences[0], kinds[1]->occurrences[0])), written, abridge(examples, 4),
         kinds[0]->name, kinds[1]->name,
         differ_in_a_value ? fmt::format("; '{}{}' ignores scalar coordinates, and `samples` makes samples of members",
                                         without_qualifiers(written), kAnyKind)
                           : "");
  }

  void remark_on(const Listed& listed) {
    if (const Description& first = listed.description(); first.by_position) {
      reporter_.note(fmt::format(
          "{}: nothing marks y and x, so they are the last two dimensions, {} and {}; change that with `dims`", where_,
          first.grid->y.name, first.grid->x.name));
    }
    std::set<const Description*> seen;
    for (const Occurrence& occurrence : listed.occurrences) {
      const Description& description = *occurrence.stored.description;
      if (!seen.insert(&description).second) continue;
      if (description.grid->moves) {
        reporter_.note(fmt::format(
            "{}: the grid moves between steps, so a job on it cannot use positions, write predictions or be frozen",
            where_));
      }
      if (!description.other_spellings.empty()) {
        remarks_.add(occurrence.file->shown, "applying " + description.other_spellings + " to", listed.name,
                     "; if that is wrong, say what holds with `packing`");
      }
      if (!description.remark.empty())
        remarks_.add(occurrence.file->shown, "in", listed.name, ", " + description.remark);
      if (!description.lead_dimension.empty()) {
        remarks_.add(occurrence.file->shown, "the times of", listed.name,
                     fmt::format(" are the starts of forecast runs, and each map is valid later by its '{}'",
                                 description.lead_dimension));
      }
    }
  }

  void check_packing_names() const {
    std::vector<std::string> names;
    names.reserve(all_.size() + skipped_.size());
    for (const Listed& listed : all_) names.emplace_back(without_qualifiers(listed.name));
    for (const OtherVariable& other : skipped_) names.push_back(other.name);
    for (const StatedPacking& entry : field_.packing) {
      for (const std::string& written : entry.vars) {
        if (std::any_of(names.begin(), names.end(),
                        [&](const std::string& name) { return names_variable(written, name); }))
          continue;
        fail_at(origin_, key_of(field_, "packing"),
                fmt::format("the files have no variable '{}'; {}", written, suggest(written, names)));
      }
    }
  }

  std::vector<Listed> all_;  ///< One for each kind.
  std::map<std::string, std::vector<Listed*>, std::less<>> by_last_part_;
  std::vector<OtherVariable> skipped_;
  std::string where_;
  const Field& field_;
  const JobOrigin& origin_;
  Reporter& reporter_;
  Remarks remarks_;
};

}  // namespace

Choice choose_variables(Contents contents, const Field& field, const JobOrigin& origin, Reporter& reporter) {
  return VariableChooser{std::move(contents), field, origin, reporter}.choose();
}

}  // namespace gridstream
