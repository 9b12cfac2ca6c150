#include "loader/stream/values/field_values.hpp"

#include <algorithm>

#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream {
namespace {

/// So much of maps, baselines and references is among the program's own memory. One set that is larger reserves the
/// rest.
constexpr Index kMostWorkingBytes = 16 * kMiB;

KnownLengths lengths_from(const PickedSamples& samples, const ValueOptions& options, std::optional<Index> members) {
  KnownLengths known{std::ssize(samples.picks), members};
  if (!options.leads.empty()) known.times = std::ssize(options.leads);
  return known;
}

}  // namespace

FieldValues::FieldValues(const SampleMaps& maps, const PickedSamples& samples, const ValueOptions& options,
                         std::optional<Index> members)
    : maps_(maps),
      samples_(samples),
      options_(options),
      layout_(lay_out_values(maps.field(), maps.format(), lengths_from(samples, options, members), options.shape)),
      previous_layout_(layout_) {
  previous_layout_.times = 1;
  if (options.previous.empty()) return;
  const std::string& name = maps.field().spec->name;
  if (!maps.field().reference)
    fail(ErrorCode::misuse, "field '{}' has no difference, so `previous` would change nothing; leave it out", name);
  if (std::ssize(options.previous) != previous_layout_.cells()) previous_layout_.members = 1;
  if (std::ssize(options.previous) != previous_layout_.cells()) {
    fail(ErrorCode::misuse, "`previous` has {} values, and one time of those for field '{}' has {}; make them equal",
         options.previous.size(), name, previous_layout_.cells());
  }
}

bool FieldValues::starts_with_field() const {
  const TimeOffset& first = maps_.field().offsets[0];
  if (options_.leads.empty() || options_.leads[0] == first) return true;
  const SampleChannel of{samples_, 0, 0};
  return time(0, 0) != kNoTime && time(0, 0) == maps_.time_at(of, first);  // One may be in steps.
}

void FieldValues::require_known_times() const {
  const FieldData& field = maps_.field();
  if (maps_.format().baseline && options_.leads.empty() && layout_.times != field.times()) {
    fail(ErrorCode::misuse,
         "field '{}' has an anomaly and {} times, and the values have {}; say which they are with `leads`",
         field.spec->name, field.times(), layout_.times);
  }
}

void FieldValues::require_known_reference() const {
  const FieldData& field = maps_.field();
  if (field.subtracts_previous() && options_.previous.empty() && layout_.samples > 0 && !starts_with_field()) {
    fail(ErrorCode::misuse,
         "field '{}' holds differences from the previous time, and these values begin at {}, not at {}; pass all leads "
         "at once and from that one on, invert them with `previous`, or write physical values",
         field.spec->name, format_time_offset(options_.leads[0]), format_time_offset(field.offsets[0]));
  }
}

void FieldValues::require_size(Index values) const {
  if (values == layout_.cells()) return;
  fail(ErrorCode::misuse, "got {} values for the {} cells of field '{}'; pass an array of the field's shape", values,
       layout_.cells(), maps_.field().spec->name);
}

Time FieldValues::time(Index sample, Index time) const {
  const SampleChannel of{samples_, sample, 0};
  const std::vector<TimeOffset>& own = maps_.field().offsets;
  if (options_.leads.empty()) return layout_.times == std::ssize(own) ? maps_.time_of(of, time) : kNoTime;
  const auto found = std::find(own.begin(), own.end(), options_.leads[time]);
  return found != own.end() ? maps_.time_of(of, found - own.begin()) : maps_.time_at(of, options_.leads[time]);
}

Time FieldValues::reference_time(Index sample) const {
  const SampleChannel of{samples_, sample, 0};
  const Time first = time(sample, 0);
  if (first == kNoTime) return kNoTime;
  return first - (maps_.time_of(of, 0) - maps_.time_of(of, maps_.field().reference_of(0)));
}

MapPlace FieldValues::series(Index item, Index channels) const {
  return {.sample = item / channels / layout_.members,
          .member = item / channels % layout_.members,
          .channel = item % channels};
}

std::vector<float> FieldValues::given_reference(const MapPlace& place) const {
  const std::span<const Op> ops = maps_.ops(place.channel);
  const Index difference = difference_place(ops.data(), std::ssize(ops));
  if (difference == std::ssize(ops)) return {};
  std::vector<float> map(maps_.format().cells());
  previous_layout_.load(options_.previous, {place.sample, place.member % previous_layout_.members, 0, place.channel},
                        map);
  const std::vector<float> baseline =
      maps_.baseline({samples_, place.sample, place.channel}, reference_time(place.sample));
  apply_ops(ops.first(difference), map, baseline.data());
  return map;
}

ChannelTransform FieldValues::transform_of(const MapPlace& place) const {
  const SampleChannel of{samples_, place.sample, place.channel};
  return {maps_, of, options_.previous.empty() ? maps_.reference(of) : given_reference(place)};
}

/// The field's own time that the values are for, or else its last.
Index FieldValues::frame_under(const MapPlace& place) const {
  const Index times = maps_.field().times();
  if (options_.leads.empty()) return layout_.times == times ? place.time : times - 1;
  const Time wanted = time(place.sample, place.time);
  Index frame = 0;
  while (frame < times - 1 && options_.leads[place.time] != maps_.field().offsets[frame] &&
         (wanted == kNoTime || maps_.time_of({samples_, place.sample, 0}, frame) != wanted))
    ++frame;
  return frame;
}

bool FieldValues::marks_missing(Index channel) const {
  return !maps_.field().is_computed(channel) && (maps_.format().mask || has_op(maps_.ops(channel), Op::Kind::fill));
}

void FieldValues::restore_missing(const MapPlace& place, std::span<float> map) const {
  if (marks_missing(place.channel))
    maps_.restore_missing({samples_, place.sample, place.channel}, frame_under(place), map);
}

ReadWork::Announce FieldValues::announcer(Index channels, bool transforms, Restoring restoring) const {
  const bool has_reference = transforms && maps_.field().reference && options_.previous.empty();
  const bool has_baseline = transforms && maps_.format().baseline;
  if (!has_reference && !has_baseline && restoring == Restoring::nothing) return {};
  return [=, this](Index item, Needs& needs) {
    MapPlace place = series(item, channels);
    const SampleChannel of{samples_, place.sample, place.channel};
    const bool restores =
        restoring == Restoring::marked_channels ? marks_missing(place.channel) : restoring == Restoring::all_channels;
    if (has_reference && has_op(maps_.ops(place.channel), Op::Kind::difference))
      maps_.announce_physical(of, maps_.field().reference_of(0), needs);
    for (; place.time < layout_.times; ++place.time) {
      if (has_baseline) maps_.announce_baseline(of, time(place.sample, place.time), needs);
      if (restores) maps_.announce_physical(of, frame_under(place), needs);
    }
  };
}

Index FieldValues::threads(const Engine& engine) const {
  return std::clamp<Index>(kMostWorkingBytes / ChannelTransform::working_bytes(maps_), 1, engine.threads());
}

void FieldValues::run(Engine& engine, std::span<float> values, Step step, bool restores) const {
  require_size(std::ssize(values));
  require_known_times();
  require_known_reference();
  const Index excess_bytes = ChannelTransform::working_bytes(maps_) - kMostWorkingBytes;
  const auto memory = excess_bytes > 0 ? engine.pool().reserve(excess_bytes) : std::nullopt;
  if (excess_bytes > 0 && !memory) {
    fail(ErrorCode::memory,
         "field '{}': the memory budget has no room to work on one of its maps; raise memory.host by {}",
         maps_.field().spec->name, format_setting(2 * excess_bytes));
  }
  const auto run_series = [&](Index item) {
    MapPlace place = series(item, layout_.channels);
    ChannelTransform channel = transform_of(place);
    std::vector<float> map(maps_.format().cells());
    for (; place.time < layout_.times; ++place.time) {
      layout_.load(values, place, map);
      if (restores) restore_missing(place, map);
      (channel.*step)(time(place.sample, place.time), map);
      layout_.store(map, place, values);
    }
  };
  engine.run_beside_streams(
      layout_.samples * layout_.members * layout_.channels, threads(engine), run_series,
      announcer(layout_.channels, true, restores ? Restoring::marked_channels : Restoring::nothing));
}

}  // namespace gridstream
