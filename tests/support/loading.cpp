#include "tests/support/loading.hpp"

#include <cmath>
#include <cstring>

namespace gridstream::test {

Hooks Test::hooks() {
  return {.note = [this](std::string_view note) { notes_.append(note).append("\n"); },
          .progress = [](auto... /*unused*/) {}};
}

Dataset Test::open(const std::string& toml) {
  Job job = parse_job(toml);
  if (toml.find("device =") == std::string::npos) job.device = "cpu";
  return Dataset{job, hooks()};
}

Reader Test::reader(const std::string& files, const std::string& keys) {
  return Reader{parse_job(fmt::format("[field.data]\nfiles = '{}'\n{}", files, keys)), {}, {}, hooks()};
}

Numbers values_of(const Reader& reader) {
  std::vector<float> cells(product(reader.shape()));
  reader.read({}, reader.shape(), cells);
  return {cells.begin(), cells.end()};
}

Words times_of(const Reader& reader) {
  Words times;
  for (const Time time : reader.times()) times.push_back(format_time(time, reader.calendar()));
  return times;
}

Copy::Copy(const Batch& batch) : samples(batch.samples().begin(), batch.samples().end()) {
  for (const Tensor& tensor : batch.fields()) {
    Field& field = fields.emplace_back();
    field.bytes.resize(tensor.size_bytes());
    batch.copy_to_host(tensor.data, std::as_writable_bytes(std::span{field.bytes}));
    if (tensor.mask != nullptr) {
      field.mask.resize(tensor.cells());
      batch.copy_to_host(tensor.mask, std::as_writable_bytes(std::span{field.mask}));
    }
    if (tensor.dtype == DType::float32) {
      std::vector<float> cells(tensor.cells());
      std::memcpy(cells.data(), field.bytes.data(), field.bytes.size());
      field.values.assign(cells.begin(), cells.end());
    }
    field.shape.assign(tensor.shape.begin(), tensor.shape.end());
    field.times.assign(tensor.times.begin(), tensor.times.end());
    field.y.assign(tensor.y.begin(), tensor.y.end());
    field.x.assign(tensor.x.begin(), tensor.x.end());
  }
}

std::vector<Copy> take(Stream& stream, Index most) {
  std::vector<Copy> batches;
  while (std::ssize(batches) < most) {
    const auto batch = stream.next();
    if (!batch) break;
    batches.emplace_back(*batch);
  }
  return batches;
}

std::vector<Copy> epoch_of(const Dataset& data, Index epoch, const std::string& split, const StreamOptions& options) {
  std::vector<Copy> batches;
  for (const Batch& batch : data.stream(split, options).epoch(epoch)) batches.emplace_back(batch);
  return batches;
}

std::vector<Key> keys_of(const std::vector<Copy>& batches) {
  std::vector<Key> keys;
  for (const Copy& batch : batches) {
    for (const Sample& sample : batch.samples) {
      if (!sample.padding) keys.push_back(sample.key);
    }
  }
  return keys;
}

std::string bytes_of(const std::vector<Copy>& batches) {
  std::string bytes;
  const auto add = [&](const auto& numbers) {
    const auto raw = std::as_bytes(std::span{numbers});
    bytes.append(reinterpret_cast<const char*>(raw.data()), raw.size());
  };
  for (const Copy& batch : batches) {
    for (const Sample& sample : batch.samples) {
      const Key& key = sample.key;
      const Window& core = sample.core;
      bytes += fmt::format("{} {} {}, {} {} {} {}, {} {};", key.step, key.row, key.column, core.row, core.column,
                           core.rows, core.columns, sample.probability, sample.padding);
    }
    for (const Copy::Field& field : batch.fields) {
      bytes += field.bytes + field.mask;
      add(field.shape);
      add(field.times);
      add(field.y);
      add(field.x);
    }
  }
  return bytes;
}

testing::AssertionResult close(const Numbers& actual, const Numbers& expected, double tolerance) {
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    if (std::isfinite(expected[i]) &&
        std::abs(actual[i] - expected[i]) <= tolerance * std::max(1.0, std::abs(expected[i])))
      continue;
    return testing::AssertionFailure() << fmt::format("value {} is {}, not {}", i, actual[i], expected[i]);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult mentions(const std::string& text, const Words& words) {
  for (const std::string& word : words) {
    if (text.find(word) == std::string::npos) return testing::AssertionFailure() << "no '" << word << "' in: " << text;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult refuses(const std::function<void()>& action, const Words& words) {
  try {
    action();
  } catch (const Error& error) {
    return mentions(error.what(), words);
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

void for_seeds(Index count, const std::function<void(Dice&)>& property) {
  for (Index seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const Sandbox sandbox;
    Dice dice{seed};
    ASSERT_NO_THROW(property(dice));
  }
}

}  // namespace gridstream::test
