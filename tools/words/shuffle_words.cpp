#include "tools/words/shuffle_words.hpp"

#include <fmt/format.h>

namespace gridstream::cli {

std::string shuffle_in_words(const SplitReport& split) {
  const std::string& plan = split.shuffle.plan;
  if (split.fits_on_disk) return plan + "; the disk pool holds all that it reads";
  if (split.shuffle.held_as == HeldAs::disk) return plan + "; through the disk pool";
  return split.fits_in_memory ? plan + "; all of it fits in the budget" : plan;
}

std::string spread_in_words(const SplitReport& split) {
  return fmt::format("{:.1f} different days among 256 samples; a full shuffle has {:.1f}", split.shuffle.spread,
                     split.spread_of_full);
}

std::string alternative_in_words(const AlternativeReport& alternative, double gain, const SplitReport& split) {
  using Change = AlternativeReport::Change;
  constexpr double kSameSpread = 0.95;
  std::string words = fmt::format("{}{}: perhaps {:.{}f} times as fast",
                                  alternative.change == Change::convert ? "gridstream convert " : "", alternative.flags,
                                  gain, gain < 10 ? 1 : 0);
  if (alternative.change == Change::disk && alternative.shuffle.decoded_bytes_per_sample == 0)
    words += " once it is filled";
  if (split.order == Split::Order::tiles) return words;
  const double spread = alternative.shuffle.spread;
  const double present = split.shuffle.spread;
  if (spread < kSameSpread * present)
    return fmt::format("{}, but the spread falls from {:.1f} to {:.1f}", words, present, spread);
  return fmt::format("{}, at a spread of {:.1f}", words, spread);
}

}  // namespace gridstream::cli
