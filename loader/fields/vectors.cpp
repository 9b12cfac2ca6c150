#include "loader/fields/vectors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "config/validate.hpp"
#include "core/text.hpp"
#include "core/values/random.hpp"
#include "loader/fields/channels/evaluator.hpp"

namespace gridstream {
namespace {

using VectorNames = std::vector<std::array<std::string, 2>>;

std::vector<Index> channels_named(const FieldData& field, const std::string& name) {
  std::vector<Index> channels;
  for (Index channel = 0; channel < field.stored_channels(); ++channel) {
    if (field.is_named(channel, name)) channels.push_back(channel);
  }
  return channels;
}

/// Whether the files say that it is the east or x part of a vector, or the other one. Empty if they say neither.
std::optional<bool> is_known_as_x(const Variable& variable) {
  const VectorPart part = variable.description->vector_part;
  if (part == VectorPart::none) return std::nullopt;
  return part == VectorPart::eastward || part == VectorPart::along_x;
}

/// Enough to make all that the split draws.
std::vector<Orientation> basic_moves(const Augment& augment) {
  std::vector<Orientation> moves;
  if (augment.flip == Augment::Flip::both || augment.flip == Augment::Flip::x)
    moves.emplace_back(Augmentation{true, 0});
  if (augment.flip == Augment::Flip::both || augment.flip == Augment::Flip::y)
    moves.emplace_back(Augmentation{true, 2});
  if (augment.rotate) moves.emplace_back(Augmentation{false, 1});
  return moves;
}

/// Whether an expression gives other values once the vectors among its names are moved, as a direction does and a speed
/// does not. It is tried on numbers of many sizes. `names` has a part for each name that is one.
bool changes_with_vectors(const Expression& expression, const FieldVectors& names, const Orientation& move) {
  constexpr Index kTrials = 512;
  const Index count = std::ssize(expression.names);
  const auto values_under = [&](const Orientation& orientation) {
    std::vector<float> numbers(count * kTrials);
    std::vector<NamedCells> inputs;
    for (Index name = 0; name < count; ++name) {
      const auto [source, sign] = names.source_of(name, orientation);
      for (Index trial = 0; trial < kTrials; ++trial) {
        const Seed seed = Seed{0} / source / trial;
        const double number = (seed.unit() - 0.3) * std::pow(10.0, names.parts[name] ? 1 : (seed / 0).below(7) - 1);
        numbers[name * kTrials + trial] = sign * static_cast<float>(trial % 4 == 0 ? std::round(number) : number);
      }
      inputs.push_back({&numbers[name * kTrials]});
    }
    std::vector<float> values(kTrials);
    evaluate(expression, inputs, values);
    return values;
  };
  const std::vector<float> in_place = values_under({});
  const std::vector<float> moved = values_under(move);
  const auto are_alike = [](float a, float b) {
    return a == b || (is_missing(a) && is_missing(b)) || std::abs(a - b) <= 1e-3F * std::max(1.0F, std::abs(a));
  };
  return !std::equal(in_place.begin(), in_place.end(), moved.begin(), are_alike);
}

class VectorFinder {
 public:
  VectorFinder(const OpenedJob& opened, const Split& split, const FieldData& field)
      : origin_(opened.job().origin),
        split_(split),
        augment_(*split.augment),
        listed_(augment_.vectors.value_or(VectorNames{})),
        field_(field),
        parts_(field.channels()) {}

  std::vector<std::optional<FieldVectors::Part>> find() {
    if (augment_.vectors && listed_.empty()) return {};
    for (const auto& [x, y] : listed_) add_vector(x, y);
    require_known_parts_listed();
    for (Index number = 0; number < field_.given_variables(); ++number) {
      const Index channel = field_.series.variables[number].channels.begin;
      if (const Derivation* derivation = field_.derivation_of(channel); derivation != nullptr && !parts_[channel])
        require_unmoved(field_.series.variables[number].name, *derivation);
    }
    if (std::none_of(parts_.begin(), parts_.end(), [](const auto& part) { return part.has_value(); })) return {};
    return std::move(parts_);
  }

 private:
  [[noreturn]] void refuse(std::string_view message) const {
    fail_at(origin_, key_of(split_, "augment.vectors"), fmt::format("in field '{}', {}", field_.spec->name, message));
  }

  /// "[level=500]", or nothing.
  [[nodiscard]] std::string place_in_variable(Index channel, const std::string& name) const {
    return field_.channel_name(channel).substr(name.size());
  }

  void add_vector(const std::string& x, const std::string& y) {
    for (const bool is_x : {true, false}) {
      const std::string& name = is_x ? x : y;
      const std::string& other = is_x ? y : x;
      const std::vector<Index> others = channels_named(field_, other);
      for (const Index channel : channels_named(field_, name)) {
        const auto is_partner = [&](Index one) {
          return place_in_variable(one, other) == place_in_variable(channel, name);
        };
        auto partner = std::find_if(others.begin(), others.end(), is_partner);
        if (partner == others.end() && augment_.rotate) {
          refuse(
              fmt::format("a turn gives '{}' the values of '{}{}', which is no channel there; add it to vars, or "
                          "remove rotate",
                          field_.channel_name(channel), other, place_in_variable(channel, name)));
        }
        if (parts_[channel]) refuse(fmt::format("it lists '{}' twice; remove one", field_.channel_name(channel)));
        parts_[channel] = {is_x, partner == others.end() ? channel : *partner};
        require_right_order(channel, is_x);
        require_turnable_anomaly(channel, augment_.rotate ? *partner : channel);
      }
    }
  }

  void require_right_order(Index channel, bool is_x) const {
    if (is_known_as_x(field_.variable_of(channel)).value_or(is_x) == is_x) return;
    refuse(fmt::format("'{}' is the {} part of its vector; list east or x first, then north or y",
                       field_.channel_name(channel), is_x ? "north or y" : "east or x"));
  }

  /// The means that an anomaly subtracts are moved as a vector, so they must be one.
  void require_turnable_anomaly(Index channel, Index partner) const {
    bool is_still_vector = true;
    for (const Transform& transform : field_.spec->transform) {
      const bool is_for_channel = field_.is_for(transform, channel);
      const bool is_for_both = is_for_channel && field_.is_for(transform, partner);
      if (is_for_channel && std::holds_alternative<Anomaly>(transform) && !(is_still_vector && is_for_both)) {
        refuse(fmt::format("the anomaly of '{}' cannot be moved as a vector; make it the first transform of both parts",
                           field_.channel_name(channel)));
      }
      const bool is_linear = std::holds_alternative<Scale>(transform) || std::holds_alternative<Difference>(transform);
      if (is_for_channel && !(is_linear && is_for_both)) is_still_vector = false;
    }
  }

  void require_known_parts_listed() const {
    std::array<std::vector<std::string>, 2> unlisted;  // Along x, and along y.
    for (Index channel = 0; channel < field_.stored_channels(); ++channel) {
      const Variable& variable = field_.variable_of(channel);
      const auto is_x = is_known_as_x(variable);
      if (!is_x || parts_[channel]) continue;
      std::vector<std::string>& names = unlisted[*is_x ? 0 : 1];
      if (names.empty() || names.back() != variable.name) names.push_back(variable.name);
    }
    const auto& [x, y] = unlisted;
    if (x.empty() && y.empty()) return;
    std::vector<std::string> all = x;
    all.insert(all.end(), y.begin(), y.end());
    refuse(fmt::format(
        R"(flips and turns would leave parts of vectors pointing the wrong way: {}; list each vector, like vectors = [["{}", "{}"]], or write vectors = [] to keep their values)",
        abridge(all), x.empty() ? "u" : x[0], y.empty() ? "v" : y[0]));
  }

  /// By the job's word, or else by the files'.
  [[nodiscard]] std::optional<bool> is_x_part(Index series_channel) const {
    const Channel& channel = field_.series.channels[series_channel];
    const Variable& variable = field_.series.variables[channel.variable];
    for (const auto& [x, y] : listed_) {
      if (x == variable.name || x == channel.name) return true;
      if (y == variable.name || y == channel.name) return false;
    }
    return is_known_as_x(variable);
  }

  /// A derived channel is worked out in place, so unless it is listed, it must not depend on where its vectors point.
  void require_unmoved(const std::string& name, const Derivation& derivation) const {
    FieldVectors names{std::vector<std::optional<FieldVectors::Part>>(derivation.inputs.size())};
    std::array<std::vector<Index>, 2> along;  // x, and y. They pair in the order that the expression names them.
    for (Index input = 0; input < std::ssize(derivation.inputs); ++input) {
      const std::vector<Index>& channels = derivation.inputs[input].channels;
      const auto is_x = channels.empty() ? std::nullopt : is_x_part(channels[0]);
      if (!is_x) continue;
      names.parts[input] = {*is_x, input};
      along[*is_x ? 0 : 1].push_back(input);
    }
    for (std::size_t i = 0; i < std::min(along[0].size(), along[1].size()); ++i) {
      names.parts[along[0][i]]->partner = along[1][i];
      names.parts[along[1][i]]->partner = along[0][i];
    }
    const bool lacks_partner = augment_.rotate && along[0].size() != along[1].size();
    for (const Orientation& move : basic_moves(augment_)) {
      if (!lacks_partner && !changes_with_vectors(derivation.expression, names, move)) continue;
      refuse(
          fmt::format("'{}' depends on the way that a vector points, and is not listed; list it as the part of a "
                      "vector, or write vectors = [] to keep all values",
                      name));
    }
  }

  const JobOrigin& origin_;
  const Split& split_;
  const Augment& augment_;
  VectorNames listed_;
  const FieldData& field_;
  std::vector<std::optional<FieldVectors::Part>> parts_;
};

}  // namespace

FieldVectors find_vectors(const OpenedJob& opened, const Split& split, const FieldData& field, Handedness handedness) {
  FieldVectors vectors{VectorFinder{opened, split, field}.find()};
  for (Index channel = 0; channel < std::ssize(vectors.parts); ++channel) {
    if (!vectors.parts[channel]) continue;
    const VectorPart part = field.variable_of(channel).description->vector_part;
    const bool is_along_axis = part == VectorPart::along_x || part == VectorPart::along_y;
    vectors.parts[channel]->handedness = is_along_axis ? handedness.along_axes : handedness.on_earth;
  }
  return vectors;
}

void require_listed_vectors(const OpenedJob& opened, const Split& split) {
  std::vector<std::string> known;
  for (const FieldData& field : opened.fields()) {
    for (const Variable& variable : field.series.variables) known.push_back(variable.name);
    for (const OtherVariable& other : field.series.others) known.push_back(other.name);
  }
  const auto is_channel = [&](const std::string& name) {
    return std::any_of(opened.fields().begin(), opened.fields().end(),
                       [&](const FieldData& field) { return !channels_named(field, name).empty(); });
  };
  for (const auto& pair : split.augment->vectors.value_or(VectorNames{})) {
    for (const std::string& name : pair) {
      if (std::find(known.begin(), known.end(), name) != known.end() || is_channel(name)) continue;
      fail_at(opened.job().origin, key_of(split, "augment.vectors"),
              fmt::format("no field has '{}'; {}", name, suggest(name, known)));
    }
  }
}

}  // namespace gridstream
