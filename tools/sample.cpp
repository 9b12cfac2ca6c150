#include <map>

#include "core/fail.hpp"
#include "core/reporter.hpp"
#include "tools/contact_sheet.hpp"
#include "tools/job_flags.hpp"
#include "tools/npy.hpp"
#include "tools/report.hpp"

namespace gridstream::cli {
namespace {

/// Batches pass through a buffer of this many cells, however large they are.
constexpr Index kCellsAtOnce = 256 * kKiB;

/// The arrays that `sample` writes. Each has one entry for each sample.
class Arrays {
 public:
  Arrays(std::filesystem::path folder, Index samples) : folder_(std::move(folder)), samples_(samples) {}

  void add(const Batch& batch, Index first_sample) {
    const Index size = std::ssize(batch.samples());
    std::vector<Index> keys;
    std::vector<Index> cores;
    std::vector<double> probabilities;
    for (const Sample& sample : batch.samples()) {
      keys.insert(keys.end(), {sample.key.step, sample.key.row, sample.key.column});
      cores.insert(cores.end(), {sample.core.row, sample.core.column, sample.core.rows, sample.core.columns});
      probabilities.push_back(sample.probability);
    }
    const auto add_rows = [&](const std::string& name, DType dtype, auto values) {
      const Index width = std::ssize(values) / size;
      array(name, dtype, std::array{size, width}).write(first_sample * width, std::as_bytes(values));
    };
    add_rows("keys", DType::int64, std::span{keys});
    add_rows("keys.core", DType::int64, std::span{cores});
    array("keys.probability", DType::float64, std::array{size})
        .write(first_sample, std::as_bytes(std::span{probabilities}));
    for (const Tensor& tensor : batch.fields()) {
      const std::string name{tensor.name};
      add_cells(batch, tensor, first_sample * (tensor.cells() / size));
      add_rows(name + ".times", DType::int64, tensor.times);
      add_rows(name + ".y", DType::float64, tensor.y);
      add_rows(name + ".x", DType::float64, tensor.x);
    }
  }

  /// Returns each array's shape by its file's name.
  Json publish() {
    for (auto& [name, file] : files_) file.publish();
    return shapes_;
  }

 private:
  NpyFile& array(const std::string& name, DType dtype, std::span<const Index> batch_shape) {
    if (const auto known = files_.find(name); known != files_.end()) return known->second;
    std::vector<Index> shape(batch_shape.begin(), batch_shape.end());
    shape[0] = samples_;
    shapes_[name + ".npy"] = shape;
    return files_.try_emplace(name, folder_ / (name + ".npy"), dtype, shape).first->second;
  }

  void add_cells(const Batch& batch, const Tensor& tensor, Index first_cell) {
    const std::string name{tensor.name};
    std::vector<std::byte> bytes;
    const auto copy = [&](const NpyFile& out, const void* from, Index cell_bytes, Range cells) {
      bytes.resize(cells.size() * cell_bytes);
      batch.copy_to_host(static_cast<const std::byte*>(from) + cells.begin * cell_bytes, bytes);
      out.write(first_cell + cells.begin, bytes);
    };
    for (Index done = 0; done < tensor.cells(); done += kCellsAtOnce) {
      const Range cells{done, std::min(done + kCellsAtOnce, tensor.cells())};
      if (tensor.dtype == DType::bfloat16) {  // NumPy has no such type, and float32 holds it exactly.
        const auto widened = fetch_floats(batch, tensor, done, cells.size());
        array(name, DType::float32, tensor.shape).write(first_cell + done, std::as_bytes(std::span{widened}));
      } else {
        copy(array(name, tensor.dtype, tensor.shape), tensor.data, size_bytes(tensor.dtype), cells);
      }
      if (tensor.mask != nullptr) copy(array(name + ".mask", DType::uint8, tensor.shape), tensor.mask, 1, cells);
    }
  }

  std::filesystem::path folder_;
  Index samples_;
  std::map<std::string, NpyFile> files_;
  Json shapes_;
};

/// Goes to a batch as a restart does, without reading those before it.
void skip_to(Stream& stream, Index batch) {
  Json state = Json::parse(stream.state());
  state["taken"].back()["batches"] = batch;
  stream.restore(state.dump());
}

void run_sample(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.required("output");
  const Index skipped = arguments.integer("skip", 0).value_or(0);
  const Index most = arguments.integer("batches", 1).value_or(kHuge);
  const Index epoch = arguments.integer("epoch", 0).value_or(0);
  const StreamOptions options = stream_options_from(arguments);
  const Job job = job_from(arguments);
  Stream stream = Dataset{job, terminal_hooks()}.stream(split_from(arguments, job), options);
  if (skipped >= stream.batches_per_epoch()) {
    fail(ErrorCode::invalid_job, "--skip {} leaves nothing of an epoch of {} batches; skip fewer", skipped,
         stream.batches_per_epoch());
  }
  const Index batches = std::min(most, stream.batches_per_epoch() - skipped);
  stream.epoch(epoch);
  skip_to(stream, skipped);

  make_folder(folder);
  const Reporter reporter{terminal_hooks()};
  Progress progress{reporter, "writing batches", batches};
  std::optional<Arrays> arrays;
  std::optional<ContactSheet> sheet;
  for (Index done = 0; done < batches; progress.update(++done)) {
    const Batch batch = stream.next().value();
    const Index size = std::ssize(batch.samples());
    if (done == 0) {
      arrays.emplace(folder, batches * size);
      sheet.emplace(batch);
    }
    arrays->add(batch, done * size);
  }
  const Json shapes = arrays->publish();
  sheet->write(folder / "sheet.png");
  if (arguments.has("json"))
    return print_json({{"batches", batches},
                       {"samples", shapes["keys.npy"][0]},
                       {"arrays", shapes},
                       {"picture", (folder / "sheet.png").string()}});
  for (const auto& entry : shapes.items())
    print_line("{} [{}]", (folder / entry.key()).string(), plain(entry.value(), ", "));
  print_line("{}: a row for each sample; a column for each field, time and channel", (folder / "sheet.png").string());
}

}  // namespace

Command sample_command() {
  return {"sample",
          "SOURCE -o FOLDER",
          "Write what the model would get, as arrays and as a picture.",
          {"data/*.nc -o look --batches 1", "job.toml --split val -o val"},
          sampling_flags({{"output", "FOLDER", "where to write", "o"},
                          {"batches", "N", "at most this many (default: the whole epoch)"},
                          {"skip", "N", "start at this batch"}}),
          run_sample};
}

}  // namespace gridstream::cli
