"""A projected field under a patch, from gridstream and from xarray with SciPy: `regridding.py WAY FOLDER SECONDS`.

A sample is 128 x 128 cells of a polar stereographic radar at 2 times, with 3 geostationary channels interpolated onto
them, all normalised. xarray has every core, opens its files without dask, reads only the window under a patch, and is
given the statistics and a sparse matrix of the weights.
"""

import itertools
import json
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray
from numpy.typing import NDArray

from harness import HERE, Bench, Race, in_workers, measure_rate
from series import written

sys.path.insert(0, str(HERE.parent / "examples/recipes"))

import synthetic_remote_sensing as sensing

RADAR, SATELLITE, DAYS, STEPS = (900, 900), (452, 678), 24, 8
SIDE, BATCH, SPREAD = 128, 16, 16
CHANNELS = ["ir_108", "wv_062", "vis_006"]
SCALES = {"radar": (1.0, 2.0), "satellite": (270.0, 20.0)}
JOB = f"""batch = {BATCH}
patch = {SIDE}
memory = "256MiB"
device = "cpu"
split.train.shuffle = {{ spread = {SPREAD} }}
[field.radar]
files = "radar_*.nc"
times = [0, 1]
transform = [{{ normalise = {{ mean = {SCALES["radar"][0]}, std = {SCALES["radar"][1]} }} }}]
[field.satellite]
files = "satellite_*.nc"
times = [0, 1]
grid = "bilinear"
transform = [{{ normalise = {{ mean = {SCALES["satellite"][0]}, std = {SCALES["satellite"][1]} }} }}]
"""

Arrays = dict[str, NDArray[Any]]


def packed(scale: float, offset: float, chunk: tuple[int, int]) -> dict[str, Any]:
    packing = {"dtype": "i2", "scale_factor": np.float32(scale), "add_offset": np.float32(offset), "_FillValue": -32768}
    return packing | {"zlib": True, "complevel": 1, "shuffle": True, "chunksizes": (1, *chunk)}


def write_files(folder: Path) -> None:
    """A radar frame is one chunk, as in ODIM. The satellite has the chunks of GOES."""
    radar, satellite = sensing.radar_grid(RADAR), sensing.satellite_grid(SATELLITE)
    minutes = 15 * np.arange(STEPS)
    rain = 8 * sensing.clouds(minutes, *sensing.places_of(radar)).astype("f4") ** 4
    cover = sensing.clouds(minutes, *sensing.places_of(satellite))
    tops = (285 - 60 * cover + 0.2 * np.random.default_rng(0).standard_normal(cover.shape)).astype("f4")
    for day in range(DAYS):
        steps = {"time": sensing.dates(1440 * day + minutes)}
        radar.assign(rain=sensing.maps(np.roll(rain, day, 2))).assign_coords(steps).to_netcdf(
            folder / f"radar_{day:02}.nc", encoding={"rain": packed(1 / 32, 0, RADAR)}
        )
        channels = {name: sensing.maps(np.roll(tops, day + 9 * i, 2)) for i, name in enumerate(CHANNELS)}
        satellite.assign(channels).assign_coords(steps).to_netcdf(
            folder / f"satellite_{day:02}.nc", encoding=dict.fromkeys(CHANNELS, packed(0.05, 250, (226, 226)))
        )
    (folder / "job.toml").write_text(JOB)


class XarraySamples:
    """The weights are worked out once, before any worker starts."""

    def __init__(self, folder: Path) -> None:
        import scipy.sparse

        satellite = sensing.satellite_grid(SATELLITE)
        projection, metres = sensing.projection_of(satellite)
        x, y = projection(*sensing.places_of(sensing.radar_grid(RADAR))[::-1])
        (top, down), (left, across) = (
            np.divmod((at / metres - axis[0]) / (axis[1] - axis[0]), 1)
            for at, axis in ((y, satellite.y.values), (x, satellite.x.values))
        )
        self.top, self.left = top.astype("i4"), left.astype("i4")
        shares = [(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across]
        self.weights = np.stack(shares, axis=-1, dtype="f4")
        self.matrix_type, self.row_starts = scipy.sparse.csr_array, np.arange(0, 4 * SIDE**2 + 1, 4, dtype="i4")
        self.folder = folder
        self.files: dict[str, xarray.Dataset] = {}

    def file(self, name: str) -> xarray.Dataset:
        if name not in self.files:
            self.files[name] = xarray.open_dataset(self.folder / name, cache=False)
        return self.files[name]

    def __getitem__(self, key: tuple[int, int, int]) -> Arrays:
        (day, step), row, column = divmod(key[0], STEPS), key[1], key[2]
        steps, patch = slice(step, step + 2), np.s_[row : row + SIDE, column : column + SIDE]
        top, left = self.top[patch], self.left[patch]
        rows, columns = slice(top.min(), top.max() + 2), slice(left.min(), left.max() + 2)
        satellite = self.file(f"satellite_{day:02}.nc")
        window = np.stack([satellite[name].variable[steps, rows, columns].values for name in CHANNELS], axis=1)
        width = window.shape[-1]
        cells = ((top - rows.start) * width + left - columns.start)[..., None] + np.array(
            [0, 1, width, width + 1], "i4"
        )
        matrix = self.matrix_type(
            (self.weights[patch].ravel(), cells.ravel(), self.row_starts), (SIDE**2, window[0, 0].size)
        )
        found = {
            "radar": self.file(f"radar_{day:02}.nc").rain.variable[steps, patch[0], patch[1]].values[:, None],
            "satellite": (matrix @ window.reshape(2 * len(CHANNELS), -1).T).T.reshape(2, -1, SIDE, SIDE),
        }
        return {name: (found[name] - mean) / std for name, (mean, std) in SCALES.items()}


def with_xarray(folder: Path) -> Iterator[Any]:
    samples = XarraySamples(folder)

    def draw(seed: int) -> Iterator[Arrays]:
        random = np.random.default_rng(seed)
        while True:
            day, step, row, column = random.integers([DAYS, STEPS - 1, RADAR[0] - SIDE + 1, RADAR[1] - SIDE + 1])
            yield samples[STEPS * day + step, row, column]

    return in_workers(draw, BATCH)


def with_gridstream(folder: Path) -> Iterator[Any]:
    import gridstream
    from gridstream.torch import Loader

    return itertools.chain.from_iterable(itertools.repeat(Loader(gridstream.open(folder / "job.toml"))))


def measure(way: str, folder: Path, seconds: float) -> dict[str, float]:
    """xarray's clock starts once its workers have their files open. Ours starts at the first request."""
    batches = {"xarray": with_xarray, "gridstream": with_gridstream}[way](folder)
    return measure_rate(map(lambda batch: len(batch["radar"]), batches), seconds, 4 if way == "xarray" else 0)


def race_regridding(bench: Bench) -> Race:
    import gridstream

    folder = written(bench.folder / "regridding", write_files)
    data = gridstream.open(folder / "job.toml")
    key = (STEPS + 2, 700, 31)
    batch = data.batch([key])
    for name, expected in XarraySamples(folder)[key].items():
        np.testing.assert_allclose(batch[name].numpy()[0], expected, atol=1e-3, err_msg=name)
    split = data.describe()["splits"][0]
    runs = {way: partial(bench.script, __file__, way, folder) for way in ("gridstream", "xarray")}
    return Race("two grids", "xarray and SciPy", split, *bench.interleave(runs, once=["xarray"]).values())


def write_large_grids(folder: Path) -> None:
    """One step of a full disc as GOES has it, of a mesh of 5 million cells, of radar, and of ERA5."""
    step = {"time": sensing.dates([0])}
    disc = sensing.plane(sensing.GEOSTATIONARY, (5424, 5424), (0, 0), 5.6e-5, "rad")
    cells = np.broadcast_to(np.float32(250), (1, 5424, 5424))
    disc.assign(v=sensing.maps(cells)).assign_coords(step).to_netcdf(
        folder / "disc.nc", encoding={"v": packed(0.05, 250, (226, 226))}
    )
    sensing.radar_grid(RADAR).assign(v=sensing.maps(cells[:, : RADAR[0], : RADAR[1]])).assign_coords(step).to_netcdf(
        folder / "radar.nc"
    )
    north, east = {"units": "degrees_north"}, {"units": "degrees_east"}
    axes = {"lat": ("lat", np.linspace(90, -90, 721), north), "lon": ("lon", np.arange(1440) / 4, east)}
    xarray.Dataset({"v": (("time", "lat", "lon"), cells[:, :721, :1440])}, axes | step).to_netcdf(folder / "era5.nc")
    turns = np.arange(5_000_000) + 0.5  # A Fibonacci spiral, whose neighbours lie far apart in the list.
    places = {
        "lat": ("cell", np.degrees(np.arcsin(1 - 2 * turns / turns.size)), north),
        "lon": ("cell", turns * 180 * (3 - np.sqrt(5)) % 360, east),
    }
    xarray.Dataset({"v": (("time", "cell"), turns[None].astype("f4"))}, places | step).to_netcdf(folder / "mesh.nc")


def large_overlays(bench: Bench) -> None:
    folder = written(bench.folder / "large_overlays", write_large_grids)
    with bench.table("large_overlays", "The job's grid", "Beneath it", "First batch, s", "Peak MiB") as table:
        for upper, lower, method in [
            ("radar", "disc", "bilinear"),
            ("disc", "era5", "bilinear"),
            ("radar", "mesh", "nearest"),
            ("mesh", "era5", "bilinear"),
        ]:
            beneath = f"[field.b]\nfiles = '{lower}.nc'\ngrid = '{method}'\n"
            (folder / "job.toml").write_text(f"batch = 1\n[field.a]\nfiles = '{upper}.nc'\n{beneath}")
            began = time.perf_counter()
            result = bench.streamed(folder / "job.toml", "--batches", 1)
            seconds = time.perf_counter() - began
            table.add(upper, f"{lower}, `{method}`", f"{seconds:.1f}", result["peak_rss_bytes"] >> 20)


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))), flush=True)
