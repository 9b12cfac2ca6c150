#include "tests/storage/conformance.hpp"

#include "core/json.hpp"
#include "tests/remote/served.hpp"

namespace gridstream::test {
namespace {

/// A web server cannot list, so a store there needs its documents copied to its root.
void consolidate(const std::filesystem::path& store) {
  if (!exists(store / "zarr.json")) return;
  Json root = Json::parse(read_text(store / "zarr.json"));
  if (root.contains("consolidated_metadata")) return;
  for (const auto& entry : std::filesystem::directory_iterator{store}) {
    if (!entry.is_directory()) continue;
    root["consolidated_metadata"]["metadata"][entry.path().filename().string()] =
        Json::parse(read_text(entry.path() / "zarr.json"));
  }
  write_text(store / "zarr.json", root.dump());
}

/// The test's folder is one bucket, and one request in ten fails.
class ServedMedium : public Medium {
 protected:
  ServedMedium() {
    server_.follow([](const SeenRequest& request) { return fail_now_and_then(request, 10); });
  }

  std::string bucket_ = std::filesystem::current_path().filename();
  ObjectServer server_{".."};
  CleanEnvironment environment_{server_.url()};
};

class WebMedium final : public ServedMedium {
 public:
  static std::unique_ptr<Medium> make() { return std::make_unique<WebMedium>(); }

  std::string publish(const std::string& path) override {
    consolidate(path);
    return fmt::format("{}/{}/{}", server_.url(), bucket_, path);
  }
};

class S3Medium final : public ServedMedium {
 public:
  static std::unique_ptr<Medium> make() { return std::make_unique<S3Medium>(); }

  std::string publish(const std::string& path) override { return fmt::format("s3://{}/{}", bucket_, path); }
};

INSTANTIATE_TEST_SUITE_P(Remote, Conformance,
                         testing::Combine(testing::ValuesIn(stored_forms()),
                                          testing::Values(MediumKind{"http", WebMedium::make},
                                                          MediumKind{"s3", S3Medium::make})),
                         Conformance::name_of);

}  // namespace
}  // namespace gridstream::test
