#include "core/files/bundled.hpp"

#include <dlfcn.h>

namespace gridstream {

std::filesystem::path bundled_path(std::string_view name) {
  static const char in_this_binary = 0;
  Dl_info self{};
  std::error_code ignored;
  const bool is_module = ::dladdr(&in_this_binary, &self) != 0 && std::string_view{self.dli_fname}.ends_with(".so");
  // The package holds the module, and in its folder bin/ the program.
  const std::filesystem::path package =
      is_module ? std::filesystem::absolute(self.dli_fname, ignored).parent_path()
                : std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  const bool is_wheel = exists(package / "_core.abi3.so", ignored);
  return is_wheel && exists(package / name, ignored) ? package / name : std::filesystem::path{};
}

}  // namespace gridstream
