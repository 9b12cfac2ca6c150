"""The synthetic series that the tables share. Each is written on first need."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from harness import Bench, call


def written(path: Path, write: Callable[[Path], object]) -> Path:
    """`write` fills an empty folder, which gets its name when it is whole."""
    if not path.exists():
        print(f"writing {path}", file=sys.stderr)
        unfinished = path.with_name(f"unfinished-{path.name}")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        write(unfinished)
        unfinished.rename(path)
        os.sync()  # The write-back belongs in no measurement.
    return path


def files_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.nc"))


def converted(bench: Bench, name: str, source: Path, *flags: object) -> Path:
    path = bench.folder / f"{name}.zarr"
    if not path.exists():
        call(bench.program, "convert", source, "-o", path, *flags)
        os.sync()
    return path


def write_zarr(source: Path, store: Path) -> None:
    """With xarray, in the tiles, shards and codec of our cache."""
    import xarray
    from zarr.codecs import BloscCodec

    series = xarray.open_mfdataset(files_in(source)).drop_encoding().chunk(time=12, latitude=-1, longitude=-1)
    codec = BloscCodec(cname="lz4", clevel=5, shuffle="shuffle")
    tiles = {"chunks": (1, 64, 64), "shards": (12, 768, 1472), "compressors": codec}
    encoding = dict.fromkeys(map(str, series.data_vars), tiles)
    series.to_zarr(store, mode="w", zarr_format=3, consolidated=False, encoding=encoding, safe_chunks=False)


def source(bench: Bench, layout: str) -> Path:
    """760 MiB of cells: 48 hourly steps, or 96 in `packed`."""
    if layout == "cache":
        return converted(bench, layout, source(bench, "map"))
    if layout == "zarr":
        path = written(bench.folder / "tiles.zarr", lambda store: write_zarr(source(bench, "flat"), store))
    else:
        flags = ("--layout", layout, "--steps", 48 if layout == "packed" else 24)
        path = written(bench.folder / layout, lambda folder: call(bench.program, "synth", folder, *flags))
    return path


def repeat_files(originals: list[Path], folder: Path, count: int, hours: int) -> None:
    """Copies of the files in turn, stamped as one series with steps so many hours apart."""
    import netCDF4

    for number in range(count):
        path = shutil.copyfile(originals[number % len(originals)], folder / f"{number:04}.nc")
        with netCDF4.Dataset(path, "a") as file:
            steps = len(file["time"])
            file["time"].units = "hours since 2020-01-01"
            file["time"][:] = hours * (number * steps + np.arange(steps))


# The layout, the files of 24 steps, and the hours between steps.
REPEATED = {
    "long-map": ("map", 24, 6),
    "long-cds": ("cds", 24, 6),
    "hourly-map": ("map", 20, 1),
    "short-map": ("map", 8, 6),
}


def repeated(bench: Bench, name: str) -> Path:
    layout, count, hours = REPEATED[name]
    path = written(bench.folder / name, lambda out: repeat_files(files_in(source(bench, layout)), out, count, hours))
    return path


def daily_files(bench: Bench) -> Path:
    """3,000 files, each with one step at 1 degree."""
    flags = ("--grid", "181x360", "--files", 1, "--steps", 1)
    first = written(bench.folder / "one-day", lambda folder: call(bench.program, "synth", folder, *flags))
    return written(bench.folder / "daily", lambda folder: repeat_files(files_in(first), folder, 3000, 24))


def levels_of_maps(bench: Bench, levels: int) -> Any:
    """A DataArray of one chunk, whose levels are the first steps of `flat`."""
    import xarray

    maps = xarray.open_mfdataset(files_in(source(bench, "flat"))).t2m[:levels].drop_encoding()
    return maps.rename(time="level").assign_coords(level=np.arange(levels)).chunk(-1)


def write_linked_steps(step: Any, store: Path, count: int, spacing: str) -> None:
    """Zarr 2 under blosc-lz4, a step to a chunk. Every step is a link to the first, which holds the Dataset `step`."""
    import xarray

    series = step.expand_dims(time=xarray.date_range("2020", periods=count, freq=spacing)).chunk(time=1)
    series.to_zarr(store, mode="w", zarr_format=2, consolidated=True, compute=False)
    series.isel(time=[0]).drop_vars(list(series.coords)).to_zarr(store, region={"time": slice(0, 1)})
    for first in list(store.glob("*/0.0.0*")):
        for number in range(1, count):
            os.link(first, first.with_name(f"{number}{first.name[1:]}"))
