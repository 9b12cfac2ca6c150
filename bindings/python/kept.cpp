#include "bindings/python/kept.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "gridstream/kept.hpp"

namespace gridstream::python {

void bind_kept(nanobind::module_& module) {
  using Path = std::filesystem::path;
  nanobind::class_<KeptFolder>(module, "KeptFolder")
      .def_ro("kind", &KeptFolder::kind)
      .def_ro("path", &KeptFolder::path)
      .def_ro("files", &KeptFolder::files)
      .def_ro("size_bytes", &KeptFolder::size_bytes);
  module.def("kept_on_disk", [](const Path& disk_folder) { return kept_on_disk({.disk = {.folder = disk_folder}}); });
  module.def("clear_kept", [](std::string_view kind, const Path& disk_folder) {
    return clear_kept(kind, {.disk = {.folder = disk_folder}});
  });
}

}  // namespace gridstream::python
