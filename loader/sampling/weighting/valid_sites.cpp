#include "loader/sampling/weighting/valid_sites.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/values/hash.hpp"

namespace gridstream {
namespace {

constexpr Index kSitesInWord = 64;

}  // namespace

ValidSites::ValidSites(Index anchors, Index sites)
    : words_(ceil_div(sites, kSitesInWord)), bits_(anchors * words_), before_(anchors + 1) {}

Index ValidSites::size_bytes(Index anchors, Index sites) {
  return product({anchors, ceil_div(sites, kSitesInWord) + 1, Index{sizeof(std::uint64_t)}});
}

void ValidSites::set(Index anchor, std::span<const double> weights) {
  for (Index site = 0; site < std::ssize(weights); ++site) {
    if (!(weights[site] > 0)) continue;
    bits_[anchor * words_ + site / kSitesInWord] |= std::uint64_t{1} << site % kSitesInWord;
    ++before_[anchor + 1];
  }
}

void ValidSites::finish() { std::partial_sum(before_.begin(), before_.end(), before_.begin()); }

bool ValidSites::has(Index anchor, Index site) const {
  return (bits_[anchor * words_ + site / kSitesInWord] >> site % kSitesInWord & 1U) != 0;
}

bool ValidSites::draw(Index point, Index points, Pick& pick) const {
  const Index valid = before_.back();
  const Seed seed = pick.seed / Digest{}.add("valid site").value();
  const Range own{mul_add_div(point, valid, 0, points), mul_add_div(point + 1, valid, 0, points)};
  const Index number = own.begin + seed.below(own.size());
  pick.anchor = std::upper_bound(before_.begin(), before_.end(), number) - before_.begin() - 1;
  Index rank =
      own.size() > 0 ? number - before_[pick.anchor] : seed.below(before_[pick.anchor + 1] - before_[pick.anchor]);

  const std::uint64_t* first = &bits_[pick.anchor * words_];
  const std::uint64_t* word = first;
  for (; std::popcount(*word) <= rank; ++word) rank -= std::popcount(*word);
  std::uint64_t bits = *word;
  for (; rank > 0; --rank) bits &= bits - 1;
  pick.column = (word - first) * kSitesInWord + std::countr_zero(bits);
  pick.probability = ratio(1, valid);
  return own.size() > 0;
}

}  // namespace gridstream
