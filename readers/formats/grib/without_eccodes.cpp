#include "core/fail.hpp"
#include "readers/formats/grib/format.hpp"
#include "readers/formats/grib/framing/signature.hpp"

namespace gridstream {
namespace {

class UnreadGribFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return "grib"; }

  [[nodiscard]] bool recognises_file(const Object& file, std::string_view head) const override {
    return grib::holds_messages(file, head);
  }

  [[nodiscard]] std::unique_ptr<Container> open(const SourceFile& source,
                                                std::shared_ptr<const Object> /*file*/) const override {
    refuse(source.shown);
  }

  /// A build that has ecCodes may have filled the index cache.
  [[nodiscard]] std::shared_ptr<const ChunkScheme> load_scheme(const SavedScheme& /*saved*/) const override {
    refuse("a file of the job");
  }

 private:
  [[noreturn]] static void refuse(std::string_view file) {
    fail(ErrorCode::unsupported,
         "{}: is GRIB, and this gridstream was built without ecCodes; install ecCodes, libaec and libpng (Debian: "
         "libeccodes-dev) and build it again",
         file);
  }
};

}  // namespace

Index digest_of_grib_tables() { return 0; }

const Format& grib_format() {
  static const UnreadGribFormat format;
  return format;
}

}  // namespace gridstream
