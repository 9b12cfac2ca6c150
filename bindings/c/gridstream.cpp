#include "gridstream/gridstream.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "gridstream/frozen.hpp"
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

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

/// It may name an output of a frozen job, which the batch lacks.
std::string_view name_or_first(const gridstream_batch* batch, const char* field) {
  return field != nullptr ? field : batch->value.fields()[0].name;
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

gridstream_status gridstream_freeze(const gridstream_dataset* dataset, const char* path) {
  return guarded({dataset, path}, [&] { gridstream::freeze(dataset->value, path); });
}

gridstream_status gridstream_open_frozen(const char* path, const char* const* fields, const char* const* files,
                                         size_t count, gridstream_dataset** dataset) {
  return guarded({path, fields, files, dataset}, [&] {
    std::vector<gridstream::Field> given;
    for (std::size_t i = 0; i < count; ++i) {
      if (fields[i] == nullptr || files[i] == nullptr)
        throw Error{ErrorCode::misuse,
                    "entry " + std::to_string(i) + " of fields or files is null; name a field and its files"};
      const auto is_it = [&](const gridstream::Field& field) { return field.name == fields[i]; };
      auto field = std::find_if(given.begin(), given.end(), is_it);
      if (field == given.end()) field = given.insert(field, {.name = fields[i]});
      field->files.emplace_back(files[i]);
    }
    *dataset = new gridstream_dataset{gridstream::open_frozen(path, std::move(given))};
  });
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
    const auto found = item_at(dataset->value.statistics(text_or_empty(field)), channel, "channel");
    *statistics = {found.count, found.mean, found.std, found.min, found.max};
  });
}

gridstream_status gridstream_invert(const gridstream_dataset* dataset, const gridstream_batch* batch, const char* field,
                                    float* values, size_t count) {
  return guarded({dataset, batch, values}, [&] {
    dataset->value.invert(batch->value, name_or_first(batch, field), {values, count});
  });
}

gridstream_status gridstream_put_back(const gridstream_dataset* dataset, const gridstream_batch* batch,
                                      const char* field, float* values, size_t count) {
  return guarded({dataset, batch, values}, [&] {
    dataset->value.put_back(batch->value, name_or_first(batch, field), {values, count});
  });
}

gridstream_status gridstream_find_key(const gridstream_dataset* dataset, const char* split, const char* time,
                                      double lat, double lon, gridstream_key* key) {
  return guarded({dataset, key}, [&] {
    gridstream::KeyQuery query{.time = text_or_empty(time)};
    if (!std::isnan(lat)) query.lat = lat;
    if (!std::isnan(lon)) query.lon = lon;
    const gridstream::Key found = dataset->value.key(query, text_or_empty(split));
    *key = {found.step, found.row, found.column};
  });
}

gridstream_status gridstream_batch_of_keys(const gridstream_dataset* dataset, const char* split,
                                           const gridstream_key* keys, size_t count, gridstream_batch** batch) {
  return guarded({dataset, keys, batch}, [&] {
    std::vector<gridstream::Key> wanted;
    wanted.reserve(count);
    for (const gridstream_key& key : std::span{keys, count}) wanted.push_back({key.step, key.row, key.column});
    *batch = new gridstream_batch{dataset->value.batch(wanted, text_or_empty(split))};
  });
}

gridstream_status gridstream_stream_open(const gridstream_dataset* dataset, const char* split, int64_t rank,
                                         int64_t world, void* cuda_stream, gridstream_stream** stream) {
  return guarded({dataset, stream}, [&] {
    *stream = new gridstream_stream{dataset->value.stream(text_or_empty(split), {rank, world, cuda_stream})};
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
    const gridstream::Tensor& t = batch->value[name_or_first(batch, field)];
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

gridstream_status gridstream_batch_augmentation(const gridstream_batch* batch, int64_t index,
                                                gridstream_augmentation* augmentation) {
  return guarded({batch, augmentation}, [&] {
    const gridstream::Augmentation drawn = item_at(batch->value.samples(), index, "sample").augmentation;
    *augmentation = {drawn.flip ? 1 : 0, drawn.turns};
  });
}

gridstream_status gridstream_batch_copy(const gridstream_batch* batch, const void* from, void* to, size_t size_bytes) {
  return guarded({batch, from, to}, [&] {
    batch->value.copy_to_host(from, {static_cast<std::byte*>(to), size_bytes});
  });
}
