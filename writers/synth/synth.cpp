#include "writers/synth/synth.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "core/files/file.hpp"
#include "core/threads/reporter.hpp"
#include "core/values/random.hpp"
#include "writers/output/netcdf_writer.hpp"
#include "writers/output/output_file.hpp"

namespace gridstream {
namespace {

constexpr const char* kSynthTitle = "Synthetic data from gridstream synth";

using Layout = SynthOptions::Layout;

struct Quantity {
  const char* name;
  const char* units;
  double mean;
  double level;  ///< Values lie on 16-bit levels this far apart, so that they compress about as reanalyses do.
};

constexpr std::array kQuantities{Quantity{"t2m", "K", 280, 0x1p-9}, Quantity{"u10", "m s**-1", 0, 0x1p-11},
                                 Quantity{"v10", "m s**-1", 0, 0x1p-11}, Quantity{"msl", "Pa", 101000, 0x1p-3}};
constexpr int kWaves = 24;

/// A sum of drifting waves, the shorter the weaker, in levels. They stay within those of an int16.
void draw_map(const SynthOptions& options, Seed seed, Index hour, std::span<float> out) {
  constexpr double kTurn = 2 * std::numbers::pi;
  std::fill(out.begin(), out.end(), 0.0F);
  std::vector<float> along(options.columns);
  for (int wave = 0; wave < kWaves; ++wave) {
    const double scale = std::pow(1.27, wave);
    const double zonal = std::ceil(scale * (0.5 + (seed / wave / 0).unit()));
    const double meridional = scale * (0.25 + (seed / wave / 1).unit() / 2);
    const double phase = (seed / wave / 2).unit() + ((seed / wave / 3).unit() - 0.5) * 0.1 * static_cast<double>(hour);
    for (Index x = 0; x < options.columns; ++x)
      along[x] = static_cast<float>(std::sin(kTurn * (zonal * ratio(x, options.columns) + phase)));
    for (Index y = 0; y < options.rows; ++y) {
      const auto height =
          static_cast<float>(6800 / scale * std::sin(kTurn * (meridional * ratio(y, options.rows) + 2 * phase)));
      for (Index x = 0; x < options.columns; ++x) out[y * options.columns + x] += height * along[x];
    }
  }
  for (float& cell : out) cell = std::nearbyint(cell);
}

class FileSynthesiser {
 public:
  FileSynthesiser(const SynthOptions& options, const std::string& path, const std::string& shown, Index first_hour)
      : options_(options),
        packed_(options.layout == Layout::packed),
        first_hour_(first_hour),
        file_(path, shown, packed_ ? NetcdfWriter::Format::classic : NetcdfWriter::Format::netcdf4) {
    if (options.layout == Layout::map) chunk_ = {1, options.rows, options.columns};
    if (options.layout == Layout::cds)
      chunk_ = {std::min<Index>(8, options.steps), ceil_div(options.rows, 3), ceil_div(options.columns, 3)};
  }

  void write(Progress& progress, Index& maps_done) {
    file_.set_text(NetcdfWriter::kGlobal, "title", kSynthTitle);
    const std::array axes{add_axis("time", options_.steps, "hours since 2020-01-01 00:00:00"),
                          add_axis("latitude", options_.rows, "degrees_north"),
                          add_axis("longitude", options_.columns, "degrees_east")};
    std::vector<int> variables;
    variables.reserve(kQuantities.size());
    for (const Quantity& quantity : kQuantities) variables.push_back(add_quantity(quantity));
    file_.end_definitions();
    write_axis(axes[0], options_.steps, static_cast<double>(first_hour_), 1);
    write_axis(axes[1], options_.rows, 90, ratio(-180, options_.rows - 1));
    write_axis(axes[2], options_.columns, 0, ratio(360, options_.columns));

    const Index at_once = chunk_.empty() ? 1 : chunk_[0];
    for (Index i = 0; i < std::ssize(variables); ++i) {
      for (Index step = 0; step < options_.steps; step += at_once) {
        const Range steps{step, std::min(step + at_once, options_.steps)};
        write_steps(variables[i], i, steps);
        progress.update(maps_done += steps.size());
      }
    }
    file_.close();
  }

 private:
  int add_axis(const std::string& name, Index length, std::string_view units) {
    dimensions_.push_back(file_.add_dimension(name, length));
    const int variable = file_.add_variable(name, DType::float64, {dimensions_.back()});
    file_.set_text(variable, "units", units);
    return variable;
  }

  /// Each file has its own offset, as separate downloads do.
  [[nodiscard]] float packing_shift() const {
    return static_cast<float>(first_hour_ / options_.steps % 7 * 16);
  }  // NOLINT(bugprone-integer-division)

  int add_quantity(const Quantity& quantity) {
    const int variable =
        file_.add_variable(quantity.name, packed_ ? DType::int16 : DType::float32, dimensions_, chunk_);
    file_.set_text(variable, "units", quantity.units);
    if (packed_) {
      file_.set_number(variable, "scale_factor", DType::float64, quantity.level);
      file_.set_number(variable, "add_offset", DType::float64, quantity.mean + packing_shift() * quantity.level);
      file_.set_number(variable, "_FillValue", DType::int16, -32767);
    }
    return variable;
  }

  void write_axis(int variable, Index length, double first, double spacing) {
    std::vector<double> values(length);
    for (Index i = 0; i < length; ++i) values[i] = first + spacing * static_cast<double>(i);
    file_.write(variable, std::array{Index{0}}, std::array{length}, values.data());
  }

  void write_steps(int variable, Index number, Range steps) {
    const Index cells = options_.rows * options_.columns;
    std::vector<float> values(steps.size() * cells);
    for (Index i = 0; i < steps.size(); ++i)
      draw_map(options_, Seed{options_.seed} / number, first_hour_ + steps.begin + i,
               std::span{values}.subspan(i * cells, cells));
    const std::array<Index, 3> start{steps.begin, 0, 0};
    const std::array count{steps.size(), options_.rows, options_.columns};
    if (packed_) {
      std::vector<std::int16_t> levels(values.size());
      for (std::size_t i = 0; i < values.size(); ++i)
        levels[i] = static_cast<std::int16_t>(values[i] - packing_shift());
      return file_.write(variable, start, count, levels.data());
    }
    for (float& value : values)
      value = static_cast<float>(kQuantities[number].mean + value * kQuantities[number].level);
    file_.write(variable, start, count, values.data());
  }

  const SynthOptions& options_;
  bool packed_;
  Index first_hour_;
  NetcdfWriter file_;
  std::vector<Index> chunk_;
  std::vector<int> dimensions_;
};

bool is_synthetic(const File& file) { return file.read_some(0, 64 * kKiB).find(kSynthTitle) != std::string::npos; }

}  // namespace

std::vector<std::filesystem::path> synthesise(const std::filesystem::path& folder, const SynthOptions& options,
                                              Hooks hooks) {
  if (options.files < 1 || options.files > 100'000 || options.steps < 1 || options.steps > 100'000 ||
      options.rows < 2 || options.columns < 2 || saturating_mul(options.rows, options.columns) > (Index{1} << 26)) {
    fail(ErrorCode::invalid_job,
         "synth writes 1 to 100000 files of 1 to 100000 steps, on a grid from 2x2 to 2^26 cells; choose within that");
  }
  std::vector<std::filesystem::path> paths;
  for (Index file = 0; file < options.files; ++file) {
    paths.push_back(folder / fmt::format("synthetic_{:05}.nc", file));
    if (std::error_code ignored; !options.overwrite && exists(paths.back(), ignored)) {
      fail(ErrorCode::io, "{}: exists already; name another folder, or set `overwrite`", paths.back().string());
    }
  }
  make_folder(on_local_disk(folder));
  for (const std::filesystem::path& path : paths) require_replaceable(path, is_synthetic);
  const OutputScratch scratch{folder / "synthetic"};
  const Reporter reporter{std::move(hooks)};
  Progress progress{reporter, "writing synthetic maps", options.files * options.steps * std::ssize(kQuantities)};
  Index maps_done = 0;
  for (Index file = 0; file < options.files; ++file) {
    OutputFile out{paths[file], is_synthetic, scratch};
    FileSynthesiser{options, out.file().path(), paths[file], file * options.steps}.write(progress, maps_done);
    out.publish();
  }
  return paths;
}

}  // namespace gridstream
