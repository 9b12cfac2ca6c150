"""What a delay on each request costs in opening many files, and in the tasks that read all of a source once."""

import json
import math
import shutil
from functools import partial
from pathlib import Path

import numpy as np

from harness import Bench, call, call_json, in_page_cache, timed
from series import repeat_files, source, written
from server import DELAY_MS, serving
from tables import Result, median, with_range

FILES = 100
DELAYS_MS = (0, DELAY_MS)
LONG_DELAY_MS = 250  # Beside it, the time for all else is small.
TIMES = ("No delay, s", f"{DELAY_MS} ms a request, s")


def write_many_files(folder: Path) -> None:
    """Each has 4 deflated maps of 360 x 720."""
    import netCDF4

    first = folder / "first"
    with netCDF4.Dataset(first, "w") as file:
        for name, length in {"time": 4, "y": 360, "x": 720}.items():
            file.createDimension(name, length)
            file.createVariable(name, "f8", (name,))[:] = np.arange(length)
        cells = file.createVariable("v", "f4", tuple(file.dimensions), zlib=True, chunksizes=(1, 360, 720))
        cells[:] = np.random.default_rng(0).integers(256, size=cells.shape)
    repeat_files([first], folder, FILES, 6)
    first.unlink()


def remote_opening(bench: Bench) -> None:
    folder, cache = written(bench.folder / "many", write_many_files), bench.folder / "many-index"
    with (
        serving(folder) as server,
        bench.table("remote_opening", "Opening", "Requests", *TIMES, "Round trips") as table,
    ):

        def time_opening(is_first: bool, delay_ms: int) -> Result:
            if is_first:
                shutil.rmtree(cache, ignore_errors=True)
            server.set_delay(delay_ms)
            result = timed(bench.program, "inspect", *server.urls_in(folder), GRIDSTREAM_CACHE=cache)
            return result | {"requests": server.set_delay(0)}

        for title, is_first in (("first", True), ("again", False)):
            quick, slow = bench.interleave({ms: partial(time_opening, is_first, ms) for ms in DELAYS_MS}).values()
            # As if that run did nothing but wait, so this errs high.
            round_trips = math.ceil(time_opening(is_first, LONG_DELAY_MS)["seconds"] * 1000 / LONG_DELAY_MS)
            seconds = (with_range(results, "seconds") for results in (quick, slow))
            table.add(title, f"{median(slow, 'requests'):.0f}", *seconds, f"at most {round_trips}")


def delay(bench: Bench) -> None:
    """The files have been opened before, so that opening does not count."""
    maps, out, program = in_page_cache(source(bench, "map")), bench.folder / "delay", bench.program
    with serving(maps) as server, bench.table("delay", "Task", *TIMES, "Speed kept") as table:
        urls = server.urls_in(maps)

        def one_epoch(*job: object) -> list[object]:
            batches = call_json(program, "check", *job, "--json")["splits"][0]["batches_per_epoch"]
            return ["bench", *job, "--device", "cpu", "--seconds", 1000, "--batches", batches]

        def time_task(words: list[object], delay_ms: int) -> Result:
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir()
            server.set_delay(0)
            call(program, "check", *urls, GRIDSTREAM_CACHE=out / "cache")
            server.set_delay(delay_ms)
            return timed(program, *words, "--memory", "256MiB", GRIDSTREAM_CACHE=out / "cache")

        tiled = bench.folder / "tiles.toml"
        tiled.write_text(f"patch = 128\nfield.data.files = {json.dumps(urls)}\nsplit.test.order = 'tiles'\n")
        tasks: dict[str, list[object]] = {
            "statistics": ["stats", *urls],
            "`convert`": ["convert", *urls, "-o", out / "cache.zarr"],
            "tiles": one_epoch(tiled),
            "filling the disk pool": one_epoch(*urls, "--disk", "2GiB", "--disk-folder", out),
        }
        for title, words in tasks.items():
            quick, slow = bench.interleave({ms: partial(time_task, words, ms) for ms in DELAYS_MS}).values()
            kept = median(quick, "seconds") / median(slow, "seconds")
            table.add(title, with_range(quick, "seconds"), with_range(slow, "seconds"), f"{kept:.0%}")
    shutil.rmtree(out)
