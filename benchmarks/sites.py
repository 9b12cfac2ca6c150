"""A thousand sites with the weather around each, beside xarray's `sel` in a DataLoader.

As a program, `sites.py FOLDER SECONDS` runs that peer and prints a line of JSON.
"""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import Bench, Race, in_workers, measure_rate
from series import written
from tables import Result

SITES, DAYS, MARGIN, BATCH = 1000, 90, 8, 64
SPACING = 0.25
JOB = f"""batch = {BATCH}
device = "cpu"
memory = {{ host = "256MiB" }}

[field.power]
files = "sites.nc"
samples = ["station"]

[field.weather]
files = "weather.nc"
grid = "own"
margin = {MARGIN}

[split.train]
shuffle = {{ spread = 16 }}
"""


def write_files(folder: Path) -> None:
    """Synthetic daily maps of two variables, each one deflated chunk. All maps hold the same bytes."""
    import h5py
    import netCDF4
    import xarray

    random = np.random.default_rng(0)
    lat, lon = np.linspace(90, -90, 721), np.arange(0, 360, SPACING)
    days = xarray.date_range("2020-01-01", periods=DAYS)
    xarray.Dataset(coords={"time": days, "lat": lat, "lon": lon}).to_netcdf(folder / "weather.nc")
    smooth = 8 * np.sin(np.radians(3 * lat))[:, None] * np.cos(np.radians(5 * lon))
    with netCDF4.Dataset(folder / "weather.nc", "a") as file:
        for name in ("u100", "v100"):
            maps = file.createVariable(
                name, "f4", ("time", "lat", "lon"), "zlib", complevel=1, chunksizes=(1, 721, 1440)
            )
            maps[0] = np.round(1024 * (smooth + random.normal(0, 0.1, smooth.shape))) / 1024
    with h5py.File(folder / "weather.nc", "r+") as file:
        for name in ("u100", "v100"):
            _, stored = file[name].id.read_direct_chunk((0, 0, 0))
            for day in range(1, DAYS):
                file[name].id.write_direct_chunk((day, 0, 0), stored)
    places = {"lat": ("station", random.uniform(-60, 70, SITES)), "lon": ("station", random.uniform(5, 355, SITES))}
    power = {"power": (("time", "station"), random.random((DAYS, SITES), np.float32))}
    xarray.Dataset(power, {"time": days, **places}, {"featureType": "timeSeries"}).to_netcdf(folder / "sites.nc")


def with_xarray(folder: Path, seconds: float) -> Result:
    """A worker on each core, which keeps its file open. The sites' own values are in memory."""
    import xarray

    table = xarray.load_dataset(folder / "sites.nc")
    reach = (MARGIN + 0.5) * SPACING

    def draw(seed: int) -> Iterator[Any]:
        weather, random = xarray.open_dataset(folder / "weather.nc"), np.random.default_rng(seed)
        while True:
            site = table.isel(time=random.integers(DAYS), station=random.integers(SITES))
            lat, lon = float(site.lat), float(site.lon)
            around = weather.sel(
                time=site.time, lat=slice(lat + reach, lat - reach), lon=slice(lon - reach, lon + reach)
            )
            yield np.stack([around.u100.values, around.v100.values]), site.power.values

    # Small batches, so that a run of a few seconds has many. Their size does not bear on its speed.
    size = 4
    batches = in_workers(draw, size)
    if next(batches)[0].shape != (size, 2, 2 * MARGIN + 1, 2 * MARGIN + 1):
        raise SystemExit("xarray gave a wrong batch")
    return measure_rate((size for _ in batches), seconds)


def race_sites(bench: Bench) -> Race:
    folder = written(bench.folder / "sites", write_files)
    (folder / "job.toml").write_text(JOB)
    runs = {0: partial(bench.streamed, folder / "job.toml"), 1: partial(bench.script, __file__, folder)}
    ours, theirs = bench.interleave(runs, once=[1]).values()
    return Race("sites", "xarray's `sel`", ours[0], ours, theirs)


if __name__ == "__main__":
    print(json.dumps(with_xarray(Path(sys.argv[1]), float(sys.argv[2]))), flush=True)
