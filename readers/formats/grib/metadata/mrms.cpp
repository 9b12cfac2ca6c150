#include "readers/formats/grib/metadata/mrms.hpp"

#include <array>

#include "readers/formats/grib/framing/octets.hpp"

namespace gridstream::grib {
namespace {

constexpr Index kNoaaResearch = 161;
constexpr int kMrmsDiscipline = 209;

struct MrmsProducts {
  Index category, first_number, last_number;
  double missing, no_coverage;
};

/// From NSSL's tables of GRIB2 products, for versions 10.0.1 to 12.2. A row that ends at 255 is for a category whose
/// products all agree.
constexpr std::array kMrmsProducts{
    MrmsProducts{2, 0, 3, -1, -3},          // Lightning density.
    MrmsProducts{2, 4, 6, 0, 0},            // Lightning probability.
    MrmsProducts{2, 7, 8, -99900, -99903},  // Lightning jumps.
    MrmsProducts{3, 0, 19, 0, 0},           // Azimuthal shear and rotation tracks.
    MrmsProducts{3, 26, 47, -1, -3},        // Hail, integrated water and ice, and echo tops.
    MrmsProducts{3, 48, 58, -99, -999},     // Heights over isotherms, and reflectivity on them.
    MrmsProducts{4, 0, 0, -99, -999},       // Satellite: infrared.
    MrmsProducts{4, 1, 1, -1, -3},          // Satellite: visible.
    MrmsProducts{4, 2, 3, -99, -999},       // Satellite: water vapour and clouds.
    MrmsProducts{6, 0, 255, -1, -3},        // Precipitation: types, rates and sums.
    MrmsProducts{7, 0, 1, -99, -999},       // The model's temperatures.
    MrmsProducts{7, 2, 5, -1, -3},          // Warm rain, the freezing level and the bright band.
    MrmsProducts{8, 0, 7, -1, -3},          // Indexes of quality.
    MrmsProducts{8, 8, 8, -99, -999},       // Hybrid scan reflectivity.
    MrmsProducts{8, 9, 23, -1, -3},         // Its height, and more indexes.
    MrmsProducts{9, 0, 255, -99, -999},     // Mosaics in three dimensions.
    MrmsProducts{10, 0, 0, -99, -999},      // Composite reflectivity.
    MrmsProducts{10, 1, 1, -1, -3},         // Its height.
    MrmsProducts{10, 2, 2, -99, -999},      // Low-level composite reflectivity.
    MrmsProducts{10, 3, 3, -1, -3},         // Its height.
    MrmsProducts{10, 4, 10, -99, -999},     // Composites of layers and of hours.
    MrmsProducts{11, 0, 3, -99, -999},      // Base and raw reflectivity.
    MrmsProducts{11, 4, 4, -1, -3},         // Classes of hydrometeors.
    MrmsProducts{12, 0, 255, -999, -9999},  // Flash floods. Streamflow went from -999 to -9999 in version 12.1.
    MrmsProducts{13, 0, 1, 0, 0},           // The nowcaster.
    MrmsProducts{14, 0, 1, -1, -3},         // Mosaics of level III products.
};

}  // namespace

std::optional<std::vector<double>> missing_values_of(const Sections& sections) {
  if (sections.edition != 2 || sections.centre() != kNoaaResearch || sections.discipline != kMrmsDiscipline)
    return std::vector<double>{};
  const Index category = unsigned_at(sections.product, 10);
  const Index number = unsigned_at(sections.product, 11);
  for (const MrmsProducts& products : kMrmsProducts) {
    if (category != products.category || number < products.first_number || number > products.last_number) continue;
    // Where 0 stands for no data, it also stands for no rotation or no lightning, which is most of the map.
    if (products.missing == 0) return std::vector<double>{};
    return std::vector{products.missing, products.no_coverage};
  }
  return std::nullopt;
}

}  // namespace gridstream::grib
