"""Files to test on, and the programs of the build."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import xarray

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
GRIDSTREAM = BUILD / "gridstream"


def run(*words, status=0, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert status is None or done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def cli(*words, status=0, **faults):
    """Keywords such as KILL_AT=3 set the faults of tests/support/faults.cpp."""
    return run(GRIDSTREAM, *words, status=status, env=faulty(**faults) if faults else None)


def cli_json(*words, **faults):
    return json.loads(cli(*words, "--json", **faults).stdout)


def peak_mib(*words):
    """Measured from a small process, since a child's peak starts at its parent's size.

    malloc is set as it would be on 64 cores, in a program that has freed a large block: each thread has a heap of its
    own, and keeps what it frees.
    """
    malloc = {"MALLOC_ARENA_MAX": "512", "MALLOC_MMAP_THRESHOLD_": "33554432", "MALLOC_TRIM_THRESHOLD_": "67108864"}
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=open('out.json', 'w'));"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(run(sys.executable, "-c", script, GRIDSTREAM, *words, env=os.environ | malloc).stdout) / 1024


def faulty(**faults):
    settings = {f"FAULT_{name}": str(value) for name, value in faults.items()}
    return {**os.environ, **settings, "LD_PRELOAD": str(BUILD / "tests/libgridstream_faults.so")}


def weather(steps=6, first="2020-01-01", rows=19, columns=36, seed=0):
    """Global, with levels, missing cells and a static map."""
    random = np.random.default_rng(seed)
    t = (250 + 10 * random.standard_normal((steps, 2, rows, columns))).astype("f4")
    sst = (280 + 5 * random.standard_normal((steps, rows, columns))).astype("f4")
    sst[:, 3:6, 4:9] = np.nan
    return xarray.Dataset(
        {
            "t": (("time", "level", "lat", "lon"), t, {"units": "K", "Custom_Note": 'a "b" \\ é'}),
            "sst": (("time", "lat", "lon"), sst, {"units": "K"}),
            "height": (("lat", "lon"), random.random((rows, columns), "f4")),
        },
        {
            "time": xarray.date_range(first, periods=steps, freq="6h"),
            "level": ("level", [500.0, 850.0], {"units": "hPa"}),
            "lat": ("lat", np.linspace(90, -90, rows), {"units": "degrees_north"}),
            "lon": ("lon", np.arange(columns) * 360 / columns, {"units": "degrees_east"}),
        },
        {"title": "synthetic"},
    )


def channels(data):
    """What gridstream reads by default from weather()."""
    return np.concatenate([data.t.values, data.sst.values[:, None]], axis=1).astype("f4")


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def all_batches(data, split=None):
    """All that the first epoch's batches say, as plain values that can be compared."""
    return [
        (batch.samples.tobytes(), name, field.channels, field.units, *(array.tobytes() for array in arrays))
        for batch in data.stream(split)
        for name, field in batch.items()
        for arrays in [(field.numpy(), field.times, field.y, field.x)]
    ]
