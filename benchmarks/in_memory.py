"""An xarray object in memory, from gridstream and from xbatcher: `in_memory.py WAY FOLDER SECONDS`."""

import itertools
import json
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import CORES, Bench, Race, measure_rate
from loaders import BATCH, SCALES, SIDE, require_batch
from series import files_in, source
from tables import Result, median

PEERS = ("xbatcher", "xbatcher-workers")


def with_xbatcher(series: Any, workers: int) -> Iterable[Any]:
    """The array is normalised and stacked beforehand, which leaves xbatcher only the cutting."""
    import torch
    import xbatcher.loaders.torch

    for name, (mean, spread) in SCALES.items():
        series[name] = (series[name] - np.float32(mean)) / np.float32(spread)
    cells = series[list(SCALES)].to_dataarray().transpose("time", ...).copy()
    sizes = {"time": 2, "variable": len(SCALES), "latitude": SIDE, "longitude": SIDE}
    samples = xbatcher.loaders.torch.MapDataset(xbatcher.BatchGenerator(cells, sizes, input_overlap={"time": 1}))
    loader: Iterable[Any] = torch.utils.data.DataLoader(
        samples, BATCH, shuffle=True, drop_last=True, num_workers=workers, persistent_workers=workers > 0
    )
    return loader


def measure(way: str, folder: Path, seconds: float) -> Result:
    import xarray

    import gridstream

    series = xarray.open_mfdataset(files_in(folder)).drop_encoding().load()
    split: Result = {}
    if way in PEERS:
        epoch = with_xbatcher(series, CORES * way.endswith("workers"))
    else:
        given = {"normalise": {"mean": [mean for mean, _ in SCALES.values()], "std": [s for _, s in SCALES.values()]}}
        options = {"steps": 2, "transform": [given], "memory": "256MiB", "device": "cpu", "shuffle": "full"}
        data = gridstream.open(series, vars=list(SCALES), **options)
        epoch, split = data.stream(), data.describe()["splits"][0]
    batches = itertools.chain.from_iterable(itertools.repeat(epoch))
    require_batch(way, next(batches) if way in PEERS else next(batches)["data"])
    return {"split": split} | measure_rate(map(lambda _: BATCH, batches), seconds)


def race_in_memory(bench: Bench) -> Race:
    """Beside xbatcher with workers or without, whichever is quicker."""
    runs = {way: partial(bench.script, __file__, way, source(bench, "flat")) for way in ("gridstream", *PEERS)}
    ours, *theirs = bench.interleave(runs, once=PEERS).values()
    return Race("in memory", "xbatcher", ours[0]["split"], ours, max(theirs, key=median))


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))))
