#include <map>
#include <set>

#include "config/mixture.hpp"
#include "config/validate.hpp"
#include "core/fail.hpp"
#include "core/threads/reporter.hpp"
#include "gridstream/frozen.hpp"
#include "tools/flags/given_keys.hpp"
#include "tools/flags/job_flags.hpp"
#include "tools/outputs/contact_sheet.hpp"
#include "tools/outputs/npy.hpp"
#include "tools/outputs/print_json.hpp"
#include "tools/words/list_words.hpp"

namespace gridstream::cli {
namespace {

/// Batches pass through a buffer of this many cells, however large they are.
constexpr Index kCellsAtOnce = 256 * kKiB;

struct WrittenArray {
  std::string file;  ///< Its name in the folder.
  std::vector<Index> shape;
};

/// The arrays that `sample` writes. Each has one entry for each sample.
class Arrays {
 public:
  Arrays(std::filesystem::path folder, Index samples, const OutputScratch& scratch)
      : folder_(std::move(folder)), samples_(samples), scratch_(scratch) {}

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
    if (batch.sample_set().augments) add_augmentations(batch, first_sample);
    if (const std::vector<Index> members = batch.members(); !members.empty())
      array("keys.member", DType::int64, std::array{size}).write(first_sample, std::as_bytes(std::span{members}));
    for (const Tensor& tensor : batch.fields()) {
      const std::string name{tensor.name};
      add_cells(batch, tensor, first_sample * (tensor.cells() / size));
      add_rows(name + ".times", DType::int64, tensor.times);
      add_rows(name + ".y", DType::float64, tensor.y);
      add_rows(name + ".x", DType::float64, tensor.x);
      if (tensor.runs.empty()) continue;
      add_rows(name + ".runs", DType::int64, tensor.runs);
      add_rows(name + ".leads", DType::int64, tensor.leads);
    }
  }

  [[nodiscard]] Index samples() const { return samples_; }
  [[nodiscard]] const std::vector<WrittenArray>& written() const { return written_; }

  void publish() {
    for (auto& [name, file] : files_) file.publish();
    // Or an earlier run's mask, say, would pass for that of the new array.
    for (const auto& [name, file] : files_) {
      for (const char* part : {".mask", ".runs", ".leads", ".member", ".flip", ".turns"}) {
        const std::filesystem::path earlier = folder_ / (name + part + ".npy");
        if (!files_.contains(name + part) && is_regular_file(earlier) && NpyFile::is_own(File{earlier}))
          remove(earlier);
      }
    }
  }

 private:
  NpyFile& array(const std::string& name, DType dtype, std::span<const Index> batch_shape) {
    if (const auto known = files_.find(name); known != files_.end()) return known->second;
    std::vector<Index> shape(batch_shape.begin(), batch_shape.end());
    shape[0] = samples_;
    written_.push_back({name + ".npy", shape});
    return files_.try_emplace(name, folder_ / (name + ".npy"), dtype, shape, scratch_).first->second;
  }

  void add_augmentations(const Batch& batch, Index first_sample) {
    std::vector<std::uint8_t> flips;
    std::vector<Index> turns;
    for (const Sample& sample : batch.samples()) {
      flips.push_back(sample.augmentation.flip ? 1 : 0);
      turns.push_back(sample.augmentation.turns);
    }
    const std::array shape{std::ssize(flips)};
    array("keys.flip", DType::uint8, shape).write(first_sample, std::as_bytes(std::span{flips}));
    array("keys.turns", DType::int64, shape).write(first_sample, std::as_bytes(std::span{turns}));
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
  const OutputScratch& scratch_;
  std::map<std::string, NpyFile> files_;
  std::vector<WrittenArray> written_;
};

/// What goes into the folder: arrays of all batches, and a picture of the first.
class Output {
 public:
  Output(std::filesystem::path folder, const Job& job, Index batches)
      : folder_(std::move(folder)), job_(job), batches_(batches) {}

  void add(const Batch& batch) {
    const Index size = std::ssize(batch.samples());
    if (done_ == 0) {
      make_folder(on_local_disk(folder_));
      require_replaceable(picture_, Picture::is_own);
      arrays_.emplace(folder_, batches_ * size, scratch_.emplace(folder_ / "sample"));
      sheet_ = draw_contact_sheet(batch, job_);
    }
    arrays_->add(batch, done_++ * size);
  }

  void publish() {
    arrays_->publish();
    sheet_->picture.save(picture_, *scratch_);
  }

  void print_files() const {
    for (const WrittenArray& array : arrays_->written())
      print_line("{} [{}]", (folder_ / array.file).string(), sizes_in_words(array.shape, ", "));
    print_line("{}: a row for each sample; a column for each field, time and channel", picture_.string());
  }

  [[nodiscard]] Json as_json() const {
    Json report{{"batches", batches_}, {"samples", arrays_->samples()}};
    for (const WrittenArray& array : arrays_->written()) report["arrays"][array.file] = array.shape;
    report["picture"] = picture_.string();
    for (const SheetColumn& column : sheet_->columns) {
      report["columns"].push_back({{"field", column.field},
                                   {"channel", column.channel},
                                   {"time", column.time},
                                   {"units", column.units},
                                   {"low", column.low},
                                   {"high", column.high}});
    }
    return report;
  }

 private:
  std::filesystem::path folder_;
  std::filesystem::path picture_ = folder_ / "sheet.png";
  const Job& job_;
  Index batches_;
  Index done_ = 0;
  std::optional<OutputScratch> scratch_;
  std::optional<Arrays> arrays_;
  std::optional<ContactSheet> sheet_;
};

void sample_keys(const Arguments& arguments, const Job& job) {
  for (const char* flag : {"batches", "skip", "epoch", "rank", "world", "keys", "shuffle-keys"}) {
    if (arguments.has(flag))
      throw UsageError{
          fmt::format("--{} chooses from an epoch, and --key and --at name their samples; leave it out", flag)};
  }
  std::vector<Key> keys;
  std::vector<KeyQuery> places;
  for (const std::string& text : arguments.all("key")) keys.push_back(parse_key(text, "--key"));
  for (const std::string& text : arguments.all("at")) places.push_back(parse_place(text, job, "--at"));
  const std::filesystem::path folder = arguments.required("output");
  const Dataset data{job, terminal_hooks()};
  Output output{folder, job_of(data), 1};
  const std::string split = split_of_keys(arguments, job);
  keys.reserve(keys.size() + places.size());
  for (const KeyQuery& place : places) keys.push_back(data.key(place, split));
  output.add(data.batch(keys, split));
  output.publish();
  arguments.has("json") ? print_json(output.as_json()) : output.print_files();
}

void sample_epoch(const Arguments& arguments, const Job& job) {
  const std::filesystem::path folder = arguments.required("output");
  const Index skipped = arguments.integer("skip", 0).value_or(0);
  const Index most = arguments.integer("batches", 1).value_or(kHuge);
  const Index epoch = arguments.integer("epoch", 0).value_or(0);
  std::ignore = stream_options_from(arguments);  // A wrong flag is told before any file is read.
  const Dataset data{job, terminal_hooks()};
  Stream stream = stream_from(arguments, job, data);
  if (skipped >= stream.batches_per_epoch()) {
    fail(ErrorCode::invalid_job, "--skip {} leaves nothing of an epoch of {} batches; skip fewer", skipped,
         stream.batches_per_epoch());
  }
  const Index batches = std::min(most, stream.batches_per_epoch() - skipped);
  stream.seek(epoch, skipped);

  const Reporter reporter{terminal_hooks()};
  Progress progress{reporter, "writing batches", batches};
  // Each part of a mixture has shapes of its own, and so a folder of its own. Any other job is one part with no name.
  const std::vector<std::string> parts = stream.coming_parts(batches);
  std::map<std::string, Output> outputs;
  for (const std::string& part : std::set(parts.begin(), parts.end())) {
    const Index count = std::count(parts.begin(), parts.end(), part);
    const bool is_part = !part.empty();
    outputs.try_emplace(part, is_part ? folder / part : folder, job_of(is_part ? data.part(part) : data), count);
  }
  for (Index done = 0; done < batches; progress.update(++done)) outputs.at(parts[done]).add(stream.next().value());
  for (auto& [part, output] : outputs) output.publish();
  if (!arguments.has("json")) {
    for (const auto& [part, output] : outputs) output.print_files();
    return;
  }
  if (job.mix.empty()) return print_json(outputs.at("").as_json());
  Json report{{"batches", batches}, {"order", parts}};
  for (const auto& [part, output] : outputs) report["mix"][part] = output.as_json();
  print_json(report);
}

void run_sample(const Arguments& arguments) {
  std::ignore = arguments.required("output");
  if (arguments.has("key") || arguments.has("at")) return sample_keys(arguments, validated(job_from(arguments)));
  sample_epoch(arguments, validated(job_or_mixture_from(arguments)));
}

}  // namespace

Command sample_command() {
  return {"sample",
          "SOURCE -o FOLDER",
          "Write what the model would get, as arrays and as a picture.",
          {"data/*.nc -o look --batches 1", "job.toml --split val -o val",
           "job.toml --at time=1997-12-01,lat=0,lon=240 -o event"},
          sampling_flags(with_key_flags(
              {{"output", "FOLDER", "where to write", "o"},
               {"batches", "N", "at most this many (default: the whole epoch)"},
               {"skip", "N", "start at this batch"},
               {"key", "STEP,ROW,COL", "this sample, in place of an epoch; repeat it for more"},
               {"at", "PLACE", "the same for the patch centred at time=DATE,lat=N,lon=N (or step, y, x, a label)"}})),
          run_sample};
}

}  // namespace gridstream::cli
