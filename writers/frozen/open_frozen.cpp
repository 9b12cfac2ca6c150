#include "gridstream/frozen.hpp"
#include "loader/dataset_impl.hpp"
#include "loader/frozen/frozen_file.hpp"

namespace gridstream {

Dataset open_frozen(const std::filesystem::path& path, std::vector<Field> fields, Hooks hooks) {
  return Dataset{{.fields = std::move(fields), .frozen = path.string()}, std::move(hooks)};
}

const Job& job_of(const Dataset& data) { return Dataset::Impl::of(data).opened().job(); }

bool is_frozen(const std::filesystem::path& path) {
  const std::string expanded = expand_home(path);
  std::error_code ignored;
  return std::filesystem::is_regular_file(expanded, ignored) && is_frozen_file(File{expanded});
}

FrozenReport inspect_frozen(const std::filesystem::path& path, Hooks hooks) {
  const FrozenFile file{path.string(), {}, Reporter{std::move(hooks)}};
  return {.version = kFrozenVersion, .jobs = file.records()};
}

}  // namespace gridstream
