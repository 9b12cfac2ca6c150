"""What the default shuffle decodes, over many lengths of series, cadences, budgets and chunks. Nothing is timed."""

import itertools
import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness import Bench, call_json
from tables import Result, Table

DAYS = (2, 5, 10, 20, 40, 144, 1461)
HOURS = (1, 6, 24)
BUDGETS_MIB = (128, 256, 512, 1024, 2048)
CHUNKS = {"map": (1, 721, 1440), "cds": (8, 241, 480), "ncar": (27, 139, 277)}
VARIABLES = ("t2m", "u10", "v10", "msl")


class Case(NamedTuple):
    chunks: str
    hours: int
    budget_mib: int
    days: int


def write_outline(folder: Path, case: Case) -> Path:
    """A deflated Zarr store with coordinates and no chunks of cells, which is all that a plan needs."""
    store = folder / f"{case.chunks}-{case.days}d-{case.hours}h.zarr"
    axes = {
        "time": (np.arange(0.0, 24 * case.days, case.hours), "hours since 2020-01-01"),
        "latitude": (np.linspace(90, -90, 721), "degrees_north"),
        "longitude": (np.arange(1440) / 4, "degrees_east"),
    }

    def add(name: str, dimensions: list[str], units: str, **settings: object) -> None:
        shape = [len(axes[dimension][0]) for dimension in dimensions]
        plain = {"zarr_format": 2, "shape": shape, "chunks": shape, "dtype": "<f8", "order": "C"}
        plain |= {"compressor": None, "filters": None, "fill_value": "NaN"}
        (store / name).mkdir(parents=True, exist_ok=True)
        (store / name / ".zarray").write_text(json.dumps(plain | settings))
        (store / name / ".zattrs").write_text(json.dumps({"_ARRAY_DIMENSIONS": dimensions, "units": units}))

    for name, (values, units) in axes.items():
        add(name, [name], units)
        values.astype("<f8").tofile(store / name / "0")
    for name in VARIABLES:
        add(name, list(axes), "1", dtype="<f4", chunks=CHUNKS[case.chunks], compressor={"id": "zlib", "level": 1})
    (store / ".zgroup").write_text('{"zarr_format": 2}')
    return store


def plan_of(bench: Bench, case: Case) -> Result:
    store = write_outline(bench.folder / "outlines", case)
    flags = ("--steps", 2, "--batch", 16, "--memory", f"{case.budget_mib}MiB", "--device", "cpu", "--json")
    plan: Result = call_json(bench.program, "check", store, *flags)["splits"][0]
    return plan | {"waste": plan["decoded_bytes_per_sample"] / plan["used_bytes_per_sample"]}


def cliffs(bench: Bench) -> None:
    """Each cell has the bytes decoded for each one used, and in brackets the spread.

    With --rounds 1, only for maps within 256 MiB.
    """
    is_quick = bench.rounds == 1
    table = Table("cliffs", ("Chunks", "Step, h", "MiB", *(f"{n} days" for n in DAYS), "Worst against the longest"))
    for row in itertools.product(["map"] if is_quick else CHUNKS, HOURS, [256] if is_quick else BUDGETS_MIB):
        plans = [plan_of(bench, Case(*row, days)) for days in DAYS]
        worst = max(plan["waste"] for plan in plans) / (plans[-1]["waste"] or math.nan)
        table.add(*row, *(f"{plan['waste']:.1f} ({plan['spread']:.0f})" for plan in plans), f"{worst:.1f}")
