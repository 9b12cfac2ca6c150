// A whole training loop: epochs, a checkpoint, resuming from it, and validation on tiles.
//
//   gridstream synth data --grid 181x360
//   gridstream_train examples/forecast.toml run.checkpoint [EPOCHS]
//
// The model is a stand-in for yours: each cell's next value is `weight` times its present one.

#include <exception>
#include <filesystem>
#include <fstream>
#include <gridstream/gridstream.hpp>
#include <iostream>

namespace {

struct Loss {
  double sum = 0;
  double gradient = 0;
  double cells = 0;
};

/// The squared error over the cells that count: for tiles, that leaves out halos and padding.
Loss evaluate(const gridstream::Batch& batch, double weight) {
  const gridstream::Tensor& inputs = batch["inputs"];
  const auto* now = static_cast<const float*>(inputs.data);
  const auto* next = static_cast<const float*>(batch["targets"].data);
  const std::int64_t channels = inputs.shape[2];
  const std::int64_t rows = inputs.shape[3];
  const std::int64_t columns = inputs.shape[4];
  Loss loss;
  for (std::int64_t plane = 0; plane < inputs.shape[0] * channels; ++plane) {
    const gridstream::Window core = batch.samples()[plane / channels].core;
    for (std::int64_t y = core.row; y < core.row + core.rows; ++y) {
      for (std::int64_t x = core.column; x < core.column + core.columns; ++x) {
        const std::int64_t cell = (plane * rows + y) * columns + x;
        const double error = weight * now[cell] - next[cell];
        loss = {loss.sum + error * error, loss.gradient + 2 * error * now[cell], loss.cells + 1};
      }
    }
  }
  return loss;
}

void save(const std::string& checkpoint, double weight, const gridstream::Stream& stream) {
  std::ofstream file{checkpoint + ".new"};
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.precision(17);
  file << weight << '\n' << stream.state() << '\n';
  file.close();
  std::filesystem::rename(checkpoint + ".new", checkpoint);
}

std::string resident_kib() {
  std::ifstream status{"/proc/self/status"};
  std::string word;
  while (status >> word && word != "VmRSS:") {
  }
  status >> word;
  return word;
}

void train(const std::string& job_file, const std::string& checkpoint, std::int64_t epochs) {
  gridstream::Job job = gridstream::load_job(job_file);
  job.device = "cpu";  // This model runs on the host.
  const gridstream::Dataset data{job};
  gridstream::Stream training = data.stream("train");
  gridstream::Stream validation = data.stream("val");

  double weight = 0;
  if (std::string state; std::getline(std::ifstream{checkpoint} >> weight >> std::ws, state)) training.restore(state);

  for (std::int64_t epoch = training.current_epoch(); epoch < epochs; ++epoch) {
    for (const gridstream::Batch& batch : training.epoch(epoch)) {
      const Loss loss = evaluate(batch, weight);
      weight -= 0.05 * loss.gradient / loss.cells;
      save(checkpoint, weight, training);
    }
    Loss total;
    for (const gridstream::Batch& batch : validation.epoch(0)) {
      const Loss loss = evaluate(batch, weight);
      total = {total.sum + loss.sum, 0, total.cells + loss.cells};
    }
    std::cout << "epoch " << epoch << ": validation loss " << total.sum / total.cells << ", resident " << resident_kib()
              << " KiB" << std::endl;
  }
  std::cout.precision(17);
  std::cout << "weight " << weight << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    std::cerr << "Usage: gridstream_train JOB CHECKPOINT [EPOCHS]\n";
    return 2;
  }
  try {
    train(argv[1], argv[2], argc == 4 ? std::stoll(argv[3]) : 3);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
