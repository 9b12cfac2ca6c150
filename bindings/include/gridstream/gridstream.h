/* gridstream for C, and for any language that can call it. examples/c/mean.c is an example.
 *
 * A function that can fail returns a status, and leaves its outputs as they were if it does. Handles may be closed in
 * any order: each keeps alive what it needs. Use a stream from one thread at a time; the rest is thread-safe.
 * The structs here never change. Later versions only add functions and codes.
 */
#ifndef GRIDSTREAM_GRIDSTREAM_H
#define GRIDSTREAM_GRIDSTREAM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gridstream_dataset gridstream_dataset;
typedef struct gridstream_stream gridstream_stream;
typedef struct gridstream_batch gridstream_batch;

typedef int32_t gridstream_status;
enum {
  GRIDSTREAM_END = -1, /* Not a failure: the epoch is over. */
  GRIDSTREAM_OK = 0,
  GRIDSTREAM_INVALID_JOB = 1, /* The job is wrong in itself, or does not fit the data. */
  GRIDSTREAM_NOT_FOUND = 2,   /* A file, variable, field or split does not exist. */
  GRIDSTREAM_BAD_DATA = 3,    /* A file is damaged, changed, or at odds with another. */
  GRIDSTREAM_UNSUPPORTED = 4,
  GRIDSTREAM_IO = 5,
  GRIDSTREAM_MEMORY = 6,
  GRIDSTREAM_DEVICE = 7,
  GRIDSTREAM_MISUSE = 8,
  GRIDSTREAM_INTERNAL = 100
};

enum { GRIDSTREAM_FLOAT32 = 8, GRIDSTREAM_FLOAT16 = 10, GRIDSTREAM_BFLOAT16 = 11 };

/* One field of a batch. Its pointers are borrowed, and valid until the batch is released. */
typedef struct gridstream_tensor {
  void* data;    /* Row-major and dense, in the memory of `device`. */
  uint8_t* mask; /* Of the same shape, on the same device. Null unless the field asks for it. */
  /* [samples, times, channels, rows, columns]; for points [samples, times, points, channels, 1]. */
  int64_t shape[5];
  int64_t size_bytes;
  int32_t rank; /* 5, or 4 for points. */
  int32_t dtype;
  int32_t device; /* The number of the GPU, or -1 for host memory. */
  int32_t reserved;
  /* Always in host memory. */
  const int64_t* times; /* [samples, times]: microseconds since 1970 in the data's calendar; INT64_MIN for none. */
  const double* y;      /* [samples, rows], or [samples, points] with NaN for padding. */
  const double* x;      /* [samples, columns], or [samples, points]. */
  /* On a flat grid that has positions, both are [samples, columns]: each cell's latitude, and its longitude. */
} gridstream_tensor;

typedef struct gridstream_sample {
  int64_t step, row, column;                              /* Its key. */
  int64_t core_row, core_column, core_rows, core_columns; /* The cells of the patch that count. */
  double probability;
  int64_t padding; /* 1 for a repeat that only fills up a batch. */
} gridstream_sample;

/* What `augment` drew for a sample. First its columns were reversed, if `flip`. Then it was given `turns` quarter
 * turns, as by numpy.rot90 on its rows and columns. */
typedef struct gridstream_augmentation {
  int32_t flip;  /* 0 or 1. */
  int32_t turns; /* 0 to 3. */
} gridstream_augmentation;

/* The anchor's step, and the patch's first row and column in the whole grid. */
typedef struct gridstream_key {
  int64_t step, row, column;
} gridstream_key;

typedef struct gridstream_statistics {
  int64_t count;
  double mean, std, min, max;
} gridstream_statistics;

const char* gridstream_version(void);

/* One line of UTF-8 about this thread's last failure: where, the cause, and the way out. Valid until its next one. */
const char* gridstream_last_error(void);

gridstream_status gridstream_open(const char* job_file, gridstream_dataset** dataset);
/* From the text of a job file. Its paths are relative to the current folder. */
gridstream_status gridstream_open_text(const char* toml, gridstream_dataset** dataset);
/* Writes one NetCDF file with all that a model needs of this job at inference. It replaces only a frozen job. */
gridstream_status gridstream_freeze(const gridstream_dataset* dataset, const char* path);

/* Opens such a file on new files. For i below `count`, files[i] is a file, folder or glob for the field fields[i]; a
 * field may stand several times. Fields that need files and get none are outputs, which no batch holds. For any other
 * key, such as `vars` or `device`, open a job that has `frozen = "trained.nc"`. */
gridstream_status gridstream_open_frozen(const char* path, const char* const* fields, const char* const* files,
                                         size_t count, gridstream_dataset** dataset);

/* Like the other two functions that free a handle, it accepts null. */
void gridstream_close(gridstream_dataset* dataset);

/* These two give text. They set *size_bytes to what it needs, its final NUL included. With a null buffer that is all
 * that they do; with one that is too small they fail as well. */
gridstream_status gridstream_describe(const gridstream_dataset* dataset, char* json, size_t capacity,
                                      size_t* size_bytes);
gridstream_status gridstream_stream_state(const gridstream_stream* stream, char* json, size_t capacity,
                                          size_t* size_bytes);

/* Wherever a field or a split is named, null means the first. */
gridstream_status gridstream_channel_statistics(const gridstream_dataset* dataset, const char* field, int64_t channel,
                                                gridstream_statistics* statistics);
/* Turns `count` host values, shaped like a field of the batch or an output of a frozen job, back into physical units.
 */
gridstream_status gridstream_invert(const gridstream_dataset* dataset, const gridstream_batch* batch, const char* field,
                                    float* values, size_t count);

/* Undoes the flips and turns of `augment` in such physical values: cells go back in place, and so do the parts of
 * vectors. */
gridstream_status gridstream_put_back(const gridstream_dataset* dataset, const gridstream_batch* batch,
                                      const char* field, float* values, size_t count);

/* The key of the patch that is centred on a place, or as near as the region allows. `time` is the anchor: a date,
 * "first" or "last". Where there is only one choice, `time` may be null, and `lat` and `lon` NaN. Here and in the next
 * function, a null split means the first that has what is asked for. */
gridstream_status gridstream_find_key(const gridstream_dataset* dataset, const char* split, const char* time,
                                      double lat, double lon, gridstream_key* key);

/* These samples, transformed, as one batch of their number. It needs no stream. Release it like any other. */
gridstream_status gridstream_batch_of_keys(const gridstream_dataset* dataset, const char* split,
                                           const gridstream_key* keys, size_t count, gridstream_batch** batch);

/* `cuda_stream` is the cudaStream_t on which the program will use its batches, or null. */
gridstream_status gridstream_stream_open(const gridstream_dataset* dataset, const char* split, int64_t rank,
                                         int64_t world, void* cuda_stream, gridstream_stream** stream);
void gridstream_stream_close(gridstream_stream* stream);
gridstream_status gridstream_stream_batches_per_epoch(const gridstream_stream* stream, int64_t* batches);
/* The epoch that has batches left: where a loop starts after a restore. */
gridstream_status gridstream_stream_current_epoch(const gridstream_stream* stream, int64_t* epoch);
/* Goes to the start of an epoch; after a restore, the first call for the saved epoch goes to where it stopped. */
gridstream_status gridstream_stream_set_epoch(gridstream_stream* stream, int64_t epoch);
gridstream_status gridstream_stream_restore(gridstream_stream* stream, const char* state);

/* Lends the next batch, or returns GRIDSTREAM_END. Release it before long: a stream has only 2 to 4. */
gridstream_status gridstream_stream_next(gridstream_stream* stream, gridstream_batch** batch);
void gridstream_batch_release(gridstream_batch* batch);

gridstream_status gridstream_batch_field(const gridstream_batch* batch, const char* field, gridstream_tensor* tensor);
gridstream_status gridstream_batch_sample(const gridstream_batch* batch, int64_t index, gridstream_sample* sample);
gridstream_status gridstream_batch_augmentation(const gridstream_batch* batch, int64_t index,
                                                gridstream_augmentation* augmentation);
/* Copies a tensor's data or mask, on whichever device, to the caller's own host memory. */
gridstream_status gridstream_batch_copy(const gridstream_batch* batch, const void* from, void* to, size_t size_bytes);

#ifdef __cplusplus
}
#endif

#endif
