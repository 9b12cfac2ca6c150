#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/threads/reporter.hpp"
#include "gridstream/job.hpp"
#include "readers/formats/layout.hpp"
#include "readers/formats/source.hpp"

namespace gridstream {

/// Holds every int64, uint64 and double exactly.
using Number = long double;

struct Attribute {
  std::string text;
  std::vector<Number> numbers;
  DType type = DType::float64;  ///< Of the numbers.
  std::string name;             ///< As the file spells it.
};

class Attributes {
 public:
  /// The name and the text may be any bytes. Names match whatever their letter case; of two that differ only in case,
  /// the lower-case one wins.
  void set(const std::string& stored_name, Attribute value);

  /// `name` is in lower case.
  [[nodiscard]] const Attribute* find(std::string_view name) const;
  [[nodiscard]] std::string text(std::string_view name) const;

  /// Numbers that were saved as text count too.
  [[nodiscard]] std::vector<Number> numbers(std::string_view name) const;
  [[nodiscard]] std::optional<double> number(std::string_view name) const;

  void erase(const std::string& lower_case_name) { values_.erase(lower_case_name); }
  [[nodiscard]] const auto& all() const { return values_; }

 private:
  std::map<std::string, Attribute, std::less<>> values_;
};

/// One position along one axis of a stored array that holds several variables.
struct ArraySlice {
  std::string array;
  int axis = 0;
  Index position = 0;
};

/// An array as its file format presents it, before any convention gives it meaning.
struct Array {
  enum class Kind { numbers, characters, strings, other };

  Kind kind = Kind::other;
  std::vector<std::string> dimensions;  ///< Paths, like array names. Empty for a dimension without a name.
  Attributes attributes;
  Layout layout;                         ///< Without axis roles, and without a chunk shape if the file has none.
  Index offset = -1;                     ///< See Source::offset.
  std::string problem;                   ///< Why it cannot be read, with the way out.
  std::string alias;                     ///< The name that users know it by, where the format stores it under another.
  std::optional<Number> declared_fill;   ///< A fill value that its writer set outside its attributes.
  bool is_second_name = false;           ///< It is a link to an array that the file also lists under its own name.
  std::shared_ptr<const MapTable> maps;  ///< See Source::maps.
  std::string remark;                    ///< What whoever reads it should be told.
  std::optional<ArraySlice> slice;       ///< It is only this of an array, whose layout and dimensions it has.
  /// Its producer marks missing cells by numbers that the file does not state, and that are not known here.
  bool has_unknown_missing_values = false;
  /// A program gave it, and may have applied its producer's own attributes already. So only CF's bear on its values.
  bool has_only_cf_packing = false;

  [[nodiscard]] const std::string& name() const { return layout.array; }
  [[nodiscard]] int rank() const { return layout.rank(); }
  [[nodiscard]] Index cells() const { return product(layout.shape); }
};

/// "a/b/c" -> "c", and "a/b/".
std::string_view base_name(std::string_view path);
std::string_view group_of(std::string_view path);

/// A file, opened for its metadata and its small arrays. Each format has one implementation.
class Container {
 public:
  virtual ~Container() = default;

  [[nodiscard]] const std::vector<Array>& arrays() const { return arrays_; }
  [[nodiscard]] const std::string& format() const { return format_; }

  /// Whether NetCDF's default fill values apply.
  [[nodiscard]] bool is_netcdf() const { return netcdf_; }

  [[nodiscard]] const Array* find(std::string_view path) const;

  /// The array that `name` means when an attribute of `from` says it: in its group, or in the nearest one above.
  [[nodiscard]] const Array* resolve(std::string_view name, const Array& from) const;

  /// Empty if there is no such group.
  [[nodiscard]] virtual Attributes group_attributes(const std::string& group) const = 0;

  /// `count` stored values along the last axis, from `start` on.
  [[nodiscard]] virtual std::vector<Number> read_numbers(const Array& array, const Position& start,
                                                         Index count) const = 0;

  /// One string for each string, or for each row of characters.
  [[nodiscard]] virtual std::vector<std::string> read_text(const Array& array) const = 0;

  /// A digest of a small share of its bytes, which is the same for a copy. Saved states hold it, so it never changes.
  [[nodiscard]] virtual Index fingerprint() const = 0;

  /// False if what it says depends on other files too, so that its own stamp does not vouch for it.
  [[nodiscard]] virtual bool is_self_contained() const { return true; }

  /// Whether some of the array was never written.
  [[nodiscard]] virtual bool has_holes(const Array& array) const = 0;

  /// For a file whose writer has said which dimensions are time, y and x, beyond doubt.
  [[nodiscard]] virtual std::optional<DimensionNames> known_dimensions(const Array& /*array*/) const {
    return std::nullopt;
  }

 protected:
  /// Names may be any bytes. They become text here, and stay distinct.
  void set_contents(std::string format, bool netcdf, std::vector<Array> arrays);

 private:
  std::string format_;
  bool netcdf_ = true;
  std::vector<Array> arrays_;
  std::map<std::string_view, const Array*> by_name_;
};

/// For a format that has no header, and must look through a file to learn what it holds.
struct Opening {
  /// Whether a variable, or a second name of one, will be read. Others may be listed by name alone. Empty for all.
  std::function<bool(const std::string& name, bool is_second_name)> wants;
  const Reporter* reporter = nullptr;  ///< For progress.
  std::function<void(std::string_view)> note = [](std::string_view /*unheard*/) {};
};

/// Throws, saying what the file is instead, unless some format knows it. `source` must outlive the result.
std::unique_ptr<Container> open_container(const SourceFile& source, const Opening& opening = {});

/// Opens the source and calls `look`. That may be cut short and called again, with a new Container, since HDF5's lock
/// is let go of while a remote file's bytes are fetched. Only its last call counts.
void look_into(const SourceFile& source, const Opening& opening, FunctionRef<void(const Container&)> look);

/// The name that users know an array by.
inline const std::string& variable_name(const Array& array) { return array.alias.empty() ? array.name() : array.alias; }

/// Container::fingerprint() for a format whose source is one file.
Index fingerprint_of(const Object& file);
/// The bytes that it reads.
std::vector<Range> fingerprinted_ranges(Index size_bytes);

/// Container::read_numbers() for an array whose chunks we decode ourselves. Missing cells are NaN.
/// Past the end of the last axis it goes on in row-major order.
std::vector<Number> read_numbers_from_chunks(const SourceFile& file, const Array& array, const Position& start,
                                             Index count);

/// Container::read_text() likewise, for rows of characters.
std::vector<std::string> read_rows_from_chunks(const SourceFile& file, const Array& array);

/// Cuts a block of fixed-width text into trimmed strings, each ending at its first NUL.
std::vector<std::string> text_rows(std::string_view block, Index width);

}  // namespace gridstream
