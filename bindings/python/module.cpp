// gridstream._core: the library, call for call. The package's Python files give it its manners.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <cstddef>
#include <cstring>
#include <tuple>

#include "bindings/python/common.hpp"
#include "bindings/python/convert.hpp"
#include "bindings/python/dlpack.hpp"
#include "bindings/python/gil.hpp"
#include "bindings/python/job.hpp"
#include "bindings/python/kept.hpp"
#include "bindings/python/sources.hpp"
#include "bindings/python/values.hpp"
#include "config/validate.hpp"
#include "core/text.hpp"
#include "core/threads/launch.hpp"
#include "gridstream/gridstream.hpp"
#include "loader/dataset_impl.hpp"
#include "loader/report/json.hpp"

namespace gridstream::python {
namespace {

namespace nb = nanobind;

nb::object exception_type(ErrorCode code) {
  const auto named = [](const char* type) -> nb::object {
    return nb::module_::import_("gridstream.errors").attr(type);
  };
  switch (code) {
    case ErrorCode::invalid_job: return named("JobError");
    case ErrorCode::not_found: return named("NotFoundError");
    case ErrorCode::bad_data:
    case ErrorCode::unsupported: return named("DataError");
    case ErrorCode::io: return named("StorageError");
    case ErrorCode::memory: return named("BudgetError");
    case ErrorCode::device: return named("DeviceError");
    case ErrorCode::misuse: return named("MisuseError");
    case ErrorCode::interrupted: return nb::borrow(PyExc_KeyboardInterrupt);
  }
  return named("Error");
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    if (PyErr_Occurred() != nullptr) return;  // What a signal's handler raised.
    const nb::object type = exception_type(error.code());
    const nb::object raised = type(error.what());
    if (const auto* lacking = dynamic_cast<const KeysNotFound*>(&error)) raised.attr("rows") = lacking->rows();
    set_cause(raised, error);
    PyErr_SetObject(type.ptr(), raised.ptr());
  }
}

nb::bytearray computed(const Dataset& data, const SampleSet& samples, const std::string& field, const Times& times) {
  std::vector<float> values;
  {
    const Unlocked unlocked;
    values = data.computed(samples, field, times.offsets);
  }
  return bytes_of<float>(values);
}

const Grid& grid_in_batches(const Dataset& data, const std::string& name) {
  const OpenedJob& opened = Dataset::Impl::of(data).opened();
  const FieldData& field = opened.fields()[find_field(opened.job(), name)];
  return *(field.spec->grid == GridUse::own ? field : opened.grid_field()).series.grid;
}

/// The reverse of bytes_of.
template <class Item>
std::vector<Item> items_of(const nb::bytes& bytes) {
  std::vector<Item> items(bytes.size() / sizeof(Item));
  std::memcpy(static_cast<void*>(items.data()), bytes.data(), items.size() * sizeof(Item));
  return items;
}

/// The members of Sample, as numpy.dtype takes them.
nb::dict sample_layout() {
  static_assert(sizeof(Key) == 3 * sizeof(std::int64_t) && sizeof(Window) == 4 * sizeof(std::int64_t));
  constexpr std::size_t kDrawn = offsetof(Sample, augmentation);
  const std::vector<std::tuple<std::string, std::string, std::size_t>> members{
      {"key", "3i8", offsetof(Sample, key)},
      {"core", "4i8", offsetof(Sample, core)},
      {"probability", "f8", offsetof(Sample, probability)},
      {"padding", "?", offsetof(Sample, padding)},
      {"flip", "?", kDrawn + offsetof(Augmentation, flip)},
      {"turns", "u1", kDrawn + offsetof(Augmentation, turns)}};
  nb::list names;
  nb::list formats;
  nb::list offsets;
  for (const auto& [member, format, offset] : members) {
    names.append(member);
    formats.append(format);
    offsets.append(offset);
  }
  nb::dict layout;
  layout["names"] = names;
  layout["formats"] = formats;
  layout["offsets"] = offsets;
  layout["itemsize"] = sizeof(Sample);
  return layout;
}

void bind_batch(nb::module_& module) {
  module.attr("sample_layout") = sample_layout();
  nb::enum_<Part>(module, "Part").value("data", Part::data).value("mask", Part::mask);

  nb::class_<SampleSet>(module, "SampleSet")
      .def("__init__",
           [](SampleSet* self, std::int64_t split, const nb::bytes& samples) {
             new (self) SampleSet{.split = split, .samples = items_of<Sample>(samples)};
           })
      .def_ro("split", &SampleSet::split)
      .def_rw("rank", &SampleSet::rank)
      .def_rw("world", &SampleSet::world)
      .def_rw("augments", &SampleSet::augments)
      .def("samples", [](const SampleSet& self) { return bytes_of<Sample>(self.samples); })
      .def("point_cells",
           [](const SampleSet& self) {
             nb::dict fields;
             for (const auto& [field, cells] : self.point_cells) fields[field.c_str()] = bytes_of<std::int64_t>(cells);
             return fields;
           })
      .def("set_point_cells", [](SampleSet& self, const std::string& field, const nb::bytes& cells) {
        self.point_cells[field] = items_of<std::int64_t>(cells);
      });

  nb::class_<Tensor>(module, "Tensor")
      .def_ro("name", &Tensor::name)
      .def_ro("device", &Tensor::device)
      .def_prop_ro("has_mask", [](const Tensor& self) { return self.mask != nullptr; })
      .def_prop_ro("shape", [](const Tensor& self) { return std::vector(self.shape.begin(), self.shape.end()); })
      .def_prop_ro("dtype", [](const Tensor& self) { return name(self.dtype); })
      .def_prop_ro("channels",
                   [](const Tensor& self) { return std::vector(self.channels.begin(), self.channels.end()); })
      .def_prop_ro("kinds", [](const Tensor& self) { return std::vector(self.kinds.begin(), self.kinds.end()); })
      .def_prop_ro("units", [](const Tensor& self) { return std::vector(self.units.begin(), self.units.end()); })
      .def_prop_ro("calendar", [](const Tensor& self) { return name(self.calendar); })
      .def_prop_ro("times", [](const Tensor& self) { return bytes_of(self.times); })
      .def_prop_ro("runs", [](const Tensor& self) { return bytes_of(self.runs); })
      .def_prop_ro("leads", [](const Tensor& self) { return bytes_of(self.leads); })
      .def_prop_ro("y", [](const Tensor& self) { return bytes_of(self.y); })
      .def_prop_ro("x", [](const Tensor& self) { return bytes_of(self.x); })
      .def_prop_ro("y_in_place", [](const Tensor& self) { return bytes_of(self.y_in_place); })
      .def_prop_ro("x_in_place", [](const Tensor& self) { return bytes_of(self.x_in_place); });

  nb::class_<Batch>(module, "Batch")
      .def("names",
           [](const Batch& self) {
             std::vector<std::string_view> names;
             for (const Tensor& tensor : self.fields()) names.push_back(tensor.name);
             return names;
           })
      .def("field", &Batch::operator[], nb::rv_policy::reference_internal)
      .def("samples", [](const Batch& self) { return bytes_of(self.samples()); })
      .def("sample_set", &Batch::sample_set)
      .def("members", &Batch::members)
      .def("part", &Batch::part)
      .def("labels",
           [](const Batch& self) {
             auto labels = self.labels();
             for (auto& entry : labels)
               std::transform(entry.second.begin(), entry.second.end(), entry.second.begin(), printable);
             return labels;
           })
      .def(
          "use_on", [](const Batch& self, std::uintptr_t stream) { self.use_on(std::bit_cast<void*>(stream)); },
          WithoutGil())
      .def("use_on_any_stream", &Batch::use_on_any_stream, WithoutGil())
      .def("capsule", &to_capsule)
      .def(
          "copy_to_host",
          [](const Batch& self, const Tensor& tensor, Part part, const HostArray<std::uint8_t>& out) {
            self.copy_to_host(part == Part::mask ? tensor.mask : tensor.data,
                              std::as_writable_bytes(std::span{out.data(), out.size()}));
          },
          WithoutGil());
}

void bind_stream(nb::module_& module) {
  using Bound = Exclusive<Stream>;
  nb::class_<Bound>(module, "Stream")
      .def(
          "set_epoch", [](Bound& self, std::int64_t epoch) { self.use([&](Stream& s) { s.epoch(epoch); }); },
          WithoutGil())
      .def(
          "next", [](Bound& self) { return self.use([](Stream& s) { return s.next(); }); }, WithoutGil())
      .def(
          "restore", [](Bound& self, const std::string& state) { self.use([&](Stream& s) { s.restore(state); }); },
          WithoutGil())
      .def("state", [](Bound& self) { return self.use([](Stream& s) { return s.state(); }); })
      .def("metrics", [](Bound& self) { return to_text(self.use([](Stream& s) { return json_of(s.metrics()); })); })
      .def("current_epoch", [](Bound& self) { return self.use([](Stream& s) { return s.current_epoch(); }); })
      .def("batches_per_epoch", [](Bound& self) { return self.value.batches_per_epoch(); });
}

std::array<Index, 3> numbers_of(const Key& key) { return {key.step, key.row, key.column}; }

nb::bytearray keys_of(const Dataset& data, const std::vector<KeyQuery>& queries, const std::string& split) {
  std::vector<Key> keys;
  {
    const Unlocked unlocked;
    keys = data.keys(queries, split);
  }
  return bytes_of<Key>(keys);
}

void bind_dataset(nb::module_& module) {
  nb::class_<KeyQuery>(module, "KeyQuery")
      .def(nb::init<std::string, std::optional<Index>, std::optional<double>, std::optional<double>,
                    std::optional<double>, std::optional<double>>(),
           nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def_rw("labels", &KeyQuery::labels);

  nb::class_<ChannelStatistics>(module, "ChannelStatistics").def("values", [](const ChannelStatistics& c) {
    return nb::make_tuple(c.name, c.count, c.mean, c.std, c.min, c.max, c.mean_error, c.std_error);
  });

  nb::class_<ClimatologyMaps>(module, "ClimatologyMaps")
      .def_ro("periods", &ClimatologyMaps::periods)
      .def_ro("means", &ClimatologyMaps::means);

  nb::class_<Dataset>(module, "Dataset")
      .def(nb::new_([](const Job& job) {
             return dropped_without_gil(Dataset{job, python_hooks()});
           }),
           WithoutGil())
      .def(
          "stream",
          [](const Dataset& self, const std::string& split, std::int64_t rank, std::int64_t world,
             std::uintptr_t cuda_stream) {
            return Exclusive<Stream>{self.stream(split, {rank, world, std::bit_cast<void*>(cuda_stream)})};
          },
          WithoutGil())
      .def("statistics", &Dataset::statistics, WithoutGil())
      .def("stream_of",
           [](const Dataset& self, const nb::bytes& keys, const std::string& split, std::int64_t rank,
              std::int64_t world, std::uintptr_t cuda_stream, bool shuffle) {
             const std::vector<Key> given = items_of<Key>(keys);
             const Unlocked unlocked;
             return Exclusive<Stream>{
                 self.stream_of(given, split, {rank, world, std::bit_cast<void*>(cuda_stream), shuffle})};
           })
      .def("batch",
           [](const Dataset& self, const nb::bytes& keys, const std::string& split) {
             const std::vector<Key> given = items_of<Key>(keys);
             const Unlocked unlocked;
             return self.batch(given, split);
           })
      .def(
          "key",
          [](const Dataset& self, const KeyQuery& query, const std::string& split) {
            return numbers_of(self.key(query, split));
          },
          WithoutGil())
      .def("keys", keys_of)
      .def("core_mask", [](const Dataset& self, const SampleSet& samples,
                           const std::string& field) { return bytes_of<std::uint8_t>(self.core_mask(samples, field)); })
      .def("is_geographic",
           [](const Dataset& self, const std::string& field) {
             const Grid& grid = grid_in_batches(self, field);
             return grid.is_rectilinear();
           })
      .def("has_positions", [](const Dataset& self,
                               const std::string& field) { return !grid_in_batches(self, field).latitudes.empty(); })
      .def("slice",
           [](const Dataset& self) {
             const Dataset one = self.parts().empty() ? self : self.part(self.parts()[0]);  // Parts share their slice.
             const SampleSlice& slice = Dataset::Impl::of(one).opened().job().slice;
             return std::pair{slice.number, slice.count};
           })
      .def("parts", &Dataset::parts)
      .def("part", [](const Dataset& self, const std::string& name) { return dropped_without_gil(self.part(name)); })
      .def("computed", computed)
      .def(
          "climatology",
          [](const Dataset& self, const std::string& field) { return dropped_without_gil(self.climatology(field)); },
          WithoutGil())
      .def(
          "reader",
          [](const Dataset& self, const std::string& field, const std::string& split) {
            return dropped_without_gil(self.reader(field, split));
          },
          WithoutGil())
      .def(
          "describe", [](const Dataset& self, std::int64_t world) { return to_json(self.describe(world)); },
          WithoutGil());
}

void bind_reader(nb::module_& module) {
  nb::class_<Reader>(module, "Reader")
      .def("index_of",
           [](const Reader& self, Index step, Index row, Index column) {
             return self.index_of({step, row, column});
           })
      .def("key_of", [](const Reader& self, const Reader::Shape& index) { return numbers_of(self.key_of(index)); })
      .def("shape", &Reader::shape)
      .def("channels", &Reader::channels)
      .def("calendar", [](const Reader& self) { return name(self.calendar()); })
      .def("times", [](const Reader& self) { return bytes_of<Time>(self.times()); })
      .def("y", [](const Reader& self) { return bytes_of(self.y()); })
      .def("x", [](const Reader& self) { return bytes_of(self.x()); })
      .def(
          "read",
          [](const Reader& self, const Reader::Shape& start, const Reader::Shape& count, const HostArray<float>& out) {
            self.read(start, count, {out.data(), out.size()});
          },
          WithoutGil());
}

/// For ranks that no launcher has told about each other.
std::int64_t cores_among(std::int64_t local_world) {
  const auto variable = [&](const char* name) {
    const std::string value = environment(name);
    return value.empty() && std::string_view{name} == "LOCAL_WORLD_SIZE" ? std::to_string(local_world) : value;
  };
  return share_of_cores(read_cores(), read_launch(variable));
}

std::string format_time_in(Time time, std::string_view calendar) {
  auto known = Calendar::day360;
  while (known != Calendar::standard && name(known) != calendar)
    known = static_cast<Calendar>(static_cast<int>(known) - 1);
  return format_time(time, known);
}

}  // namespace
}  // namespace gridstream::python

NB_MODULE(_core, module) {
  using namespace gridstream::python;
  nb::set_leak_warnings(false);  // Other libraries keep tensors past the interpreter's end.
  nb::register_exception_translator(translate);
  wait_for_calls_at_exit();
  module.attr("version") = GRIDSTREAM_VERSION;
  module.def("format_time", format_time_in);
  module.def("cores_among", cores_among);
  bind_job(module);
  bind_batch(module);
  bind_stream(module);
  bind_dataset(module);
  bind_reader(module);
  bind_values(module);
  bind_kept(module);
  bind_sources(module);
  bind_convert(module);
}
