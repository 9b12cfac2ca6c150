#include "bindings/python/job.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "config/toml/job_file.hpp"
#include "config/toml/short_job.hpp"
#include "config/toml/value_text.hpp"
#include "config/values.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace gridstream::python {
namespace {

namespace nb = nanobind;

/// A job is TOML, which holds only UTF-8. The name of a file may hold other bytes.
std::string encoded(nb::handle text) {
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_EncodeFSDefault(text.ptr()));
  if (!bytes.is_valid()) throw nb::python_error{};
  std::string result{bytes.c_str(), bytes.size()};
  if (decode_text(result) != result)
    fail(ErrorCode::invalid_job, "'{}': is not UTF-8; rename the file, or match it with a '*'", result);
  return result;
}

nb::bytes as_python_bytes(const std::string& text) { return nb::bytes{text.data(), text.size()}; }

/// From what `plain` in _plain.py gives. An integer of over 64 bits goes as text, which the job's reader refuses.
Json tree_of(nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (std::int64_t number = 0; nb::isinstance<nb::int_>(value) && nb::try_cast(value, number)) return number;
  if (nb::isinstance<nb::list>(value)) {
    Json items = Json::array();
    for (const nb::handle item : value) items.push_back(tree_of(item));
    return items;
  }
  if (nb::isinstance<nb::dict>(value)) {
    Json table = Json::object();
    for (const auto [key, member] : nb::borrow<nb::dict>(value)) table[encoded(key)] = tree_of(member);
    return table;
  }
  return encoded(nb::str(value));
}

}  // namespace

void bind_job(nb::module_& module) {
  using Path = std::filesystem::path;
  module.def("is_job_file", [](const Path& path) { return is_job_file(path); });
  module.def("read_job_file", [](const Path& path) { return as_python_bytes(read_job_file(path)); });
  module.def("setting_keys", setting_keys);
  module.def("toml_value", [](nb::handle value) { return as_python_bytes(toml_value(tree_of(value))); });
  module.def("job_text", [](nb::handle job) { return as_python_bytes(toml_document(tree_of(job))); });
  module.def("job_text_of_files", [](nb::handle files, nb::handle options) {
    return as_python_bytes(toml_document(job_of_files(tree_of(files), tree_of(options))));
  });

  nb::class_<Times>(module, "Times")
      .def(nb::init<>())
      .def("__init__", [](Times* self, const std::string& key,
                          nb::handle value) { new (self) Times{parse_times(key, toml_value(tree_of(value)))}; })
      .def("__len__", [](const Times& self) { return self.offsets.size(); });

  nb::class_<Job>(module, "Job")
      .def("__init__",
           [](Job* self, const nb::bytes& text, const Path& file) {
             new (self) Job{parse_job({text.c_str(), text.size()}, file)};
           })
      .def_rw("seed", &Job::seed)
      .def_rw("batch", &Job::batch)
      .def_rw("device", &Job::device)
      .def_rw("threads", &Job::threads)
      .def("set_patch", [](Job& self, std::string_view size) { self.patch.size = parse_patch_size(size); })
      .def("set_slice", [](Job& self, std::string_view text) { self.slice = parse_slice(text); })
      .def("set_disk", [](Job& self, std::string_view size) { self.disk.size_bytes = parse_size(size); })
      .def("set_disk_folder", [](Job& self, const Path& folder) { self.disk.folder = folder; })
      .def("set_memory", [](Job& self, std::string_view size) { self.memory.host_bytes = parse_size(size); });
}

}  // namespace gridstream::python
