#include "gridstream/gridstream.h"

#include <algorithm>
#include <cstring>

#include "gridstream/gridstream.hpp"

struct gridstream_dataset {
  gridstream::Dataset value;
};

struct gridstream_stream {
  gridstream::Stream value;
};

struct gridstream_batch {
  gridstream::Batch value;
};

namespace {

using gridstream::Error;
using gridstream::ErrorCode;

static_assert(GRIDSTREAM_INVALID_JOB == static_cast<int>(ErrorCode::invalid_job) &&
              GRIDSTREAM_MISUSE == static_cast<int>(ErrorCode::misuse));
static_assert(GRIDSTREAM_FLOAT32 == static_cast<int>(gridstream::DType::float32) &&
              GRIDSTREAM_BFLOAT16 == static_cast<int>(gridstream::DType::bfloat16));

/// Of fixed size, so that reporting a lack of memory needs none.
thread_local std::array<char, 4096> last_error{};

gridstream_status report(gridstream_status status, std::string_view message) {
  std::size_t size = std::min(message.size(), last_error.size() - 1);
  while (size < message.size() && size > 0 && (message[size] & 0xc0) == 0x80) --size;  // Not inside a character.
  last_error[message.copy(last_error.data(), size)] = '\0';
  return status;
}

template <class Action>
gridstream_status guarded(std::initializer_list<const void*> required, Action action) {
  if (std::find(required.begin(), required.end(), nullptr) != required.end())
    return report(GRIDSTREAM_MISUSE,
                  "a handle, a text or an output is null; check the status of the call that should have given it");
  try {
    action();
    return GRIDSTREAM_OK;
  } catch (const Error& error) {
    return report(static_cast<gridstream_status>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return report(GRIDSTREAM_MEMORY, "the system is out of memory; lower memory.host");
  } catch (const std::exception& error) {
    return report(GRIDSTREAM_INTERNAL, error.what());
  }
}

void give_text(const std::string& text, char* out, std::size_t capacity, std::size_t* size_bytes) {
  *size_bytes = text.size() + 1;
  if (out == nullptr) return;
  if (capacity < *size_bytes)
    throw Error{ErrorCode::misuse, "the text needs " + std::to_string(*size_bytes) + " bytes; pass a larger buffer"};
  std::memcpy(out, text.c_str(), *size_bytes);
}

const gridstream::Tensor& field_of(const gridstream_batch* batch, const char* name) {
  return name != nullptr ? batch->value[name] : batch->value.fields()[0];
}

template <class Items>
auto item_at(const Items& items, std::int64_t index, const std::string& noun) {
  if (index >= 0 && index < std::ssize(items)) return items[index];
  throw Error{ErrorCode::misuse, "there is no " + noun + " " + std::to_string(index) + "; count from 0 to " +
                                     std::to_string(items.size() - 1)};
}

}  // namespace

const char* gridstream_version() { return GRIDSTREAM_VERSION; }

const char* gridstream_last_error() { return last_error.data(); }

gridstream_status gridstream_open(const char* job_file, gridstream_dataset** dataset) {
  return guarded({job_file, dataset},
                 [&] { *dataset = new gridstream_dataset{gridstream::Dataset{gridstream::load_job(job_file)}}; });
}

gridstream_status gridstream_open_text(const char* toml, gridstream_dataset** dataset) {
  return guarded({toml, dataset},
                 [&] { *dataset = new gridstream_dataset{gridstream::Dataset{gridstream::parse_job(toml)}}; });
}

void gridstream_close(gridstream_dataset* dataset) { delete dataset; }

gridstream_status gridstream_describe(const gridstream_dataset* dataset, char* json, size_t capacity,
                                      size_t* size_bytes) {
  return guarded({dataset, size_bytes},
                 [&] { give_text(to_json(dataset->value.describe()), json, capacity, size_bytes); });
}

gridstream_status gridstream_stream_state(const gridstream_stream* stream, char* json, size_t capacity,
                                          size_t* size_bytes) {
  return guarded({stream, size_bytes}, [&] { give_text(stream->value.state(), json, capacity, size_bytes); });
}

gridstream_status gridstream_channel_statistics(const gridstream_dataset* dataset, const char* field, int64_t channel,
                                                gridstream_statistics* statistics) {
  return guarded({dataset, statistics}, [&] {
    const auto found = item_at(dataset->value.statistics(field != nullptr ? field : ""), channel, "channel");
    *statistics = {found.count, found.mean, found.std, found.min, found.max};
  });
}

gridstream_status gridstream_invert(const gridstream_dataset* dataset, const gridstream_batch* batch, const char* field,
                                    float* values, size_t count) {
  return guarded({dataset, batch, values}, [&] {
    dataset->value.invert(batch->value, field_of(batch, field).name, {values, count});
  });
}

gridstream_status gridstream_stream_open(const gridstream_dataset* dataset, const char* split, int64_t rank,
                                         int64_t world, void* cuda_stream, gridstream_stream** stream) {
  return guarded({dataset, stream}, [&] {
    *stream = new gridstream_stream{dataset->value.stream(split != nullptr ? split : "", {rank, world, cuda_stream})};
  });
}

void gridstream_stream_close(gridstream_stream* stream) { delete stream; }

gridstream_status gridstream_stream_batches_per_epoch(const gridstream_stream* stream, int64_t* batches) {
  return guarded({stream, batches}, [&] { *batches = stream->value.batches_per_epoch(); });
}

gridstream_status gridstream_stream_current_epoch(const gridstream_stream* stream, int64_t* epoch) {
  return guarded({stream, epoch}, [&] { *epoch = stream->value.current_epoch(); });
}

gridstream_status gridstream_stream_set_epoch(gridstream_stream* stream, int64_t epoch) {
  return guarded({stream}, [&] { stream->value.epoch(epoch); });
}

gridstream_status gridstream_stream_restore(gridstream_stream* stream, const char* state) {
  return guarded({stream, state}, [&] { stream->value.restore(state); });
}

gridstream_status gridstream_stream_next(gridstream_stream* stream, gridstream_batch** batch) {
  bool over = false;
  const gridstream_status status = guarded({stream, batch}, [&] {
    auto next = stream->value.next();
    over = !next;
    if (next) *batch = new gridstream_batch{std::move(*next)};
  });
  return over ? GRIDSTREAM_END : status;
}

void gridstream_batch_release(gridstream_batch* batch) { delete batch; }

gridstream_status gridstream_batch_field(const gridstream_batch* batch, const char* field, gridstream_tensor* tensor) {
  return guarded({batch, tensor}, [&] {
    const gridstream::Tensor& t = field_of(batch, field);
    *tensor = {t.data,
               t.mask,
               {1, 1, 1, 1, 1},
               t.size_bytes(),
               static_cast<int32_t>(t.shape.size()),
               static_cast<int32_t>(t.dtype),
               t.device,
               0,
               t.times.data(),
               t.y.data(),
               t.x.data()};
    std::copy(t.shape.begin(), t.shape.end(), tensor->shape);
  });
}

gridstream_status gridstream_batch_sample(const gridstream_batch* batch, int64_t index, gridstream_sample* sample) {
  return guarded({batch, sample}, [&] {
    const gridstream::Sample own = item_at(batch->value.samples(), index, "sample");
    *sample = {own.key.step,  own.key.row,      own.key.column,  own.core.row,       own.core.column,
               own.core.rows, own.core.columns, own.probability, own.padding ? 1 : 0};
  });
}

gridstream_status gridstream_batch_copy(const gridstream_batch* batch, const void* from, void* to, size_t size_bytes) {
  return guarded({batch, from, to}, [&] {
    batch->value.copy_to_host(from, {static_cast<std::byte*>(to), size_bytes});
  });
}
