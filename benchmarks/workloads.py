"""The first batch of each recipe, from gridstream and from the xarray code that it replaces.

`workloads.py RECIPE WAY FOLDER` prints a line of JSON. xarray reads "lazy", through dask, or "loaded" first.
The clock starts after the imports; the memory is the whole process's.
"""

import json
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from harness import BUILD, Bench, call, call_json

sys.path.insert(0, str(BUILD.parent / "examples/recipes"))

import common

Opener = Callable[[str], Any]
random = np.random.default_rng(0)


def crops(series: Any, count: int, **sizes: int) -> list[Any]:
    starts = [
        {name: random.integers(series.sizes[name] - size + 1) for name, size in sizes.items()} for _ in range(count)
    ]
    return [series.isel({name: slice(at, at + sizes[name]) for name, at in start.items()}) for start in starts]


def aurora(open_files: Opener) -> list[Any]:
    families = [open_files(f"{name}*.nc") for name in ("surface", "levels", "static")]
    window = {"latitude": slice(300, 332), "longitude": slice(600, 664)}
    return [family.isel(valid_time=slice(4), **window) for family in families]


def dgmr(open_files: Opener) -> list[Any]:
    rain = open_files("rain_*.nc").rain_rate
    rain = rain.sel(time=rain.time.dt.day != 1).clip(0, 128).fillna(0)
    return [rain.coarsen(y=32, x=32).mean(), *crops(rain, 16, time=22, y=256, x=256)]  # The first gives the weights.


def deepsensor(open_files: Opener) -> list[Any]:
    days = open_files("lake_*.nc").sst.sel(time=slice("2020", "2021")).groupby("time.dayofyear")
    anomaly = days - days.mean()
    return crops((anomaly - anomaly.mean()) / anomaly.std(), 4, time=1, lat=256, lon=256)


def pinn(open_files: Opener) -> list[Any]:
    field = open_files("*.nc").t2m
    return crops((field - field.mean()) / field.std(), 8, time=1)


def long_run(open_files: Opener) -> list[Any]:
    series = open_files("*.nc").sel(time=slice("2020-01-01", "2020-01-03"))
    return crops((series - series.mean()) / series.std(), 8, time=2, latitude=32, longitude=32)


RECIPES = {"aurora_finetune": aurora, "dgmr_nowcast": dgmr, "deepsensor_lake": deepsensor}
RECIPES |= {"julia_pinn": pinn, "long_run": long_run}


def prepare(name: str, folder: Path) -> None:
    import long_run
    import synthetic

    writers: dict[str, Callable[[Path], object]] = {
        "aurora_finetune": synthetic.era5,
        "dgmr_nowcast": synthetic.radar,
        "deepsensor_lake": lambda files: synthetic.lake(files, 120),
        "long_run": lambda files: long_run.synthesise(BUILD, files),
    }
    if name in writers:
        common.prepare(name, folder, writers[name])
    else:
        call("julia", common.HERE / f"{name}.jl", BUILD / "libgridstream.so", folder, 0)


def first_batch(name: str, way: str, folder: Path) -> dict[str, float]:
    if way == "gridstream":
        import gridstream

        began = time.perf_counter()
        next(iter(gridstream.open(folder / "job.toml", device="cpu").stream("train")))
    else:
        import dask.array
        import dask.base
        import xarray

        def open_files(pattern: str) -> Any:
            series = xarray.open_mfdataset(sorted((folder / "files").glob(pattern)), data_vars="minimal")
            return series.load() if way == "loaded" else series

        began = time.perf_counter()
        dask.base.compute(*RECIPES[name](open_files))
    return {"seconds": time.perf_counter() - began, "mib": common.peak_mib()}


def deepsensor_step(way: str, folder: Path) -> dict[str, float]:
    """On one day of the whole lake: 500 points of context and 500 targets, or every valid cell as both."""
    import torch

    import deepsensor_lake as recipe
    import gridstream

    lake = gridstream.open(folder / "job.toml", device="cpu").reader("map")
    rows, columns = np.nonzero(np.isfinite(day := lake[0, 0]))
    chosen = np.tile(np.arange(len(rows)), 2) if way == "all" else random.choice(len(rows), 1000, replace=False)
    rows, columns = rows[chosen], columns[chosen]
    halves = zip(np.split(rows, 2), np.split(columns, 2), strict=True)
    task = recipe.make_task(*((recipe.places(lake.y[y], lake.x[x])[None], day[None, None, y, x]) for y, x in halves))
    model = recipe.make_model()
    optimiser = torch.optim.Adam(model.model.parameters())
    before = common.peak_mib()
    recipe.learn(model, optimiser, task)
    return {"points": len(rows), "before": before, "mib": common.peak_mib()}


def recipes(bench: Bench) -> None:
    with bench.table("recipes", "Recipe", "gridstream", "Second run", "xarray, lazy", "xarray, loaded") as table:
        for name in RECIPES:
            folder = bench.folder / "recipes" / name
            prepare(name, folder)
            shutil.rmtree(folder / "cache", ignore_errors=True)
            results = [
                call_json(sys.executable, __file__, name, way, folder, GRIDSTREAM_CACHE=folder / "cache")
                for way in ("gridstream", "gridstream", "lazy", "loaded")
            ]
            table.add(f"`{name}`", *(f"{result['mib']:,} MiB, {result['seconds']:.1f} s" for result in results))
    with bench.table("deepsensor_step", "Points, context and target", "Peak MiB", "Of which the step") as table:
        for way in ("some", "all"):
            result = call_json(sys.executable, __file__, "step", way, bench.folder / "recipes/deepsensor_lake")
            table.add(f"{result['points']:,}", result["mib"], result["mib"] - result["before"])


if __name__ == "__main__":
    name, way, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    print(json.dumps(deepsensor_step(way, folder) if name == "step" else first_batch(name, way, folder)))
