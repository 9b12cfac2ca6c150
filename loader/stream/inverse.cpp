#include "loader/stream/inverse.hpp"

#include <algorithm>
#include <cmath>

namespace gridstream {
namespace {

/// Baselines and references are held outside the budget, so only this much of them at a time, or one.
constexpr Index kMostWorkingBytes = 16 * kMiB;

/// A model may give what no power can: a negative square, say. That counts as 0.
double root_of(double x, float exponent) {
  const bool keeps_sign = power_of_minus_one(exponent) == -1;
  if (keeps_sign) return std::copysign(std::pow(std::abs(x), 1.0 / exponent), x);
  return std::pow(x < 0 ? 0 : x, 1.0 / exponent);
}

/// `subtrahend` is as for apply().
double undo(const Op& op, double x, float subtrahend) {
  switch (op.kind) {
    case Op::Kind::affine: return x / op.b + op.a;
    case Op::Kind::log1p: return std::expm1(x);
    case Op::Kind::log: return std::exp(x) - op.a;
    case Op::Kind::sqrt: return x < 0 ? 0 : x * x;
    case Op::Kind::power: return root_of(x, op.a);
    case Op::Kind::anomaly:
    case Op::Kind::difference: return x + subtrahend;
    case Op::Kind::clip:
    case Op::Kind::fill:
    case Op::Kind::none: break;
  }
  return x;
}

}  // namespace

ChannelInverse::ChannelInverse(const SampleMaps& maps, const SampleChannel& of)
    : maps_(maps), of_(of), reference_(maps.reference(of)) {}

void ChannelInverse::undo_next(Time time, float* values, Index step) {
  const std::vector<float> baseline = maps_.baseline(of_, time);
  const std::vector<Op>& ops = maps_.ops(of_.channel);
  const bool chains = maps_.format().reference == FieldFormat::Reference::previous;
  const Index cells = maps_.format().cells();
  for (Index i = 0; i < cells; ++i) {
    double x = values[i * step];
    for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
      if (op->kind != Op::Kind::difference) {
        x = undo(*op, x, baseline.empty() ? 0 : baseline[i]);
        continue;
      }
      x = undo(*op, x, reference_[i]);
      if (chains) reference_[i] = static_cast<float>(x);
    }
    values[i * step] = static_cast<float>(x);
  }
}

Index ChannelInverse::working_bytes(const FieldFormat& format, Index patch_cells) {
  // A reference, a baseline and the data under it; for means, their sums and counts.
  const bool has_reference = format.reference != FieldFormat::Reference::none;
  const Index maps = (has_reference ? 1 : 0) + (format.baseline ? 1 : 0);
  return maps * patch_cells * static_cast<Index>(sizeof(float)) * (format.mean_side > 1 ? 3 : 1);
}

void Inverse::invert(const PickedSamples& samples, std::span<float> values) const {
  const FieldFormat& format = maps_.format();
  const Index frame_cells = format.channels * format.cells();
  const auto invert_channel = [&](Index item, const Workers::Stop& /*stop*/) {
    const SampleChannel of{samples, item / format.channels, item % format.channels};
    const Index in_frame = format.points ? of.channel : of.channel * format.cells();  // Points have channels last.
    ChannelInverse inverse{maps_, of};
    for (Index time = 0; time < format.times; ++time) {
      inverse.undo_next(maps_.time_of(of, time), &values[(of.sample * format.times + time) * frame_cells + in_frame],
                        format.points ? format.channels : 1);
    }
  };
  const Index bytes = std::max<Index>(ChannelInverse::working_bytes(format, patch_cells_), 1);
  engine_.run(std::ssize(samples.picks) * format.channels,
              std::clamp<Index>(kMostWorkingBytes / bytes, 1, engine_.threads()), invert_channel);
}

}  // namespace gridstream
