"""GRIB beside ecCodes in a DataLoader, and its first open beside cfgrib's.

As a program, `grib.py FILE` opens a file with cfgrib and prints a line of JSON.
"""

import json
import shutil
import sys
import time
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import Bench, call_json, timed
from series import files_in, source, written
from tables import Result, ratio, with_range

PARAMETERS = {"t2m": 167, "u10": 165, "v10": 166, "msl": 151}
FILES, STEPS = 12, 24
START = datetime(2020, 1, 1)


def encoded(cells: Any, edition: int, packing: str, **keys: int) -> Any:
    """A global map from north to south in 16 bits, as a handle."""
    import eccodes

    handle = eccodes.codes_grib_new_from_samples(f"regular_ll_{'pl' if 'level' in keys else 'sfc'}_grib{edition}")
    rows, columns = cells.shape
    spacing = 360 / columns
    grid = {"Ni": columns, "Nj": rows, "iDirectionIncrementInDegrees": spacing, "jDirectionIncrementInDegrees": spacing}
    grid |= {"latitudeOfFirstGridPointInDegrees": 90, "latitudeOfLastGridPointInDegrees": -90}
    grid |= {"longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 360 - spacing}
    for key, value in (keys | grid | {"packingType": packing, "bitsPerValue": 16}).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, cells.ravel())
    return handle


def stamped(handle: Any, hours: int) -> bytes:
    import eccodes

    valid = START + timedelta(hours=hours)
    eccodes.codes_set(handle, "dataDate", int(f"{valid:%Y%m%d}"))
    eccodes.codes_set(handle, "dataTime", 100 * valid.hour)
    return bytes(eccodes.codes_get_message(handle))


def write_series(bench: Bench, edition: int, packing: str, folder: Path) -> None:
    """72 days at 6 h of the synthetic 0.25 degree maps. Each file has the same 24 steps, under other dates."""
    import netCDF4

    with netCDF4.Dataset(files_in(source(bench, "flat"))[0]) as file:
        handles = [
            (step, encoded(np.asarray(file[name][step], "f8"), edition, packing, paramId=number))
            for step in range(STEPS)
            for name, number in PARAMETERS.items()
        ]
    places = {}
    for number in range(FILES):
        messages = [stamped(handle, 6 * (number * STEPS + step)) for step, handle in handles]
        sizes = list(map(len, messages))
        places[f"{number:02}.grib"] = [(sum(sizes[:i]), size) for i, size in enumerate(sizes)]
        (folder / f"{number:02}.grib").write_bytes(b"".join(messages))
    (folder / "places.json").write_text(json.dumps(places))


def series_in(bench: Bench, edition: int, packing: str) -> Path:
    return written(bench.folder / f"grib{edition}-{packing}", partial(write_series, bench, edition, packing))


def many_messages(bench: Bench, edition: int) -> Path:
    """10,000 maps of 2 degrees: 4 variables on 25 levels at 100 times."""
    path = bench.folder / f"many-messages.grib{edition}"
    if not path.exists():
        cells = np.random.default_rng(0).random((91, 180))
        keys = [{"paramId": number, "level": 40 * level} for number in range(129, 133) for level in range(1, 26)]
        handles = [encoded(cells, edition, "grid_simple", **some) for some in keys]
        path.write_bytes(b"".join(stamped(handle, hours) for hours in range(100) for handle in handles))
    path.read_bytes()
    return path


def open_with_cfgrib(path: Path) -> Result:
    """The clock starts after the imports."""
    import cfgrib

    began = time.perf_counter()
    data = cfgrib.open_file(str(path), indexpath="")
    if data.variables["t"].data.shape[:2] != (100, 25):
        raise SystemExit("cfgrib found other maps")
    return {"seconds": time.perf_counter() - began}


def open_with_gridstream(bench: Bench, path: Path, is_first: bool) -> Result:
    """The whole process."""
    cache = bench.folder / "grib-index"
    if is_first:
        shutil.rmtree(cache, ignore_errors=True)
    return timed(bench.program, "inspect", path, GRIDSTREAM_CACHE=cache)


def grib(bench: Bench) -> None:
    with bench.table("grib", "Packing", "Spread", "Samples/s", "ecCodes", "Ratio") as table:
        for title, edition, packing, shuffle in (
            ("Simple, edition 1", 1, "grid_simple", "full"),
            ("CCSDS", 2, "grid_ccsds", "spread:16"),
        ):
            folder = series_in(bench, edition, packing)
            ours = bench.for_seconds(2).and_earlier(f"GRIB: {title}", Bench.ours, folder, "--shuffle", shuffle)
            we, they = bench.interleave({0: ours, 1: partial(bench.in_python, "ecCodes", folder)}).values()
            table.add(title, f"{we[0]['spread']:.0f}", with_range(we), with_range(they), ratio(we, they))

    with bench.table("grib_opening", "Edition", "First, s", "Again, s", "cfgrib, first, s", "Ratio") as table:
        for edition in (1, 2):
            path = many_messages(bench, edition)
            runs = {
                "first": partial(open_with_gridstream, bench, path, True),
                "again": partial(open_with_gridstream, bench, path, False),
                "cfgrib": partial(call_json, sys.executable, __file__, path),
            }
            first, again, theirs = bench.interleave(runs, once=["cfgrib"]).values()
            seconds = (with_range(results, "seconds") for results in (first, again, theirs))
            table.add(edition, *seconds, ratio(theirs, first, "seconds"))


if __name__ == "__main__":
    print(json.dumps(open_with_cfgrib(Path(sys.argv[1]))))
