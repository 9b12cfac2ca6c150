#include "config/validate.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "loader/dataset_impl.hpp"

namespace gridstream {
namespace {

void require_computable(const SampleMaps& maps) {
  const FieldData& field = maps.field();
  if (field.computed.empty())
    fail(ErrorCode::misuse, "computed: field '{}' has no computed channel; name one that has", field.spec->name);
  for (Index channel = field.stored_channels(); channel < field.channels(); ++channel) {
    if (!has_op(maps.ops(channel), Op::Kind::difference)) continue;
    fail(ErrorCode::misuse, "computed: field '{}' takes differences of '{}'; name a field that does not",
         field.spec->name, field.channel_name(channel));
  }
}

}  // namespace

std::vector<float> Dataset::computed(const SampleSet& samples, std::string_view field,
                                     std::span<const TimeOffset> times) const {
  if (mixture_) return part(samples.part).computed(samples, field, times);
  require_unforked();
  const PickedSamples picked{impl_->plan_, samples};
  const Index number = find_field(impl_->opened_.job(), field);
  const SplitPlan& split = impl_->values_plan().splits[picked.split];
  const SampleMaps maps = impl_->sample_maps(picked.split, number);
  require_computable(maps);

  const Index channels = std::ssize(maps.field().computed);
  const Index cells = maps.format().cells();
  const Index planes = product({std::ssize(picked.picks), std::ssize(times), channels});
  std::vector<float> values(product({planes, cells}));
  const auto compute_plane = [&](Index plane) {
    const Index frame = plane / channels;
    const Index channel = plane % channels;
    const Index sample = frame / std::ssize(times);
    const TimeOffset& offset = times[frame % std::ssize(times)];
    const auto time = split.footprints[number].time_from(samples.samples[sample].key.step, offset);
    if (!time) {
      fail(ErrorCode::misuse, "computed: {} steps go past the data, whose steps have no fixed length; give a duration",
           format_time_offset(offset));
    }
    const std::vector<float> map = maps.computed({picked, sample, maps.field().stored_channels() + channel}, *time);
    const bool channels_last = maps.format().points;
    float* out = &values[frame * channels * cells + (channels_last ? channel : channel * cells)];
    for (Index i = 0; i < cells; ++i) out[channels_last ? i * channels : i] = map[i];
  };
  impl_->engine_.run(planes, impl_->engine_.threads(), compute_plane);
  return values;
}

}  // namespace gridstream
