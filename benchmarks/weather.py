"""The job of the recipe `global_forecast`, from gridstream and from xarray: `weather.py WAY FOLDER SECONDS`.

A sample is the whole globe at 1.5 degrees: 10 channels at 2 times, their tendencies at 3 leads, 4 forcings at those
leads, and area weights. xarray has every core, opens its files without dask, and is given the statistics.
"""

import contextlib
import itertools
import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tomllib
from numpy.typing import NDArray

import gridstream
from harness import HERE, Bench, Race, in_workers, measure_rate

sys.path.insert(0, str(HERE.parent / "examples/recipes"))

GRID, DAYS, SPREAD = (121, 240), 80, 16
STATE_HOURS, LEAD_HOURS, SUM_HOURS = [-6, 0], [6, 12, 18], 6
STEP_HOURS = 6  # Of the levels, and so of the job. The surface is hourly.

Arrays = dict[str, NDArray[Any]]


def open_job(folder: Path) -> gridstream.Dataset:
    job = tomllib.loads((folder / "job.toml").read_text())
    job["field"]["forcings"]["times"] = job["field"]["target"]["times"]
    job["split"] = {"train": {"every": "6h", "shuffle": {"spread": SPREAD}}}
    with contextlib.chdir(folder):
        return gridstream.open(job, memory="256MiB", device="cpu")


class XarraySamples:
    def __init__(self, folder: Path, scales: Arrays) -> None:
        import xarray

        surface, levels, static = (
            xarray.open_dataset(folder / f"files/{kind}.nc") for kind in ("surface", "levels", "static")
        )
        self.surface, self.levels = surface, levels.sel(pressure_level=[500, 850])
        self.land = static.lsm.values
        self.scales = {name: values[:, None, None].astype("f4") for name, values in scales.items()}
        self.latitudes = np.radians(surface.latitude.values)[:, None]
        half_row = np.pi / (GRID[0] - 1) / 2
        edges = np.clip([self.latitudes - half_row, self.latitudes + half_row], -np.pi / 2, np.pi / 2)
        areas = np.sin(edges[1]) - np.sin(edges[0])
        self.weights = np.broadcast_to(areas / areas.mean(), (1, 1, *GRID)).astype("f4")
        self.anchors = range(2 * SUM_HOURS, surface.sizes["valid_time"] - LEAD_HOURS[-1], STEP_HOURS)

    def forcings(self, step: int) -> NDArray[Any]:
        from earthkit.meteo.solar import array as solar

        date = self.surface.valid_time.values[step].astype("datetime64[s]").item()
        angle = 2 * np.pi * solar.julian_day(date) / 365.25
        sun = solar.cos_solar_zenith_angle(date, np.degrees(self.latitudes), self.surface.longitude.values)
        return np.stack(np.broadcast_arrays(sun, np.cos(angle), np.sin(angle), np.sin(self.latitudes)), dtype="f4")

    def __getitem__(self, anchor: int) -> Arrays:
        steps = [anchor + hours for hours in STATE_HOURS + LEAD_HOURS]
        rain = self.surface.tp.isel(valid_time=slice(steps[0] + 1 - SUM_HOURS, steps[-1] + 1)).values
        maps = [self.surface[name].isel(valid_time=steps).values[:, None] for name in ("t2m", "msl")]
        maps.append(np.log(rain.reshape(len(steps), 1, SUM_HOURS, *GRID).sum(axis=2) + np.float32(1e-5)))
        level_steps = [hour // STEP_HOURS for hour in steps]
        maps += [self.levels[name].isel(valid_time=level_steps).values for name in ("t", "u", "q")]
        states = np.concatenate([*maps, np.broadcast_to(self.land, maps[0].shape)], axis=1)
        return {
            "state": (states[:2] - self.scales["mean"]) / self.scales["std"],
            "target": np.diff(states[1:], axis=0) / self.scales["tendency"],
            "forcings": np.stack([self.forcings(step) for step in steps[2:]]),
            "weights": self.weights,
        }


def scales_of(data: gridstream.Dataset) -> Arrays:
    state, target = data.statistics("state"), data.statistics("target")
    return {
        "mean": np.array([channel.mean for channel in state]),
        "std": np.array([channel.std for channel in state]),
        "tendency": np.array([channel.std or 1 for channel in target]),
    }


def with_xarray(folder: Path) -> Iterator[Any]:
    # Our dataset is gone again before the workers are forked.
    scales = scales_of(open_job(folder))

    def draw(seed: int) -> Iterator[Arrays]:
        samples, random = XarraySamples(folder, scales), np.random.default_rng(seed)
        while True:
            yield samples[random.choice(samples.anchors)]

    return in_workers(draw, 4)


def with_gridstream(folder: Path) -> Iterator[Any]:
    from gridstream.torch import Loader

    return itertools.chain.from_iterable(itertools.repeat(Loader(open_job(folder))))


def measure(way: str, folder: Path, seconds: float) -> dict[str, float]:
    """The clock starts once each of xarray's workers has delivered, and as many batches have come from us."""
    batches = {"xarray": with_xarray, "gridstream": with_gridstream}[way](folder)
    return measure_rate(map(lambda batch: len(batch["state"]), batches), seconds)


def require_same_work(data: gridstream.Dataset, folder: Path) -> None:
    batch = next(iter(data.stream()))
    anchor_hour = STEP_HOURS * int(batch.samples["key"][0][0])
    for name, theirs in XarraySamples(folder, scales_of(data))[anchor_hour].items():
        np.testing.assert_allclose(np.from_dlpack(batch[name])[0], theirs, atol=1e-3, err_msg=name)


def race_weather(bench: Bench) -> Race:
    import common
    import synthetic

    folder = bench.folder / "global_forecast"
    common.prepare("global_forecast", folder, lambda files: synthetic.hourly_era5(files, GRID, DAYS))
    data = open_job(folder)
    require_same_work(data, folder)
    split = data.describe()["splits"][0]
    runs = {way: partial(bench.script, __file__, way, folder) for way in ("gridstream", "xarray")}
    return Race("global forecast", "xarray", split, *bench.interleave(runs, once=["xarray"]).values())


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))), flush=True)
