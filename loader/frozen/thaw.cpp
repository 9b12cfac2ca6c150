#include "loader/frozen/thaw.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/derived.hpp"
#include "config/spans.hpp"
#include "config/validate.hpp"
#include "core/text.hpp"
#include "readers/catalogue/variables/slices.hpp"
#include "readers/cf/values/units.hpp"

namespace gridstream {
namespace {

using Role = ThawedJob::Role;

bool needs_files(const FrozenField& field) {
  return std::any_of(field.variables.begin(), field.variables.end(),
                     [](const FrozenVariable& variable) { return variable.source == FrozenVariable::Source::files; });
}

/// Sets the keys that make a model's tensor of a field's values, wherever those come from.
void inherit_form(const Field& trained, Field& field) {
  field.name = trained.name;
  field.times = trained.times;
  field.computed = trained.computed;
  field.transform = trained.transform;
  field.subsample = trained.subsample;
  field.dtype = trained.dtype;
  field.mask = trained.mask;
  field.margin = trained.margin;
  if (field.grid == GridUse::same) field.grid = trained.grid;
}

class Thawer {
 public:
  Thawer(const FrozenFile& frozen, const Job& given) : frozen_(frozen), trained_(frozen.job()), given_(given) {}

  [[nodiscard]] ThawedJob thaw() const {
    ThawedJob thawed{given_};
    Job& job = thawed.job;
    job.frozen.clear();
    job.frozen_part.clear();
    job.fields.clear();
    if (!has_key("memory", given_.memory.host_bytes != Memory{}.host_bytes))
      job.memory.host_bytes = trained_.memory.host_bytes;
    refuse_if(given_.statistics != StatisticsOptions{}, "statistics");
    refuse_if(given_.grid.has_value(), "grid");
    job.grid = StatedGrid{.like = frozen_.path()};  // No field need have it now.
    job.statistics.file = frozen_.path();
    job.patch = patch();
    for (const Field& field : given_.fields) require_known(field);
    for (const Role role : {Role::input, Role::output}) {
      for (const Field& trained : trained_.fields) {
        if ((role_of(trained) == Role::output) != (role == Role::output)) continue;
        ThawedJob::FieldUse& use = thawed.fields.emplace_back(ThawedJob::FieldUse{role_of(trained)});
        const Field& field = job.fields.emplace_back(use.role == Role::input ? input(trained) : without_data(trained));
        if (use.role == Role::input) find_variables_in_files(field, use);
      }
    }
    for (Field& field : job.fields) {
      const auto is_partner = [&](const Field& other) { return other.name == field.subsample.apart_from; };
      const auto partner = std::find_if(job.fields.begin(), job.fields.end(), is_partner);
      if (partner != job.fields.end() && partner->subsample.method != Subsample::Method::points)
        field.subsample.apart_from.clear();
    }
    const Region& region = given_.splits[0].region;
    thawed.has_own_region =
        has_key(key_of(given_.splits[0], "region"), region.lat || region.lon || region.y || region.x);
    job.splits = {split(job.patch, thawed.has_own_region)};
    thawed.has_own_region = thawed.has_own_region || !given_.splits[0].select.empty();
    return thawed;
  }

 private:
  /// A job file may set a key to its default, as with samples = [].
  [[nodiscard]] bool has_key(const std::string& key, bool differs_from_default) const {
    return differs_from_default || given_.origin.lines.contains(key);
  }

  void refuse_if(bool is_set, const std::string& key) const {
    if (is_set) fail_at(given_.origin, key, "is fixed by the frozen job; remove it");
  }

  [[nodiscard]] const Field* given_field(const std::string& name) const {
    const auto found =
        std::find_if(given_.fields.begin(), given_.fields.end(), [&](const Field& one) { return one.name == name; });
    return found == given_.fields.end() ? nullptr : &*found;
  }

  [[nodiscard]] Role role_of(const Field& trained) const {
    if (given_field(trained.name) != nullptr) return Role::input;
    return needs_files(*frozen_.record().find(trained.name)) ? Role::output : Role::kept;
  }

  void require_known(const Field& field) const {
    if (frozen_.record().find(field.name) != nullptr) return;
    std::vector<std::string> names;
    names.reserve(trained_.fields.size());
    for (const Field& trained : trained_.fields) names.push_back(trained.name);
    fail_at(given_.origin, "field." + field.name,
            fmt::format("{} has no such field; {}", frozen_.path(), suggest(field.name, names)));
  }

  [[nodiscard]] Patch patch() const {
    refuse_if(given_.patch != Patch{.size = given_.patch.size}, "patch");
    Patch patch = trained_.patch;
    patch.shared = false;
    if (given_.patch.size) patch.size = given_.patch.size;
    return patch;
  }

  /// The fields' choice of sites is part of the job's grid, and no word about files.
  void choose_sites(Split& split) const {
    const FrozenRecord& record = frozen_.record();
    const FrozenField* giver = record.stated_grid ? &*record.stated_grid : record.find(record.grid_field);
    if (giver == nullptr || !giver->grid.y.empty() || split.select.contains(giver->grid.x)) return;
    for (const Field& field : trained_.fields) {
      const std::vector<std::string> names = selected_labels(field, giver->grid.x);
      if (names.empty()) continue;
      std::vector<std::string>& chosen = split.select.try_emplace(giver->grid.x, names).first->second;
      std::erase_if(chosen, [&](const std::string& name) { return std::count(names.begin(), names.end(), name) == 0; });
    }
  }

  [[nodiscard]] Split split(const Patch& patch, bool has_own_region) const {
    if (given_.splits.size() > 1) fail_at(given_.origin, "split", "a frozen job has one split; remove the others");
    Split split = given_.splits[0];
    refuse_if(split.min_valid > 0, key_of(split, "min_valid"));
    refuse_if(split.importance.has_value(), key_of(split, "importance"));
    refuse_if(split.augment.has_value(), key_of(split, "augment"));
    if (!has_own_region) split.region = trained_.splits[find_split(trained_, frozen_.record().split)].region;
    choose_sites(split);

    const auto size = patch.size.value_or(patch.align);
    const bool can_tile = (size[0] == Patch::kFull || size[0] % patch.align[0] == 0) &&
                          (size[1] == Patch::kFull || size[1] % patch.align[1] == 0);
    if (can_tile && !has_key(key_of(split, "order"), split.per_step || split.weight != Split::Weight::uniform))
      split.order = Split::Order::tiles;
    if (split.order != Split::Order::tiles || given_.patch.size || has_key(key_of(split, "halo"), split.halo != 0))
      return split;
    for (const Split& trained : trained_.splits) split.halo = std::max(split.halo, trained.halo);
    return split;
  }

  /// A static variable comes from the frozen file, unless `vars` names it, or the field has no others.
  void find_variables_in_files(const Field& field, ThawedJob::FieldUse& use) const {
    const Field& given = *given_field(field.name);
    const FrozenField& frozen = *frozen_.record().find(field.name);
    const auto named_as = [&](const std::string& name) {
      return std::find_if(given.vars.begin(), given.vars.end(), [&](auto& one) { return name_in_field(one) == name; });
    };
    const auto want = [&](const std::string& name, const std::string& stored) {
      use.in_files.push_back({named_as(name) != given.vars.end() ? named_as(name)->stored : stored, name});
    };
    check_derived(field, given_.origin);
    std::vector<std::string> names;
    for (const FrozenVariable& variable : frozen.variables) {
      if (variable.source >= FrozenVariable::Source::derived) continue;
      if (const Derived* derived = find_derived(given, variable.name)) {
        use.remade.insert(variable.name);
        for (const Expression::Name& name : expand(field, *derived).names) {
          const bool is_itself = name.variable == variable.name;
          if (!is_itself && frozen.find(name.variable) != nullptr) continue;
          if (use.ingredients.emplace(name.variable, variable.name).second)
            want(names.emplace_back(name.variable), is_itself ? variable.stored : name.variable);
        }
        continue;
      }
      names.push_back(variable.name);
      const bool is_named = named_as(variable.name) != given.vars.end();
      if (is_named || variable.source == FrozenVariable::Source::files || !needs_files(frozen))
        want(variable.name, variable.stored);
    }
    if (use.in_files.empty()) fail_at(given_.origin, key_of(given, "files"), "the field reads none; leave it out");
    for (const VariableName& variable : given.vars) {
      const std::string& name = name_in_field(variable);
      if (std::find(names.begin(), names.end(), name) != names.end()) continue;
      fail_at(given_.origin, key_of(given, "vars"),
              fmt::format(
                  R"(the frozen field reads no variable '{}'; write the job's name first, like {{ {} = "{}" }}; {})",
                  name, names[0], variable.stored, suggest(name, names)));
    }
  }

  /// A new `derived` makes a stored variable of the training from others. Only its namesake gets a sum that it had.
  void inherit_derived(const Field& trained, Field& field) const {
    for (Derived& derived : field.derived) {
      const std::string key = key_of(field, "derived." + derived.name);
      const FrozenVariable* frozen = frozen_.record().find(field.name)->find(derived.name);
      refuse_if(find_derived(trained, derived.name) != nullptr, key);
      if (frozen == nullptr) continue;
      if (!same_units(usual_spelling(derived.units), usual_spelling(frozen->units)))
        fail_at(given_.origin, key,
                fmt::format("is in {}, and was frozen in {}; convert it", derived.units, frozen->units));
      derived.units = frozen->units;
      const Expression expression = parse_expression(derived.expression);
      if (std::ranges::count(expression.names, derived.name, &Expression::Name::variable) > 0) continue;
      field.accumulate.erase(derived.name);
      field.average.erase(derived.name);
    }
    field.derived.insert(field.derived.end(), trained.derived.begin(), trained.derived.end());
  }

  /// Those that are channels, by the names that the job gives them.
  [[nodiscard]] std::vector<VariableName> given_variables(const std::string& field) const {
    std::vector<VariableName> names;
    for (const FrozenVariable& variable : frozen_.record().find(field)->variables) {
      if (variable.is_given && variable.source != FrozenVariable::Source::computed) names.push_back({variable.name});
    }
    return names;
  }

  /// The keys that describe files stay as they are given.
  [[nodiscard]] Field input(const Field& trained) const {
    Field field = *given_field(trained.name);
    const auto is_given = [&](const char* key, bool differs) { return has_key(key_of(field, key), differs); };
    refuse_if(is_given("times", !field.times.empty()), key_of(field, "times"));
    refuse_if(is_given("computed", !field.computed.empty()), key_of(field, "computed"));
    refuse_if(is_given("transform", !field.transform.empty()), key_of(field, "transform"));
    refuse_if(is_given("subsample", field.subsample.method != Subsample::Method::none), key_of(field, "subsample"));
    refuse_if(is_given("dtype", field.dtype != DType::float32), key_of(field, "dtype"));
    refuse_if(is_given("mask", field.mask), key_of(field, "mask"));
    refuse_if(is_given("margin", field.margin != 0), key_of(field, "margin"));
    refuse_if(field.grid != GridUse::same && (field.grid == GridUse::own) != (trained.grid == GridUse::own),
              key_of(field, "grid"));
    inherit_form(trained, field);
    field.vars = given_variables(trained.name);
    if (!is_given("samples", !field.samples.empty())) field.samples = trained.samples;
    if (!is_given("runs", field.runs != RunChoice::none)) field.runs = trained.runs;
    if (!is_given("delay", field.delay.count() != 0) && field.runs != RunChoice::none) field.delay = trained.delay;
    if (!field.match && field.tolerance.count() == 0) {
      field.match = trained.match;
      field.tolerance = trained.tolerance;
    }
    const auto is_summed = [&](const std::string& name) { return sum_length_for(field, name) != nullptr; };
    for (const auto& sum : trained.accumulate) {
      if (!is_summed(sum.first)) field.accumulate.insert(sum);
    }
    for (const auto& sum : trained.average) {
      if (!is_summed(sum.first)) field.average.insert(sum);
    }
    inherit_derived(trained, field);
    return field;
  }

  [[nodiscard]] Field without_data(const Field& trained) const {
    Field field{.vars = given_variables(trained.name)};
    inherit_form(trained, field);
    if (!field.vars.empty()) field.files = {frozen_.path()};
    if (role_of(trained) == Role::kept) field.derived = trained.derived;
    // No batch tells which points a model's values are for.
    if (role_of(trained) == Role::output && field.subsample.method == Subsample::Method::points) field.subsample = {};
    return field;
  }

  const FrozenFile& frozen_;
  const Job trained_;
  const Job& given_;
};

}  // namespace

ThawedJob thaw(const FrozenFile& frozen, const Job& given) { return Thawer{frozen, given}.thaw(); }

}  // namespace gridstream
