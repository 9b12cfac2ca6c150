#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/numbers.hpp"
#include "gridstream/error.hpp"

namespace gridstream::cli {

/// The command line is wrong in itself: exit status 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Flag {
  std::string name;
  std::string value;  ///< Its placeholder in the help; empty for a switch.
  std::string help;
  std::string letter;
};

using Flags = std::vector<Flag>;

/// A parsed command line. Every accessor throws UsageError, naming the flag.
class Arguments {
 public:
  Arguments(const Flags& flags, std::vector<std::string> words);

  [[nodiscard]] const std::vector<std::string>& positional() const { return positional_; }
  [[nodiscard]] bool has(const std::string& flag) const { return values_.contains(flag); }

  /// Every value of a flag that may be repeated.
  [[nodiscard]] std::vector<std::string> all(const std::string& flag) const;
  [[nodiscard]] std::string required(const std::string& flag) const;
  [[nodiscard]] std::optional<Index> integer(const std::string& flag, Index least, Index most = kHuge) const;
  [[nodiscard]] std::optional<double> number(const std::string& flag, double least) const;

  /// Sets `out` to what one of the parsers of config/values.hpp makes of the flag, if it was given.
  template <class Value, class Parser>
  void parse_into(Value& out, const std::string& flag, Parser parser) const {
    try {
      for (const std::string& text : all(flag)) out = parser(text);
    } catch (const Error& error) {
      throw UsageError{"--" + flag + ": " + error.what()};
    }
  }

 private:
  std::map<std::string, std::vector<std::string>> values_;
  std::vector<std::string> positional_;
};

}  // namespace gridstream::cli
