#include "readers/formats/grib/format.hpp"

#include "core/fail.hpp"
#include "readers/formats/grib/arrays.hpp"
#include "readers/formats/grib/framing/signature.hpp"
#include "readers/formats/grib/maps/schemes.hpp"

namespace gridstream {
namespace {

class GribContainer final : public Container {
 public:
  GribContainer(const SourceFile& source, std::shared_ptr<const Object> file, const Opening& opening)
      : source_(source), file_(std::move(file)) {
    // Over a network `file_` fetches large blocks, of which the head of a message would be a small part.
    const bool reads_heads = source.is_remote() && file_->size_bytes() > grib::kSmallFileBytes;
    const std::shared_ptr<const Object> heads = reads_heads ? source.reopen(source.stamp) : file_;
    const grib::Inventory inventory = grib::take_inventory(source, *heads, opening);
    contents_ = grib::present(inventory);
    std::string format = inventory.editions.size() == 1 ? fmt::format("GRIB {}", *inventory.editions.begin()) : "GRIB";
    if (inventory.is_under_gzip) format += " under gzip";
    set_contents(std::move(format), false, std::move(contents_.arrays));
  }

  [[nodiscard]] Attributes group_attributes(const std::string& /*group*/) const override { return {}; }

  [[nodiscard]] std::vector<Number> read_numbers(const Array& array, const Position& start,
                                                 Index count) const override {
    const Position strides = strides_of(array.layout.shape);
    Index first = 0;
    for (int axis = 0; axis < array.rank(); ++axis) first += start[axis] * strides[axis];
    if (const auto held = contents_.numbers.find(array.name()); held != contents_.numbers.end())
      return {held->second.begin() + first, held->second.begin() + first + count};
    const auto grid = contents_.positions.find(array.name());
    if (grid == contents_.positions.end()) {
      fail(ErrorCode::unsupported, "{}: the maps of GRIB can be read only as a field; give these numbers as NetCDF",
           source_.shown);
    }
    std::vector<double> degrees(count);
    grid->second->read_degrees(first, base_name(array.name()) == "latitude", degrees);
    return {degrees.begin(), degrees.end()};
  }

  [[nodiscard]] std::vector<std::string> read_text(const Array& array) const override {
    return contents_.labels.at(array.name());
  }

  [[nodiscard]] Index fingerprint() const override { return fingerprint_of(*file_); }

  /// Its reader gives the cells of an absent map a value that is missing.
  [[nodiscard]] bool has_holes(const Array& /*array*/) const override { return false; }

 private:
  const SourceFile& source_;
  std::shared_ptr<const Object> file_;
  grib::Presentation contents_;
};

class GribFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return grib::kFormatName; }

  [[nodiscard]] bool recognises_file(const Object& file, std::string_view head) const override {
    return grib::holds_messages(file, head);
  }

  [[nodiscard]] std::unique_ptr<Container> open(const SourceFile& source,
                                                std::shared_ptr<const Object> file) const override {
    return open_file(source, std::move(file), {});
  }

  [[nodiscard]] std::unique_ptr<Container> open_file(const SourceFile& source, std::shared_ptr<const Object> file,
                                                     const Opening& opening) const override {
    return std::make_unique<GribContainer>(source, std::move(file), opening);
  }

  [[nodiscard]] std::shared_ptr<const ChunkScheme> load_scheme(const SavedScheme& saved) const override {
    return saved.numbers.at(0) == grib::kMapScheme ? grib::load_map_scheme(saved) : grib::load_position_scheme(saved);
  }
};

}  // namespace

const Format& grib_format() {
  static const GribFormat format;
  return format;
}

}  // namespace gridstream
