#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "core/values/random.hpp"
#include "gridstream/gridstream.hpp"
#include "tests/support/files.hpp"

namespace gridstream::test {

using Words = std::vector<std::string>;

/// Runs each test in a Sandbox, and keeps the library's notes.
class Test : public testing::Test {
 protected:
  Hooks hooks();

  /// On the CPU, unless the text names a device.
  Dataset open(const std::string& toml);

  /// `keys` are those of the one field, besides its files.
  Reader reader(const std::string& files, const std::string& keys = "");

  [[nodiscard]] const std::string& notes() const { return notes_; }

 private:
  Sandbox sandbox_;
  std::string notes_;
};

Numbers values_of(const Reader& reader);
Words times_of(const Reader& reader);

/// A batch, copied out of its slot.
struct Copy {
  struct Field {
    std::string bytes, mask;
    Numbers values;  ///< For float32.
    std::vector<Index> shape;
    std::vector<Time> times;
    Numbers y, x;
  };

  explicit Copy(const Batch& batch);

  std::vector<Sample> samples;
  std::vector<Field> fields;
};

/// The rest of the current epoch, or at most `most` batches of it.
std::vector<Copy> take(Stream& stream, Index most = kHuge);
std::vector<Copy> epoch_of(const Dataset& data, Index epoch = 0, const std::string& split = "",
                           const StreamOptions& options = {});

/// Without padding.
std::vector<Key> keys_of(const std::vector<Copy>& batches);

/// All that the batches say: keys, cores, probabilities, cells, masks, times and coordinates.
std::string bytes_of(const std::vector<Copy>& batches);

/// Equal within `tolerance` times the larger of 1 and the expected size. NaN equals NaN.
testing::AssertionResult close(const Numbers& actual, const Numbers& expected, double tolerance = 0);

testing::AssertionResult mentions(const std::string& text, const Words& words);

/// That `action` throws an Error whose message holds all the words.
testing::AssertionResult refuses(const std::function<void()>& action, const Words& words);

/// The same numbers on every platform.
class Dice {
 public:
  explicit Dice(Index seed) : seed_(seed) {}

  /// Ends included.
  Index roll(Index low, Index high) { return low + (seed_ / count_++).below(high - low + 1); }
  bool flip() { return roll(0, 1) == 1; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[roll(0, std::ssize(choices) - 1)];
  }

 private:
  Seed seed_;
  Index count_ = 0;
};

/// Runs a property for seeds 0 to `count` - 1, each in its own folder, and stops at the first that fails.
void for_seeds(Index count, const std::function<void(Dice&)>& property);

}  // namespace gridstream::test
