"""The table `scale`: what comes before the first batch, on 4 and 40 years.

Run as a script, it does the same work in xarray: scale.py FOLDER VARIABLE...
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import BUILD, HERE, Bench
from series import written
from tables import Table

BATCH = 16
PATCH = 32
STATISTICS_STEPS = 100
LEVELS = [500, 850]
PEER_SECONDS = 30


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str
    was_stopped: bool

    def times(self) -> str:
        return f"{self.seconds:.2f} ({self.cpu_seconds:.2f})"


def measure(*words: object, cache: Path, most_seconds: float = 3600) -> Usage:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        environment = {**os.environ, "GRIDSTREAM_CACHE": str(cache)}
        process = subprocess.Popen(list(map(str, words)), stdout=output, stderr=errors, env=environment)
        timer = threading.Timer(most_seconds, process.kill)
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        timer.cancel()
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0 and seconds < most_seconds:
            raise SystemExit(f"{' '.join(map(str, words))} failed:\n{errors.read()}")
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Usage(seconds, cpu_seconds, usage.ru_maxrss / 1024, output.read(), process.returncode != 0)


def write_job(path: Path, source: Path, variables: list[str]) -> None:
    select = f"select = {{ level = {LEVELS} }}" if "t" in variables else ""
    path.write_text(
        f"batch = {BATCH}\ndevice = 'cpu'\nmemory = '256MiB'\npatch = {PATCH}\n"
        f"statistics = {{ steps = {STATISTICS_STEPS} }}\n"
        f"[field.data]\nfiles = {json.dumps(str(source))}\nvars = {variables}\n{select}\n"
        "times = [0, 1]\ntransform = ['normalise']\n"
    )


def source_of(bench: Bench, writer: str, size: int) -> Path:
    """Written by another process, since a child's peak memory starts at its parent's."""
    code = f"import archives, pathlib, sys; archives.{writer}(pathlib.Path(sys.argv[1]), {size})"
    return written(
        bench.folder / "scale" / f"{writer}-{size}",
        lambda folder: subprocess.run([sys.executable, "-c", code, folder], cwd=HERE, check=True),
    )


def our_cells(source: Path, variables: list[str], scratch: Path) -> list[str]:
    job = scratch / "job.toml"
    write_job(job, source, variables)
    program = BUILD / "gridstream"
    first = measure(program, "check", job, cache=scratch)
    again = measure(program, "check", job, cache=scratch)
    batch = measure(program, "sample", job, "--batches", 1, "-o", scratch / "batch", cache=scratch)
    return [first.times(), again.times(), batch.times(), f"{max(run.peak_mib for run in (first, again, batch)):.0f}"]


def peer_cells(usage: Usage) -> list[str]:
    """The peer prints the seconds since its start once it has opened the data, and again with the batch."""
    stages = [f"{float(line):.2f}" for line in usage.output.split()]
    stages += [f"over {PEER_SECONDS}"] * (2 - len(stages))
    return [*stages, f"{'over ' if usage.was_stopped else ''}{usage.peak_mib:.0f}"]


def scale(bench: Bench) -> None:
    """In seconds from the start of the process, and in brackets CPU seconds."""
    columns = ("Layout", "Size", "Open", "Open again", "First batch", "MiB", "xarray: open", "First batch", "MiB")
    with bench.table("scale", *columns) as table:
        add_archives(bench, table)


def add_archives(bench: Bench, table: Table) -> None:
    layouts = [
        ("Climate Data Store", "write_cds", (4, 40), "years", ["t2m", "u10", "v10", "msl"]),
        ("NCAR", "write_ncar", (4, 40), "years", ["t2m", "msl", "t"]),
        ("ARCO", "write_arco", (4, 40), "years", ["t2m", "t"]),
        ("A map to a file", "write_small_files", (10_000, 100_000), "files", ["rain"]),
    ]
    for title, writer, sizes, unit, variables in layouts:
        peer_opens = True
        for size in sizes:
            source = source_of(bench, writer, size)
            with tempfile.TemporaryDirectory() as folder:
                scratch = Path(folder)
                ours = our_cells(source, variables, scratch)
                theirs = ["not run"] * 3
                if peer_opens:
                    command = (sys.executable, __file__, source, *variables)
                    usage = measure(*command, cache=scratch, most_seconds=PEER_SECONDS)
                    theirs = peer_cells(usage)
                    peer_opens = bool(usage.output)
            table.add(title, f"{size:,} {unit}", *ours, *theirs)


def first_batch_in_xarray(source: Path, variables: list[str], report: Callable[[], None]) -> None:
    import xarray

    if (source / ".zgroup").exists():
        data = xarray.open_zarr(source, chunks=None)  # With dask, it would plan 1,323,648 chunks for each variable.
        data = data.sel(time=slice(data.attrs["valid_time_start"], data.attrs["valid_time_stop"]))
    else:
        files = sorted(source.rglob("*.nc"))
        data = xarray.open_mfdataset(files, data_vars="minimal", coords="minimal", compat="override", join="exact")
    data = data[variables].sel(level=LEVELS) if "t" in variables else data[variables]
    report()

    clock = "valid_time" if "valid_time" in data.dims else "time"
    steps = data.sizes[clock]
    sample = data.isel({clock: np.linspace(0, steps - 1, STATISTICS_STEPS).astype(int)}).compute()
    over = (clock, "latitude", "longitude")
    mean, deviation = sample.mean(over), sample.std(over)
    random = np.random.default_rng(0)
    for _ in range(BATCH):
        starts = {name: random.integers(data.sizes[name] - PATCH) for name in over}
        window = {name: slice(start, start + (2 if name == clock else PATCH)) for name, start in starts.items()}
        ((data.isel(window) - mean) / deviation).compute()
    report()


if __name__ == "__main__":
    began = time.perf_counter()
    first_batch_in_xarray(Path(sys.argv[1]), sys.argv[2:], lambda: print(time.perf_counter() - began, flush=True))
