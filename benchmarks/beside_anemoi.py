"""anemoi datasets, from gridstream and from anemoi-datasets: `beside_anemoi.py WAY STORE SECONDS`.

A sample is what anemoi trains on: every variable at three dates in a row, fully shuffled. Neither side normalises,
since anemoi leaves that to the model. Its `DataLoader` has a worker for each core, which does nothing but slice the
dataset.
"""

import itertools
import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gridstream
from harness import HERE, Bench, Race, call, in_page_cache, in_workers, measure_rate
from series import written
from tables import Result

sys.path.insert(0, str(HERE.parent / "tests/support"))

PYTHON = HERE.parent / ".envs/anemoi/bin/python"
TIMES = 3
LEVELS = [50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000]
GRID, DATES = "reduced_gg_pl_96_grib2", 120
MEMORY = "256MiB"  # Far too little to keep the data.


def open_ours(store: Path) -> gridstream.Dataset:
    return gridstream.open(store, steps=TIMES, batch=1, shuffle="full", memory=MEMORY, device="cpu")


def with_gridstream(store: Path) -> Iterator[Any]:
    from gridstream.torch import Loader

    return (batch["data"] for batch in itertools.chain.from_iterable(itertools.repeat(Loader(open_ours(store)))))


def with_anemoi(store: Path) -> Iterator[Any]:
    import torch
    from anemoi.datasets import open_dataset

    data = open_dataset(str(store))

    def draw(seed: int) -> Iterator[Any]:
        random = np.random.default_rng(seed)
        while True:
            first = int(random.integers(len(data) - TIMES + 1))
            yield torch.from_numpy(data[first : first + TIMES])

    return in_workers(draw, 1)


def create(store: Path) -> Result:
    import make_anemoi

    make_anemoi.create(store, GRID, DATES, LEVELS)
    return {}


def compare(store: Path) -> Result:
    """Checks that both give the same sample, and describes our split."""
    from anemoi.datasets import open_dataset

    theirs, ours = open_dataset(str(store)), open_ours(store)
    batch = next(iter(ours.stream()))
    first = int(batch.samples["key"][0][0])
    np.testing.assert_array_equal(np.from_dlpack(batch["data"])[0], theirs[first : first + TIMES])
    split: Result = ours.describe()["splits"][0]
    return split


def race_anemoi(bench: Bench) -> Race:
    folder = written(bench.folder / "anemoi", lambda folder: call(PYTHON, __file__, "create", folder / "n96.zarr"))
    store = in_page_cache(folder / "n96.zarr")
    split = bench.script(__file__, "compare", store, python=PYTHON)
    ours = bench.and_earlier("anemoi", Bench.script, __file__, "gridstream", store, python=PYTHON)
    results = bench.interleave({0: ours, 1: partial(bench.script, __file__, "anemoi", store, python=PYTHON)})
    return Race("anemoi", "anemoi-datasets", split, *results.values())


if __name__ == "__main__":
    command, path = sys.argv[1], Path(sys.argv[2])
    if command in ("create", "compare"):
        result = create(path) if command == "create" else compare(path)
    else:
        batches = with_anemoi(path) if command == "anemoi" else with_gridstream(path)
        result = measure_rate(map(len, batches), float(sys.argv[3]), untimed_rounds=2)
    print(json.dumps(result), flush=True)
