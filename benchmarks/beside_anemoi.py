"""anemoi datasets, from gridstream and from anemoi-datasets: `beside_anemoi.py WAY STORE SECONDS`.

A sample is what anemoi trains on: every variable at three dates in a row, fully shuffled. Neither side normalises,
since anemoi leaves that to the model. Its `DataLoader` has a worker for each core, which does nothing but slice the
dataset.
"""

import itertools
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import gridstream
from harness import HERE, Bench, call, call_json, median, print_head, print_row, with_range

sys.path.insert(0, str(HERE.parent / "tests/support"))

PYTHON = HERE.parent / ".envs/anemoi/bin/python"
CORES = len(os.sched_getaffinity(0))
TIMES = 3
LEVELS = [50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000]
# The grid, its dates and levels, and our budget, which is far too small to keep the data.
DATASETS = {"n96": (96, 120, LEVELS, "256MiB"), "n320": (320, 40, LEVELS[::4], "512MiB")}


def open_ours(store: Path) -> gridstream.Dataset:
    return gridstream.open(store, steps=TIMES, batch=1, shuffle="full", memory=DATASETS[store.stem][3], device="cpu")


def with_gridstream(store: Path) -> Iterator[Any]:
    from gridstream.torch import Loader

    return (batch["data"] for batch in itertools.chain.from_iterable(itertools.repeat(Loader(open_ours(store)))))


def with_anemoi(store: Path) -> Iterator[Any]:
    import torch
    from anemoi.datasets import open_dataset

    data = open_dataset(str(store))

    class Shard(torch.utils.data.IterableDataset[Any]):
        def __iter__(self) -> Iterator[Any]:
            random = np.random.default_rng(torch.initial_seed())
            while True:
                first = int(random.integers(len(data) - TIMES + 1))
                yield torch.from_numpy(data[first : first + TIMES])

    torch.set_num_threads(1)
    return iter(torch.utils.data.DataLoader(Shard(), 1, num_workers=CORES, multiprocessing_context="fork"))


def measure(way: str, store: Path, seconds: float) -> dict[str, float]:
    """The clock starts once each of anemoi's workers has delivered twice, and as many batches have come from us."""
    batches = {"anemoi": with_anemoi, "gridstream": with_gridstream}[way](store)

    def take_round() -> int:
        return sum(len(next(batches)) for _ in range(CORES))

    take_round()
    take_round()
    began, samples = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        samples += take_round()
    rate = samples / (time.perf_counter() - began)
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {"samples_per_second": rate, "memory_bytes": sum(process.memory_full_info().pss for process in family)}


def create(store: Path) -> None:
    import make_anemoi

    rings, steps, levels, _ = DATASETS[store.stem]
    unfinished = store.with_name(f"unfinished-{store.name}")
    shutil.rmtree(unfinished, ignore_errors=True)
    make_anemoi.create(unfinished, f"reduced_gg_pl_{rings}_grib2", steps, levels)
    unfinished.rename(store)
    os.sync()


def compare(store: Path) -> dict[str, Any]:
    """Checks that both give the same sample, and brings the store into the page cache."""
    from anemoi.datasets import open_dataset

    theirs, ours = open_dataset(str(store)), open_ours(store)
    batch = next(iter(ours.stream()))
    first = int(batch.samples["key"][0][0])
    np.testing.assert_array_equal(np.from_dlpack(batch["data"])[0], theirs[first : first + TIMES])
    size_bytes = sum(len(path.read_bytes()) for path in (store / "data").iterdir())
    return {"shape": theirs.shape, "bytes": size_bytes, "spread": ours.describe()["splits"][0]["spread"]}


def anemoi(bench: Bench) -> None:
    print_head(
        "anemoi datasets. Both loaders shuffle fully.", "Dataset", "Loader", "Spread", "Samples/s", "Ratio", "MiB"
    )
    for name in DATASETS:
        store = (bench.folder / f"{name}.zarr").absolute()
        if not store.exists():
            print(f"writing {store}", file=sys.stderr)
            call(PYTHON, __file__, "create", store)
        found = call_json(PYTHON, __file__, "compare", store)
        dates, variables, _, cells = found["shape"]
        label = f"{name.upper()}: {cells:,} cells, {variables} variables, {dates} dates, {found['bytes'] >> 20:,} MiB"
        runs = {
            way: partial(call_json, PYTHON, __file__, way, store, bench.seconds) for way in ("gridstream", "anemoi")
        }
        ours, theirs = bench.interleave(runs).values()
        for loader, results, ratio in [
            ("**gridstream**", ours, f"**{median(ours) / median(theirs):.1f}** x anemoi-datasets"),
            ("anemoi-datasets in a `DataLoader`", theirs, ""),
        ]:
            memory = median(results, "memory_bytes") / 2**20
            print_row([label, loader, f"{found['spread']:.0f}", with_range(results, digits=1), ratio, f"{memory:,.0f}"])


if __name__ == "__main__":
    command, path = sys.argv[1], Path(sys.argv[2])
    if command == "create":
        create(path)
    else:
        result = compare(path) if command == "compare" else measure(command, path, float(sys.argv[3]))
        print(json.dumps(result), flush=True)
