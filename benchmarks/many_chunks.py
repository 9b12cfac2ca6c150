"""Whether a variable of many chunks keeps its speed on slow storage, as one of few chunks does."""

from functools import partial
from pathlib import Path

import h5py
import numpy as np

from harness import BUILD, Bench, median, print_head, print_row, with_range

CHUNK = (1, 128, 128)


def write_file(folder: Path, chunks: int) -> Path:
    """Synthetic maps of 2 x 2 deflated chunks, which all hold the same bytes."""
    path = folder / f"chunks-{chunks}.h5"
    if path.exists():
        return path
    unfinished = path.with_name(f"unfinished-{path.name}")
    with h5py.File(unfinished, "w") as file:
        variable = file.create_dataset("v", (chunks // 4, 256, 256), "f4", chunks=CHUNK, compression="gzip")
        variable[:1, :128, :128] = np.random.default_rng(0).integers(0, 256, CHUNK)
        _, stored = variable.id.read_direct_chunk((0, 0, 0))
        for step, row, column in np.ndindex(chunks // 4, 2, 2):
            variable.id.write_direct_chunk((step, 128 * row, 128 * column), stored)
    return unfinished.rename(path)


def many_chunks(bench: Bench) -> None:
    print_head("One variable in one HDF5 file, in samples/s.", "Chunks", "Warm", "2 ms added to each read", "Kept")
    slow = {"LD_PRELOAD": BUILD / "tests/libgridstream_faults.so", "FAULT_READ_US": 2000}
    for chunks in (1_000, 10_000):
        # The budget holds little of either file, so that both read alike.
        run = partial(bench.ours, write_file(bench.folder, chunks), "--shuffle", "full", "--memory", "16MiB")
        warm, delayed = bench.interleave({"warm": run, "delayed": partial(run, **slow)}).values()
        kept = median(delayed) / median(warm)
        print_row([f"{chunks:,}", with_range(warm), with_range(delayed), f"{kept:.0%}"])
