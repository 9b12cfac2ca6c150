"""Whether a variable of many chunks keeps its speed on slow storage, as one of few chunks does."""

from functools import partial
from pathlib import Path

import h5py
import numpy as np

from harness import SLOW_READS, Bench, median, print_head, print_row, with_range

CHUNK = (1, 128, 128)
ALL_CHUNKS = 10_000


def write_file(path: Path, chunks: int) -> None:
    """Synthetic maps of 2 x 2 deflated chunks, which all hold the same bytes."""
    with h5py.File(path, "w") as file:
        variable = file.create_dataset("v", (chunks // 4, 256, 256), "f4", chunks=CHUNK, compression="gzip")
        variable[:1, :128, :128] = np.random.default_rng(0).integers(0, 256, CHUNK)
        _, stored = variable.id.read_direct_chunk((0, 0, 0))
        for step, row, column in np.ndindex(chunks // 4, 2, 2):
            variable.id.write_direct_chunk((step, 128 * row, 128 * column), stored)


def write_series(bench: Bench, chunks: int) -> Path:
    """The same cells whatever the chunks in a file, so that the pool spares the same share of the reads."""
    folder = bench.folder / f"chunks-{chunks}"
    if not folder.exists():
        unfinished = folder.with_name(f"unfinished-{folder.name}")
        unfinished.mkdir(exist_ok=True)
        for number in range(ALL_CHUNKS // chunks):
            write_file(unfinished / f"{number}.h5", chunks)
        unfinished.rename(folder)
    return folder


def many_chunks(bench: Bench) -> None:
    print_head("One HDF5 variable, in samples/s.", "Chunks in a file", "Warm", "2 ms added to each read", "Kept")
    flags = ("--time-from-name", "order", "--shuffle", "full", "--memory", "128MiB")
    for chunks in (1_000, ALL_CHUNKS):
        run = partial(bench.ours, write_series(bench, chunks), *flags)
        warm, delayed = bench.interleave({"warm": run, "delayed": partial(run, **SLOW_READS)}).values()
        kept = median(delayed) / median(warm)
        print_row([f"{chunks:,}", with_range(warm), with_range(delayed), f"{kept:.0%}"])
