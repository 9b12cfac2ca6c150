#include "bindings/python/values.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings/python/common.hpp"
#include "bindings/python/gil.hpp"
#include "bindings/python/job.hpp"
#include "config/validate.hpp"
#include "gridstream/frozen.hpp"
#include "gridstream/gridstream.hpp"
#include "loader/dataset_impl.hpp"
#include "loader/stream/values/field_values.hpp"

namespace gridstream::python {
namespace {

namespace nb = nanobind;

template <class Cell>
std::vector<Index> shape_of(const HostArray<Cell>& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}

/// An array of values for a field, wherever it lies: its layout, and what an array library needs to transform it there.
class Values {
 public:
  Values(Dataset dataset, const SampleSet& samples, const std::string& field, std::vector<Index> shape,
         const Times& leads)
      : dataset_(std::move(dataset)),
        samples_(parts().values_plan(), samples),
        maps_(parts().sample_maps(samples_.split, find_field(parts().opened().job(), field))),
        options_{std::move(shape), leads.offsets},
        values_(maps_, samples_, options_) {}
  Values(const Values&) = delete;
  Values& operator=(const Values&) = delete;

  [[nodiscard]] const FieldValues& values() const { return values_; }
  [[nodiscard]] const SampleMaps& maps() const { return maps_; }

  /// [samples, 1, times, ...]: what the anomaly subtracts at each time, or at that of the reference.
  void fill_baseline(const HostArray<float>& out) const {
    fill(out, values_.layout().times,
         [&](const SampleChannel& of, Index time) { return maps_.baseline(of, values_.time(of.sample, time)); });
  }
  void fill_reference_baseline(const HostArray<float>& out) const {
    fill(out, 1, [&](const SampleChannel& of, Index /*time*/) {
      return maps_.baseline(of, values_.reference_time(of.sample));
    });
  }
  void fill_reference(const HostArray<float>& out) const {
    fill(out, 1, [&](const SampleChannel& of, Index /*time*/) { return maps_.reference(of); });
  }

  /// The same shape as the baseline: NaN for the cells that `transform` makes missing, and 0 for the others.
  void fill_missing(const HostArray<float>& out) const {
    fill(out, values_.layout().times, [&](const SampleChannel& of, Index time) {
      std::vector<float> map(values_.marks_missing(of.channel) ? maps_.format().cells() : 0);
      values_.restore_missing({of.sample, 0, time, of.channel}, map);
      return map;
    });
  }

 private:
  [[nodiscard]] Dataset::Impl& parts() const { return Dataset::Impl::of(dataset_); }

  /// Channels for which `make` gives nothing are left as they are.
  void fill(const HostArray<float>& out, Index times,
            FunctionRef<std::vector<float>(const SampleChannel&, Index time)> make) const {
    require_unforked();
    ValueLayout layout = values_.layout();
    layout.members = 1;
    layout.times = times;
    if (static_cast<Index>(out.size()) != layout.cells())
      throw Error{ErrorCode::misuse, "the array has the wrong size"};
    const auto fill_map = [&](Index item) {
      const MapPlace place{item / layout.channels / times, 0, item / layout.channels % times, item % layout.channels};
      const std::vector<float> map = make({samples_, place.sample, place.channel}, place.time);
      if (!map.empty()) layout.store(map, place, {out.data(), out.size()});
    };
    Engine& engine = parts().engine();
    engine.run(layout.samples * times * layout.channels, values_.threads(engine), fill_map);
  }

  Dataset dataset_;
  PickedSamples samples_;
  SampleMaps maps_;
  ValueOptions options_;
  FieldValues values_;
};

void bind_transforms(nb::module_& module) {
  nb::enum_<Op::Kind>(module, "OpKind")
      .value("affine", Op::Kind::affine)
      .value("clip", Op::Kind::clip)
      .value("fill", Op::Kind::fill)
      .value("log1p", Op::Kind::log1p)
      .value("anomaly", Op::Kind::anomaly)
      .value("none", Op::Kind::none)
      .value("log", Op::Kind::log)
      .value("sqrt", Op::Kind::sqrt)
      .value("power", Op::Kind::power)
      .value("difference", Op::Kind::difference);
  nb::class_<Op>(module, "Op").def_ro("kind", &Op::kind).def_ro("a", &Op::a).def_ro("b", &Op::b);

  nb::class_<Values>(module, "Values")
      .def(nb::init<Dataset, const SampleSet&, const std::string&, std::vector<Index>, const Times&>(), WithoutGil())
      .def("full_shape",
           [](const Values& self) -> std::vector<Index> {
             const ValueLayout& layout = self.values().layout();
             if (layout.channels_last)
               return {layout.samples, layout.members, layout.times, layout.columns, layout.channels};
             return {layout.samples, layout.members, layout.times, layout.channels, layout.rows, layout.columns};
           })
      .def("ops", [](const Values& self, Index channel) { return self.maps().ops(channel); })
      .def("has_difference", [](const Values& self) { return self.maps().field().reference.has_value(); })
      .def("chains", [](const Values& self) { return self.maps().field().subtracts_previous(); })
      .def("require_known_times", [](const Values& self) { self.values().require_known_times(); })
      .def("require_known_reference", [](const Values& self) { self.values().require_known_reference(); })
      .def("marks_missing", [](const Values& self, Index channel) { return self.values().marks_missing(channel); })
      .def("fill_missing", &Values::fill_missing, WithoutGil())
      .def("fill_baseline", &Values::fill_baseline, WithoutGil())
      .def("fill_reference_baseline", &Values::fill_reference_baseline, WithoutGil())
      .def("fill_reference", &Values::fill_reference, WithoutGil());

  using Direction = void (Dataset::*)(const SampleSet&, std::string_view, std::span<float>, const ValueOptions&) const;
  const auto on_host = [](Direction direction) {
    return [direction](const Dataset& data, const SampleSet& samples, const std::string& field,
                       const HostArray<float>& values, const Times& leads, const HostArray<const float>& previous,
                       bool restore_missing) {
      (data.*direction)(samples, field, {values.data(), values.size()},
                        {shape_of(values), leads.offsets, {previous.data(), previous.size()}, restore_missing});
    };
  };
  module.def("invert", on_host(&Dataset::invert), WithoutGil());
  module.def("put_back", on_host(&Dataset::put_back), WithoutGil());
  module.def("transform", on_host(&Dataset::transform), WithoutGil());
}

void bind_writer(nb::module_& module) {
  nb::class_<WriterOptions>(module, "WriterOptions")
      .def(nb::init<>())
      .def_rw("like", &WriterOptions::like)
      .def_rw("blend", &WriterOptions::blend)
      .def_rw("restore_missing", &WriterOptions::restore_missing)
      .def_rw("members", &WriterOptions::members, nb::arg().none())
      .def_rw("physical", &WriterOptions::physical)
      .def_rw("attributes", &WriterOptions::attributes)
      .def_rw("run", &WriterOptions::run)
      .def("set_leads", [](WriterOptions& self, const Times& leads) { self.leads = leads.offsets; });

  module.def("freeze", &freeze, WithoutGil());

  using Bound = Exclusive<Writer>;
  nb::class_<Bound>(module, "Writer")
      .def(
          "__init__",
          [](Bound* self, const Dataset& data, const std::filesystem::path& path, const WriterOptions& options) {
            new (self) Bound{Writer{data, path, options}};
          },
          WithoutGil())
      .def(
          "write",
          [](Bound& self, const SampleSet& samples, const HostArray<const float>& values, const Times& lead,
             std::optional<Index> member) {
            WriteOptions part{.shape = shape_of(values), .member = member};
            if (!lead.offsets.empty()) part.lead = lead.offsets[0];
            self.use([&](Writer& writer) { writer.write(samples, {values.data(), values.size()}, part); });
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), WithoutGil())
      .def(
          "publish", [](Bound& self) { return self.use([](Writer& writer) { return writer.publish(); }); },
          WithoutGil());
}

}  // namespace

void bind_values(nb::module_& module) {
  bind_transforms(module);
  bind_writer(module);
}

}  // namespace gridstream::python
