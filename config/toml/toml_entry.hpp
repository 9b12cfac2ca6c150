#pragma once

#include <toml++/toml.h>

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "config/values.hpp"
#include "core/numbers.hpp"
#include "gridstream/error.hpp"
#include "gridstream/job.hpp"

namespace gridstream {

/// One value of a job file. It knows its key and line, so that whatever is wrong with it can be said there.
class TomlEntry {
 public:
  using Reader = std::function<void(const TomlEntry&)>;
  /// The keys of one kind of table, each with its reader.
  using Readers = std::vector<std::pair<std::string, Reader>>;

  TomlEntry(const toml::node& node, std::string name, std::string key, JobOrigin& origin);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_table() const { return node_->is_table(); }
  [[nodiscard]] bool is_list() const { return node_->is_array(); }
  [[nodiscard]] bool is_text() const { return node_->is_string(); }

  /// The same table as a job of its own, whose keys are counted from it.
  [[nodiscard]] TomlEntry as_root_of(JobOrigin& origin) const { return {*node_, "", "", origin}; }

  [[noreturn]] void reject(std::string_view message) const;

  // Numbers and booleans may be quoted.
  [[nodiscard]] Index integer() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] bool boolean() const;

  /// Text; a whole number or a bare date as it was written.
  [[nodiscard]] std::string text() const;

  /// A list's items. Any other value is a list of one.
  [[nodiscard]] std::vector<TomlEntry> items() const;
  [[nodiscard]] std::vector<TomlEntry> items(Index count, std::string_view example) const;
  [[nodiscard]] std::vector<double> numbers() const;
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] std::array<double, 2> bounds() const;

  /// items(), for a key where an empty list would silently mean the default.
  [[nodiscard]] std::vector<TomlEntry> some_items() const;

  /// A table's members in the order written.
  [[nodiscard]] std::vector<TomlEntry> members() const;

  /// Gives each member to the reader of its name. A member without one is an error.
  void read(const Readers& readers) const;

  /// Applies one of the parsers of values.hpp to text().
  template <class Parser>
  [[nodiscard]] auto parse(Parser parser) const {
    const std::string written = text();
    try {
      return parser(written);
    } catch (const Error& error) {
      reject(error.what());
    }
  }

  /// `names` lists the values of the enumeration in order.
  template <class Enum>
  [[nodiscard]] Enum choice(const std::vector<std::string>& names) const {
    return parse([&](std::string_view written) { return parse_choice<Enum>(written, names); });
  }

 private:
  const toml::node* node_;
  std::string name_;
  std::string key_;
  JobOrigin* origin_;
};

using Entry = const TomlEntry&;

std::vector<std::string> keys_of_readers(const TomlEntry::Readers& readers);

}  // namespace gridstream
