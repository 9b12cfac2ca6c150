// Sources that are written in Python. No thread of the library ever asks for the GIL, so none can deadlock on it:
//
//   a worker ──► CallQueue ──► a thread of _serving.py takes the Call, and has the source do it
//       ▲                                                                │
//       └────────── its reply, made without the GIL ◄── Call.answer ◄────┘

#include "bindings/python/sources.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <cstring>
#include <deque>

#include "bindings/python/common.hpp"
#include "bindings/python/gil.hpp"
#include "core/fail.hpp"
#include "core/threads/mutex.hpp"
#include "gridstream/sources.hpp"
#include "storage/background.hpp"
#include "storage/program/one_reply.hpp"

namespace gridstream::python {
namespace {

namespace nb = nanobind;

using Names = std::vector<std::string>;
using Answer = std::variant<Index, Names, SharedBytes>;

/// An exception of Python's, on its way through the library.
class RaisedInPython : public std::runtime_error {
 public:
  RaisedInPython(const std::string& message, nb::handle raised)
      : std::runtime_error(message), raised_(std::make_shared<const HeldObject>(raised)) {}

  [[nodiscard]] nb::object raised() const { return raised_->get(); }

 private:
  std::shared_ptr<const HeldObject> raised_;
};

/// One request to a source.
struct Call {
  std::shared_ptr<const HeldObject> source;
  std::string method;
  std::string key;
  std::vector<Index> start, count;  ///< Of a range of bytes, or of a window of cells.
  std::stop_token stop;
  ByteSource::Reply<Answer> reply;
};

class CallQueue {
 public:
  void add(Call call) {
    const MutexLock lock{mutex_};
    if (is_closed_) fail(ErrorCode::misuse, "the interpreter is exiting");
    calls_.push_back(std::move(call));
    changed_.notify_one();
  }

  /// Waits for one. Empty once the queue is closed.
  std::optional<Call> take() {
    const MutexLock lock{mutex_};
    while (calls_.empty() && !is_closed_) changed_.wait(mutex_);
    if (calls_.empty()) return std::nullopt;
    Call call = std::move(calls_.front());
    calls_.pop_front();
    return call;
  }

  /// The calls that still wait are dropped, which tells those who made them.
  void close() {
    std::deque<Call> dropped;  // Outlives the lock.
    const MutexLock lock{mutex_};
    is_closed_ = true;
    dropped.swap(calls_);
    changed_.notify_all();
  }

 private:
  Mutex mutex_;  ///< Nobody replies, or asks for the GIL, under it.
  Condition changed_;
  std::deque<Call> calls_ GUARDED_BY(mutex_);
  bool is_closed_ GUARDED_BY(mutex_) = false;
};

template <class Value>
void add_call(Call call, ByteSource::Reply<Value> reply) {
  call.reply = [reply = std::move(reply)](std::optional<Answer> answer, std::exception_ptr error) {
    reply(answer ? std::optional{std::get<Value>(std::move(*answer))} : std::nullopt, std::move(error));
  };
  of_this_process<CallQueue>().add(std::move(call));
}

class BytesInPython final : public ByteSource {
 public:
  explicit BytesInPython(nb::handle source) : source_(std::make_shared<const HeldObject>(source)) {}

  void find_size(const std::string& key, const std::stop_token& stop, Reply<Index> reply) const override {
    add_call({.source = source_, .method = "find_size", .key = key, .stop = stop}, std::move(reply));
  }

  void get(const std::string& key, std::optional<Range> range, const std::stop_token& stop,
           Reply<SharedBytes> reply) const override {
    Call call{.source = source_, .method = "get", .key = key, .stop = stop};
    if (range) {
      call.start.push_back(range->offset);
      call.count.push_back(range->size_bytes);
    }
    add_call(std::move(call), std::move(reply));
  }

  void list(const std::string& folder, const std::stop_token& stop, Reply<Names> reply) const override {
    add_call({.source = source_, .method = "list", .key = folder, .stop = stop}, std::move(reply));
  }

 private:
  std::shared_ptr<const HeldObject> source_;
};

class ArraysInPython final : public ArraySource {
 public:
  /// `source` keeps the cells of those in memory alive.
  ArraysInPython(nb::handle source, SourceContents contents)
      : source_(std::make_shared<const HeldObject>(source)), contents_(std::move(contents)) {}

  [[nodiscard]] SourceContents contents() const override { return contents_; }

  void read(const std::string& array, std::span<const Index> start, std::span<const Index> count,
            std::span<std::byte> out) const override {
    const auto ask = [&](const std::stop_token& stop, ByteSource::Reply<SharedBytes> reply) {
      add_call({source_, "read", array, {start.begin(), start.end()}, {count.begin(), count.end()}, stop},
               std::move(reply));
    };
    const SharedBytes cells = OneReply<SharedBytes>::ask_and_wait(ask).value_or(SharedBytes{});
    if (cells.bytes.size() != out.size())
      fail(ErrorCode::bad_data, "it gave {} bytes for a window of {}", cells.bytes.size(), out.size());
    std::memcpy(out.data(), cells.bytes.data(), out.size());
  }

 private:
  std::shared_ptr<const HeldObject> source_;
  SourceContents contents_;
};

/// The bytes of a NumPy array are not copied.
std::optional<Answer> to_answer(nb::handle value) {
  if (value.is_none()) return std::nullopt;
  if (nb::isinstance<nb::int_>(value)) return nb::cast<Index>(value);
  if (nb::isinstance<nb::list>(value)) return nb::cast<Names>(value);
  const auto array = nb::cast<HostArray<const std::uint8_t>>(value, false);
  return SharedBytes{std::as_bytes(std::span{array.data(), array.size()}), std::make_shared<const HeldObject>(value)};
}

/// A reply takes the library's locks, whose holders may be waiting for a hook, and so for the GIL.
void reply_to(Call& call, std::optional<Answer> answer, std::exception_ptr error) {
  const Unlocked unlocked;
  call.reply(std::move(answer), std::move(error));
}

DType stored_type_named(std::string_view text) {
  auto type = DType::float64;
  while (type != DType::int8 && name(type) != text) type = static_cast<DType>(static_cast<int>(type) - 1);
  if (name(type) != text) fail(ErrorCode::misuse, "there is no type '{}' of cells; give a plain number type", text);
  return type;
}

void bind_calls(nb::module_& module) {
  nb::class_<Call>(module, "Call")
      .def_prop_ro("source", [](const Call& self) { return self.source->get(); })
      .def_prop_ro("is_wanted", [](const Call& self) { return !self.stop.stop_requested(); })
      .def_ro("method", &Call::method)
      .def_ro("key", &Call::key)
      .def_ro("start", &Call::start)
      .def_ro("count", &Call::count)
      .def(
          "answer", [](Call& self, nb::handle value) { reply_to(self, to_answer(value), nullptr); }, nb::arg().none())
      .def("fail", [](Call& self, const std::string& message, nb::handle raised) {
        reply_to(self, std::nullopt, std::make_exception_ptr(RaisedInPython{message, raised}));
      });
  module.def(
      "next_call",
      []() -> std::shared_ptr<Call> {
        std::optional<Call> call = of_this_process<CallQueue>().take();
        return call ? dropped_without_gil(std::move(*call)) : nullptr;
      },
      WithoutGil());
  module.def(
      "close_calls", [] { of_this_process<CallQueue>().close(); }, WithoutGil());
}

}  // namespace

void bind_sources(nb::module_& module) {
  bind_calls(module);

  nb::class_<SourceArray>(module, "SourceArray")
      .def(nb::init<>())
      .def_rw("name", &SourceArray::name)
      .def_rw("dimensions", &SourceArray::dimensions)
      .def_rw("shape", &SourceArray::shape)
      .def_rw("attributes", &SourceArray::attributes)
      .def_rw("chunk", &SourceArray::chunk)
      .def_rw("strides", &SourceArray::strides)
      .def_rw("texts", &SourceArray::texts)
      .def("set_type", [](SourceArray& self, std::string_view type) { self.type = stored_type_named(type); })
      .def("set_cells", [](SourceArray& self, std::uintptr_t address) { self.cells = std::bit_cast<void*>(address); });

  nb::class_<Mount>(module, "Mount").def_prop_ro("url", [](const Mount& self) { return self.url(); });
  module.def("mount_bytes", [](nb::handle source, std::string_view name, std::string_view version) {
    return dropped_without_gil(Mount{std::make_shared<const BytesInPython>(source), name, version});
  });
  module.def("mount_arrays", [](nb::handle source, std::string_view name, std::vector<SourceArray> arrays,
                                std::map<std::string, AttributeValue> attributes) {
    SourceContents contents{std::move(arrays), std::move(attributes)};
    return dropped_without_gil(Mount{std::make_shared<const ArraysInPython>(source, std::move(contents)), name});
  });
}

void set_cause(nb::handle raised, const Error& error) {
  try {
    std::rethrow_if_nested(error);
  } catch (const RaisedInPython& cause) {
    raised.attr("__cause__") = cause.raised();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the message already says what it was
  }
}

}  // namespace gridstream::python
