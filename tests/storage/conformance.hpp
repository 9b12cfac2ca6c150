#pragma once

#include <memory>

#include "storage/storage.hpp"
#include "tests/support/loading.hpp"

namespace gridstream::test {

// What every format must do, by every read path and on every kind of storage. A new format adds rows to
// stored_forms(). A new kind of storage implements Medium, and instantiates the suite with it.

/// One way to store the variable "v", which has `kShape` and holds 0, 1, 2 and so on.
struct StoredForm {
  static constexpr std::array<Index, 3> kShape{4, 10, 12};

  std::string name;
  std::string read_path;  ///< As inspect names it.
  void (*write)(const std::string& path);
};

const std::vector<StoredForm>& stored_forms();

/// A kind of storage that a test can put files on. It lives for one test.
class Medium {
 public:
  virtual ~Medium() = default;

  /// Makes the storage hold what the current folder holds now, and returns the location of `path` there.
  virtual std::string publish(const std::string& path) = 0;
};

struct MediumKind {
  std::string name;
  std::unique_ptr<Medium> (*make)();
};

class Conformance : public Test, public testing::WithParamInterface<std::tuple<StoredForm, MediumKind>> {
 public:
  static std::string name_of(const testing::TestParamInfo<ParamType>& info) {
    return std::get<StoredForm>(info.param).name + "_" + std::get<MediumKind>(info.param).name;
  }

 protected:
  [[nodiscard]] const StoredForm& form() const { return std::get<StoredForm>(GetParam()); }
  [[nodiscard]] Medium& medium() const { return *medium_; }

 private:
  std::unique_ptr<Medium> medium_ = std::get<MediumKind>(GetParam()).make();
};

inline void PrintTo(const StoredForm& form, std::ostream* out) { *out << form.name; }
inline void PrintTo(const MediumKind& kind, std::ostream* out) { *out << kind.name; }

}  // namespace gridstream::test
