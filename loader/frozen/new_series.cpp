#include "loader/frozen/new_series.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "gridstream/error.hpp"
#include "loader/frozen/conform.hpp"

namespace gridstream {
namespace {

using Origin = FrozenVariable::Source;

std::vector<Index> all_channels_of(const FrozenVariable& variable) {
  std::vector<Index> channels(variable.channels.size());
  std::iota(channels.begin(), channels.end(), 0);
  return channels;
}

/// The field with just these variables, and no key about another.
Field with_only(Field field, std::vector<VariableName> vars) {
  const auto is_absent = [&](const std::string& name) {
    return name != "*" && std::none_of(vars.begin(), vars.end(), [&](const auto& one) { return one.as == name; });
  };
  std::erase_if(field.spans, [&](const auto& span) { return is_absent(span.first); });
  std::erase_if(field.static_vars, is_absent);
  field.vars = std::move(vars);
  return field;
}

class NewSeriesOpener {
 public:
  NewSeriesOpener(const NewSeriesRequest& request, Catalogue& catalogue, Differences& differences)
      : request_(request), frozen_(request.frozen), catalogue_(catalogue), differences_(differences) {}

  std::optional<Series> open() {
    std::optional<Series> opened = open_what_is_there();
    if (!opened) return std::nullopt;
    request_.join_seam(*opened);
    std::vector<std::vector<Index>> channels;
    for (const FrozenVariable& variable : frozen_.variables) {
      const Variable* own = read_as_frozen(*opened, variable);
      channels.push_back(own != nullptr ? compare(*opened, *own, variable) : all_channels_of(variable));
    }
    std::vector<std::pair<FrozenVariable, std::vector<Index>>> ingredients;
    for (const auto& [name, product] : request_.use.ingredients) {
      const Variable* own = opened->variable_named(name);
      if (own == nullptr) continue;
      const FrozenVariable wanted = as_ingredient(*opened, *own, *frozen_.find(product));
      ingredients.emplace_back(wanted, compare(*opened, *own, wanted));
    }
    const std::shared_ptr<const Grid> grid = choose_grid(*opened);
    if (differs_) return std::nullopt;

    lay_on_grid(*opened, grid);
    Series series = *opened;
    series.variables.clear();
    series.channels.clear();
    for (std::size_t i = 0; i < frozen_.variables.size(); ++i) {
      const FrozenVariable& variable = frozen_.variables[i];
      if (const Variable* own = read_as_frozen(*opened, variable)) {
        add_as_frozen(series, *own, variable, channels[i]);
      } else if (variable.source == Origin::frozen_file && !request_.use.remade.contains(variable.name)) {
        Series one{.grid = request_.arrays.grid, .variables = {request_.arrays.variables[i]}};
        lay_on_grid(one, grid);
        add_as_frozen(series, std::move(one.variables[0]), variable, channels[i]);
      }
    }
    for (const auto& [wanted, found] : ingredients)
      add_as_frozen(series, *opened->variable_named(wanted.name), wanted, found);
    return series;
  }

 private:
  /// Null if the new files do not give it as it is. What is derived may have the name of a stored variable.
  [[nodiscard]] const Variable* read_as_frozen(const Series& opened, const FrozenVariable& variable) const {
    if (variable.source >= Origin::derived || request_.use.remade.contains(variable.name)) return nullptr;
    return opened.variable_named(variable.name);
  }

  void add(const std::string& cause) {
    differences_.add(frozen_.name, cause);
    differs_ = true;
  }

  /// The catalogue stops at the first variable that is lacking, so then each is looked for by itself.
  std::optional<Series> open_what_is_there() {
    Field whole = request_.field;
    whole.vars = request_.use.in_files;
    try {
      return catalogue_.open(whole);
    } catch (const Error& error) {
      if (!is_lacking_variable(error)) throw;
    }
    std::vector<VariableName> present;
    for (const VariableName& variable : request_.use.in_files) {
      try {
        catalogue_.open(with_only(request_.field, {variable}));
        present.push_back(variable);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::interrupted) throw;
        if (!is_lacking_variable(error)) {
          present.push_back(variable);
          continue;
        }
        const std::string_view message = error.what();
        add(fmt::format(
            R"('{0}' is missing: the files have {1}; give its name there, like vars = {{ "{0}" = "NAME" }})",
            variable.as, message.substr(message.find(kNoVariable))));
      }
    }
    if (present.empty()) return std::nullopt;
    return catalogue_.open(with_only(request_.field, std::move(present)));
  }

  static constexpr std::string_view kNoVariable = "no variable '";

  static bool is_lacking_variable(const Error& error) {
    return error.code() == ErrorCode::not_found &&
           std::string_view{error.what()}.find(kNoVariable) != std::string::npos;
  }

  /// What goes into a frozen variable must cover its span, and have its levels unless it is a single map.
  [[nodiscard]] FrozenVariable as_ingredient(const Series& series, const Variable& variable,
                                             const FrozenVariable& product) const {
    FrozenVariable wanted = describe_for_record(request_.field, series, variable, 0, [](Index) { return true; });
    if (!variable.holds_at_all_times) wanted.span = product.span;
    if (variable.axes.empty()) return wanted;
    wanted.axes = product.axes;
    wanted.scalars = product.scalars;
    wanted.channels = product.channels;
    for (FrozenChannel& channel : wanted.channels) channel.name.replace(0, product.name.size(), variable.name);
    return wanted;
  }

  /// What changed with time in training may not stand still now. A glob may match the frozen file itself, whose arrays
  /// have the right names and no values.
  void require_times(const Series& series, const Variable& variable, const FrozenVariable& frozen) {
    const std::vector<std::string>& stated = request_.field.static_vars;
    if (frozen.source != Origin::files || !variable.is_static || std::ranges::count(stated, frozen.name) > 0) return;
    const SourceFile& file = *variable.segments[0].source.file;
    if (variable.description->name == frozen.array) {
      add(fmt::format("'{}' is only in {}, which is a frozen job; name files that have it", frozen.name, file.shown));
    } else if (series.timeline.kind != TimeAxis::Kind::none && !frozen_.is_static) {
      add(fmt::format(R"('{0}' has no times in {1}; if it holds at all of them, add static = ["{0}"])", frozen.name,
                      file.shown));
    }
  }

  /// Returns where the variable has each frozen channel.
  std::vector<Index> compare(const Series& series, const Variable& variable, const FrozenVariable& frozen) {
    const FrozenVariable own =
        describe_for_record(request_.field, series, variable, frozen_.step.length, [](Index) { return true; });
    compare_meaning(request_.field, own, frozen, differences_);
    require_times(series, variable, frozen);
    std::string further;
    std::vector<Index> channels = find_same_channels(frozen, own, further);
    if (!further.empty()) {
      add(fmt::format("'{}' has a further dimension, '{}'; select one position of it, or add it to samples",
                      frozen.name, further));
    } else if (const std::string lacking = list_lacking(frozen, channels); !lacking.empty()) {
      add(fmt::format("the files lack {}; add files that have every level", lacking));
    }
    return channels;
  }

  /// What is interpolated ends on the job's grid from any other, unless the frozen file has maps to go with it.
  std::shared_ptr<const Grid> choose_grid(const Series& opened) {
    const auto is_gridless = [](const Variable& variable) { return variable.description->is_gridless(); };
    if (frozen_.grid.is_gridless()) {
      if (!std::all_of(opened.variables.begin(), opened.variables.end(), is_gridless))
        add("the files hold maps, and it was frozen with series that have no grid; name files of those");
      return opened.grid;
    }
    std::string difference;
    if (auto grid = grid_in_common(request_.arrays.grid, *opened.grid, difference)) return grid;
    const bool has_frozen_maps =
        frozen_.climatology || std::any_of(frozen_.variables.begin(), frozen_.variables.end(), [&](const auto& one) {
          return one.source == Origin::frozen_file && opened.variable_named(one.name) == nullptr;
        });
    const GridUse use = request_.field.grid;
    if (!has_frozen_maps && (use == GridUse::nearest || use == GridUse::bilinear)) return opened.grid;
    add(fmt::format("'{}' in {} is on another grid: {}; regrid the files{}", opened.variables[0].name,
                    opened.files[0]->shown, difference,
                    has_frozen_maps || use == GridUse::own ? "" : R"(, or give grid = "bilinear")"));
    return nullptr;
  }

  const NewSeriesRequest& request_;
  const FrozenField& frozen_;
  Catalogue& catalogue_;
  Differences& differences_;
  bool differs_ = false;  ///< In a way that leaves no series to make.
};

}  // namespace

std::optional<Series> open_new_series(const NewSeriesRequest& request, Catalogue& catalogue, Differences& differences) {
  return NewSeriesOpener{request, catalogue, differences}.open();
}

Series series_of_arrays(const FrozenField& frozen, const Series& arrays,
                        FunctionRef<bool(const FrozenVariable&)> is_wanted) {
  Series series = arrays;
  series.variables.clear();
  series.channels.clear();
  for (std::size_t i = 0; i < arrays.variables.size(); ++i) {
    const FrozenVariable& variable = frozen.variables[i];
    if (!is_wanted(variable)) continue;
    add_as_frozen(series, arrays.variables[i], variable, all_channels_of(variable));
  }
  return series;
}

}  // namespace gridstream
