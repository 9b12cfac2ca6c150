#pragma once

#include <filesystem>
#include <vector>

#include "core/numbers.hpp"
#include "gridstream/hooks.hpp"

namespace gridstream {

struct SynthOptions {
  /// The ways in which download services store a series.
  enum class Layout { map, cds, packed, flat };

  Layout layout = Layout::map;
  Index files = 2;
  Index steps = 24;  ///< Hours in each file.
  Index rows = 721;
  Index columns = 1440;
  std::uint64_t seed = 0;
  bool overwrite = false;
};

/// Writes a synthetic global series of four weather-like variables, and returns its files.
std::vector<std::filesystem::path> synthesise(const std::filesystem::path& folder, const SynthOptions& options,
                                              Hooks hooks);

}  // namespace gridstream
