"""Whole globes of 69 channels, as global models read them: `globes.py LOADER STORE SECONDS` times one loader."""

import itertools
import json
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import CORES, Bench, Run, in_page_cache
from series import levels_of_maps, write_linked_steps, written
from tables import Result, median, ratio, with_range

STEPS, LEVELS, UPPER, SURFACE = 64, 13, ("t", "u", "v", "q", "z"), ("t2m", "u10", "v10", "msl")
SAMPLE_SHAPE = (2, len(SURFACE) + len(UPPER) * LEVELS, 721, 1440)


def write_globes(bench: Bench, store: Path) -> None:
    """Laid out like WeatherBench 2."""
    import xarray

    upper = levels_of_maps(bench, LEVELS)
    step = xarray.Dataset(dict.fromkeys(UPPER, upper) | dict.fromkeys(SURFACE, upper.isel(level=0, drop=True)))
    write_linked_steps(step, store, STEPS, "6h")


def places_in(sample: Any) -> Iterator[tuple[str, Any]]:
    """Each variable's part of a sample."""
    for number, name in enumerate(SURFACE):
        yield name, sample[:, number]
    for number, name in enumerate(UPPER):
        first = len(SURFACE) + number * LEVELS
        yield name, sample[:, first : first + LEVELS]


def globes_of_gridstream(store: Path) -> Iterator[object]:
    import gridstream

    job = {"steps": 2, "patch": "full", "batch": 1, "shuffle": "full", "memory": "3GiB", "device": "cpu"}
    stream = gridstream.open(store, vars=[*SURFACE, *UPPER], **job).stream()
    while True:
        for batch in stream:
            del batch  # So that its slot is filled again at once.
            yield None


def globes_of_beluga(store: Path) -> Iterator[object]:
    import beluga

    # Its default of 8 samples ahead suits remote stores. Here it takes 8 GB, and is slower.
    reader = beluga.open_zarr_group(
        str(store.parent), store.name, variables=[*SURFACE, *UPPER], sched={"prefetch_depth": 2}
    )
    starts = np.random.default_rng(0).integers(STEPS - 1, size=10_000).tolist()
    for sample in reader.stream(starts, frames=2):
        if np.from_dlpack(sample).shape != SAMPLE_SHAPE:
            raise SystemExit("Beluga gave a wrong sample")
        del sample
        yield None


def globes_of_tensorstore(store: Path) -> Iterator[object]:
    import tensorstore

    sample, random = np.empty(SAMPLE_SHAPE, "f4"), np.random.default_rng(0)
    specs = {name: {"driver": "zarr", "kvstore": f"file://{store / name}"} for name in (*SURFACE, *UPPER)}
    arrays = {name: tensorstore.open(spec).result() for name, spec in specs.items()}
    while True:
        first = int(random.integers(STEPS - 1))
        places = {name: tensorstore.array(place, copy=False, write=True) for name, place in places_in(sample)}
        yield [
            copy.result() for copy in [place.write(arrays[name][first : first + 2]) for name, place in places.items()]
        ]


def globes_at_the_limit(store: Path) -> Iterator[object]:
    """Each chunk is read, and decoded into place by the blosc library, on all cores. Nothing else is done."""
    from concurrent.futures import ThreadPoolExecutor

    import numcodecs

    numcodecs.blosc.use_threads = False
    sample = np.empty(SAMPLE_SHAPE, "f4")
    places = [(name, step, place[step]) for name, place in places_in(sample) for step in range(2)][::-1]
    own = threading.local()

    def decode(first: int, name: str, step: int, place: Any) -> None:
        if not hasattr(own, "stored"):
            own.stored = memoryview(bytearray(2 * sample[0, :LEVELS].nbytes))
        with (store / name / (str(first + step) + ".0" * place.ndim)).open("rb", buffering=0) as file:
            numcodecs.blosc.decompress(own.stored[: file.readinto(own.stored)], place)

    with ThreadPoolExecutor(CORES) as threads:
        for first in itertools.cycle(range(STEPS - 1)):
            yield [task.result() for task in [threads.submit(decode, first, *place) for place in places]]


GLOBE_LOADERS = {
    "gridstream": globes_of_gridstream,
    "Beluga": globes_of_beluga,
    "TensorStore": globes_of_tensorstore,
    "limit": globes_at_the_limit,
}


def time_globes(loader: str, store: Path, seconds: float) -> Result:
    samples = GLOBE_LOADERS[loader](store.resolve())
    for _ in range(10):  # More than any of them reads ahead.
        next(samples)
    began, count = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        next(samples)
        count += 1
    return {"samples_per_second": count / (time.perf_counter() - began)}


def globes(bench: Bench) -> None:
    store = in_page_cache(written(bench.folder / "globes.zarr", partial(write_globes, bench)))
    runs: dict[str, Run] = {loader: partial(bench.script, __file__, loader, store) for loader in GLOBE_LOADERS}
    runs["gridstream"] = bench.and_earlier("whole globes", Bench.script, __file__, "gridstream", store)
    results = bench.interleave(runs)
    best = max(results["Beluga"], results["TensorStore"], key=median)
    with bench.table("globes", "Loader", "Samples/s", "Of the limit", "Times the best peer") as table:
        for loader, found in results.items():
            table.add(loader, with_range(found), f"{median(found) / median(results['limit']):.0%}", ratio(found, best))


if __name__ == "__main__":
    print(json.dumps(time_globes(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))))
