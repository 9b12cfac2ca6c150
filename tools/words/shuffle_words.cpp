#include "tools/words/shuffle_words.hpp"

#include "tools/words/report.hpp"

namespace gridstream::cli {

std::string holding_in_words(const Json& split) {
  if (split["fits_on_disk"]) return "; the disk pool holds all that it reads";
  if (split["held_as"] == "disk") return "; through the disk pool";
  return split["fits_in_memory"] ? "; all of it fits in the budget" : "";
}

std::string spread_in_words(const Json& split) {
  return fmt::format("{:.1f} different days among 256 samples; a full shuffle has {:.1f}",
                     split["spread"].get<double>(), split["spread_of_full"].get<double>());
}

std::string alternative_in_words(const Json& alternative, double gain, const Json& split) {
  constexpr double kSameSpread = 0.95;
  std::string words = fmt::format("{}{}: perhaps {:.{}f} times as fast",
                                  alternative["change"] == "convert" ? "gridstream convert " : "",
                                  plain(alternative["flags"]), gain, gain < 10 ? 1 : 0);
  if (alternative["change"] == "disk" && alternative["decoded_bytes_per_sample"] == 0) words += " once it is filled";
  if (split["order"] == "tiles") return words;
  const double spread = alternative["spread"];
  const double present = split["spread"];
  if (spread < kSameSpread * present)
    return fmt::format("{}, but the spread falls from {:.1f} to {:.1f}", words, present, spread);
  return fmt::format("{}, at a spread of {:.1f}", words, spread);
}

}  // namespace gridstream::cli
