#include "loader/report/downloads.hpp"

#include <cmath>

#include "core/threads/interruption.hpp"
#include "readers/formats/chunks/chunk_reader.hpp"

namespace gridstream {
namespace {

/// Stored bytes for each decoded one, judged by one chunk from the middle of each of the first remote variables.
double stored_share(const SplitPlan& split) {
  constexpr Index kMostChunks = 8;
  ChunkReader reader{kMiB};
  ReadCounters unused;
  Index chunks = 0;
  Index stored_bytes = 0;
  Index decoded_bytes = 0;
  for (const Footprint& footprint : split.footprints) {
    const Extent& extent = footprint.extent();
    for (const Variable& variable : extent.series->variables) {
      if (variable.is_derived) continue;
      const Variable::Location at = variable.locate(extent.steps.begin + extent.steps.size() / 2);
      const Source& source = at.segment->source;
      const Layout& layout = *source.layout;
      if (!source.file->is_remote() || layout.decoding() == Decoding::library || chunks++ >= kMostChunks) continue;
      Position chunk = at.position(0);
      if (layout.y_axis >= 0) chunk[layout.y_axis] = layout.rows() / 2;
      chunk[layout.x_axis] = layout.shape[layout.x_axis] / 2;
      for (int axis = 0; axis < layout.rank(); ++axis) chunk[axis] /= layout.chunk[axis];
      if (const auto stored = reader.open(source, unused)->locate(chunk)) {
        stored_bytes += std::min(stored->bytes.size(), layout.chunk_bytes());
        decoded_bytes += layout.chunk_bytes();
      }
    }
  }
  return decoded_bytes > 0 ? ratio(stored_bytes, decoded_bytes) : 1;
}

}  // namespace

std::optional<DownloadsReport> describe_downloads(const SplitPlan& split, const ShufflePlan& shuffle,
                                                  const Reporter& reporter) {
  if (shuffle.reading.requests == 0) return std::nullopt;
  const Interruptible by_user{[&] { reporter.poll(); }};
  const bool is_kept = shuffle.holding == Holding::disk ? shuffle.fits_on_disk : shuffle.all_fits;
  // Each rank has its own memory to fill.
  const Index copies = is_kept && shuffle.holding != Holding::disk ? shuffle.ranks.count : 1;
  const DecodeCost epoch = shuffle.reading * static_cast<double>(split.sampler.samples() * copies);
  return DownloadsReport{.size_bytes = std::llround(epoch.remote_bytes * stored_share(split)),
                         .requests = std::llround(epoch.requests),
                         .first_epoch_only = is_kept};
}

}  // namespace gridstream
