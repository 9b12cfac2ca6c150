#include "loader/statistics/passes/shared_pass.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/files/file.hpp"
#include "loader/hold/sweep.hpp"
#include "loader/statistics/passes/tally.hpp"

namespace gridstream {
namespace {

/// A process claims about this much for each of its threads: enough to keep them busy, and little enough to share.
constexpr Index kClaimedBytesPerThread = 128 * kMiB;
/// Each claim keeps a file open.
constexpr Index kMostClaimedStretches = 64;
constexpr Index kMostPartsComputedAtOnce = 4096;

}  // namespace

SharedPass::SharedPass(Engine& engine, StatisticsStore& store, const PassInput& input)
    : engine_(engine), store_(store), input_(input), all_maps_(input.channels_read() * input.steps_read()) {}

Index SharedPass::count_maps(const PassPart& part) const {
  return part.steps_read * channels_of(input_.series(), part.variables).size();
}

/// Holds back the last map, whose report ends the task.
void SharedPass::show(Progress& progress, Index maps) const { progress.update(std::min(maps, all_maps_ - 1)); }

bool SharedPass::has_claimed_enough(const Stretch& next) const {
  const Index size_bytes = product({claimed_maps_, input_.extent.rows, input_.extent.columns, Index{sizeof(float)}});
  if (size_bytes >= engine_.threads() * kClaimedBytesPerThread || claimed_stretches_ >= kMostClaimedStretches)
    return true;
  // Where files are small, opening them is most of the work. So their other variables are taken along.
  return claimed_stretches_ >= engine_.threads() && next.parts[0].steps.begin >= claims_.back().part.steps.end;
}

void SharedPass::stop_saving(const Error& error) {
  store_.note_unsaved(error.what());
  can_save_ = false;
}

/// Whether all its parts are saved. They then count as done.
bool SharedPass::count_if_saved(const Stretch& stretch) {
  const SavedParts saved{input_, store_, stretch};
  for (const PassPart& part : stretch.parts) {
    if (!saved.find(part)) return false;
  }
  for (const PassPart& part : stretch.parts) done_maps_ += count_maps(part);
  return true;
}

/// False if another process holds it.
bool SharedPass::try_to_claim(const Stretch& stretch) {
  if (count_if_saved(stretch)) return true;
  Audience audience{store_.folder()};
  for (const PassPart& part : stretch.parts) add_readers_of_part(input_, part.variables, part.steps, audience);
  SavedParts saved{input_, store_, stretch};
  std::shared_ptr<PartLog> log;
  try {
    log = saved.claim(audience.permissions());
    if (!log) return false;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::interrupted) throw;
    stop_saving(error);
    return true;
  }
  const std::size_t earlier_claims = claims_.size();
  for (const PassPart& part : stretch.parts) {
    if (saved.find(part)) {
      done_maps_ += count_maps(part);
    } else {
      claims_.push_back({part, log});
      claimed_maps_ += count_maps(part);
    }
  }
  if (claims_.size() > earlier_claims) ++claimed_stretches_;
  return true;
}

void SharedPass::save(const Claim& claim, std::span<const Moments> moments, const File* scores) {
  try {
    if (can_save_) claim.log->add(claim.part.key, claim.part.stamp, moments, scores_of(input_, claim.part, scores));
  } catch (const Error& error) {
    stop_saving(error);
  }
  if (!can_save_ && scores == nullptr)
    unsaved_[{claim.part.variables.begin, claim.part.steps.begin}].assign(moments.begin(), moments.end());
}

void SharedPass::compute_claims(Progress& progress) {
  if (claims_.empty()) return;
  std::stable_sort(claims_.begin(), claims_.end(),
                   [](const Claim& a, const Claim& b) { return a.part.steps.begin < b.part.steps.begin; });
  std::vector<PassPart> parts(claims_.size());
  std::transform(claims_.begin(), claims_.end(), parts.begin(), [](const Claim& claim) { return claim.part; });

  // Laid out as the whole array, of which only these parts take room.
  std::optional<ScratchFile> scratch;
  if (input_.score_square) scratch.emplace(store_.folder(), scores_of(input_, parts.back(), nullptr).bytes.end);
  const File* scores = scratch ? &scratch->file() : nullptr;
  const auto finished = [&](Index i, std::span<const Moments> moments) { save(claims_[i], moments, scores); };
  const auto poll = [&](Index maps) { show(progress, done_maps_ + maps); };
  measure_parts(engine_, input_, parts, scores, {finished, poll});
  done_maps_ += std::exchange(claimed_maps_, 0);
  claimed_stretches_ = 0;
  claims_.clear();
}

void SharedPass::contribute() {
  Progress progress{engine_.reporter(), input_.task, all_maps_};
  std::vector<Stretch> held_by_others;
  const auto take = [&](Stretch stretch) {
    if (has_claimed_enough(stretch)) {
      compute_claims(progress);
      std::erase_if(held_by_others, [&](const Stretch& held) { return count_if_saved(held); });
    }
    if (can_save_ && !try_to_claim(stretch)) held_by_others.push_back(std::move(stretch));
    show(progress, done_maps_);
  };
  Stretches stretches{input_};
  for (auto stretch = stretches.next(); stretch && can_save_; stretch = stretches.next()) take(std::move(*stretch));
  compute_claims(progress);

  // Their holders may have been killed, so each is claimed if it comes free unfinished.
  for (const Stopwatch waited; can_save_ && !held_by_others.empty();) {
    wait_for_others(waited, engine_.reporter());
    for (Stretch& held : std::exchange(held_by_others, {})) take(std::move(held));
    compute_claims(progress);
  }
  progress.update(all_maps_);
}

/// False if the part has to be computed.
bool SharedPass::recall(const SavedParts& saved, const PassPart& part, std::span<Moments> moments, const File* array) {
  if (const auto kept = unsaved_.find({part.variables.begin, part.steps.begin}); kept != unsaved_.end()) {
    std::copy(kept->second.begin(), kept->second.end(), moments.begin());
    return true;
  }
  const auto found = saved.find(part);
  if (!found) return false;
  if (found->log.read(found->record, moments, scores_of(input_, part, array))) return true;
  const std::filesystem::path path = found->log.path();
  engine_.reporter().note(fmt::format("{}: is damaged, so its steps are read again", path.string()));
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
  return false;
}

std::vector<ChannelStatistics> SharedPass::collect(const File* array) {
  Tally tally{input_};
  Progress progress{engine_.reporter(), can_save_ ? "merging the " + input_.task : input_.task, all_maps_};
  done_maps_ = 0;
  const auto merge = [&](const PassPart& part, std::span<const Moments> moments) {
    tally.add(channels_of(input_.series(), part.variables), moments);
    done_maps_ += count_maps(part);
  };
  std::vector<PassPart> missing;
  const auto compute_missing = [&] {
    const auto finished = [&](Index i, std::span<const Moments> moments) { merge(missing[i], moments); };
    const auto poll = [&, before = done_maps_](Index maps) { show(progress, before + maps); };
    measure_parts(engine_, input_, missing, array, {finished, poll});
    missing.clear();
  };

  Stretches stretches{input_};
  while (const auto stretch = stretches.next()) {
    const SavedParts saved{input_, store_, *stretch};
    for (const PassPart& part : stretch->parts) {
      std::vector<Moments> moments(count_moments(input_, part));
      if (recall(saved, part, moments, array)) {
        compute_missing();  // They come before it.
        merge(part, moments);
      } else {
        missing.push_back(part);
      }
    }
    if (std::ssize(missing) >= kMostPartsComputedAtOnce) compute_missing();
    show(progress, done_maps_);
  }
  compute_missing();
  progress.update(all_maps_);
  std::vector<ChannelStatistics> stored = tally.statistics();
  stored.resize(input_.field().stored_channels());
  return stored;
}

}  // namespace gridstream
