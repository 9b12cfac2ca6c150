/* Prints the mean of the first field over one epoch.
 *
 *   gridstream_mean job.toml
 */
#include <gridstream/gridstream.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct total {
  double sum, cells;
};

static gridstream_status add_batch(const gridstream_batch* batch, struct total* total) {
  gridstream_tensor tensor;
  gridstream_status status = gridstream_batch_field(batch, NULL, &tensor);
  if (status != GRIDSTREAM_OK || tensor.dtype != GRIDSTREAM_FLOAT32) return status;

  /* On the CPU, tensor.data could be read where it is. A copy works from a GPU too. */
  float* cells = malloc((size_t)tensor.size_bytes);
  status = gridstream_batch_copy(batch, tensor.data, cells, (size_t)tensor.size_bytes);
  for (int64_t i = 0; status == GRIDSTREAM_OK && i < tensor.size_bytes / 4; ++i) {
    if (isnan(cells[i])) continue;
    total->sum += cells[i];
    total->cells += 1;
  }
  free(cells);
  return status;
}

int main(int argc, char** argv) {
  gridstream_dataset* data = NULL;
  gridstream_stream* stream = NULL;
  gridstream_batch* batch = NULL;
  struct total total = {0, 0};

  gridstream_status status = gridstream_open(argc > 1 ? argv[1] : "job.toml", &data);
  if (status == GRIDSTREAM_OK) status = gridstream_stream_open(data, NULL, 0, 1, NULL, &stream);
  while (status == GRIDSTREAM_OK && (status = gridstream_stream_next(stream, &batch)) == GRIDSTREAM_OK) {
    status = add_batch(batch, &total);
    gridstream_batch_release(batch);
  }
  gridstream_stream_close(stream);
  gridstream_close(data);

  if (status != GRIDSTREAM_END) {
    fprintf(stderr, "%s\n", gridstream_last_error());
    return 1;
  }
  printf("mean %.6f of %.0f float32 cells\n", total.sum / total.cells, total.cells);
  return 0;
}
