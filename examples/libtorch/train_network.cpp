// Trains a small convolutional network to give the next step, on whichever device the job names.
//
//   train_network examples/forecast.toml

#include <ATen/ops/conv2d.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/randn.h>

#include <gridstream/gridstream.hpp>
#include <gridstream/torch.hpp>
#include <iostream>

namespace {

constexpr int kEpochs = 2;
constexpr std::int64_t kHidden = 16;

void train(const char* job_file) {
  const gridstream::Dataset data{gridstream::load_job(job_file)};
  gridstream::Stream stream = data.stream("train");
  std::vector<at::Tensor> layers;
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    double total = 0;
    for (const gridstream::Batch& batch : stream.epoch(epoch)) {
      // [samples, times, channels, rows, columns], with times and channels as one.
      const at::Tensor inputs = gridstream::to_torch(batch, "inputs").flatten(1, 2);
      const at::Tensor targets = gridstream::to_torch(batch, "targets").flatten(1, 2);
      if (layers.empty()) {
        layers = {at::randn({kHidden, inputs.size(1), 3, 3}, inputs.options()).mul(0.1).requires_grad_(),
                  at::randn({targets.size(1), kHidden, 1, 1}, inputs.options()).mul(0.1).requires_grad_()};
      }
      const at::Tensor hidden = at::conv2d(inputs, layers[0], {}, 1, "same").relu();
      const at::Tensor loss = at::mse_loss(at::conv2d(hidden, layers[1]), targets);
      loss.backward();
      for (at::Tensor& layer : layers) {
        layer.detach().sub_(layer.grad(), 0.05);
        layer.mutable_grad().reset();
      }
      total += loss.item<double>();
    }
    std::cout << "epoch " << epoch << ": loss " << total / static_cast<double>(stream.batches_per_epoch()) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    train(argc > 1 ? argv[1] : "job.toml");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
