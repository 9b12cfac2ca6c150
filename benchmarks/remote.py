"""Reading over HTTP with a delay on each request. `remote.py NAME URL SECONDS` runs one peer, and prints JSON.

The peers shuffle fully, keep their sources open, and have as many requests in flight as gridstream.
"""

import json
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import Bench, Run, in_page_cache
from series import converted, levels_of_maps, repeated, write_linked_steps, written
from server import DELAY_MS, serving
from tables import Result, ratio, with_range

IN_FLIGHT = 256
SIDE = 128
SURFACE = ["t2m", "u10", "v10", "msl"]
LEVELS = [12, 21, 25, 30]
ARCO_DAYS = 64
DEALT = "deal:1x360x1440:23"  # The plan that the note on requests names.


def write_like_arco(bench: Bench, store: Path) -> None:
    """One variable, in chunks of 1 x 37 x 721 x 1440."""
    write_linked_steps(levels_of_maps(bench, 37).to_dataset(name="t"), store, ARCO_DAYS, "1D")


def box_in(shape: tuple[int, ...], random: np.random.Generator) -> tuple[Any, ...]:
    step, row, column = (int(random.integers(room)) for room in (shape[0] - 1, shape[-2] - SIDE, shape[-1] - SIDE))
    levels = [LEVELS] if len(shape) == 4 else []
    return (slice(step, step + 2), *levels, slice(row, row + SIDE), slice(column, column + SIDE))


def with_tensorstore(url: str) -> Callable[[np.random.Generator], object]:
    import tensorstore

    context = tensorstore.Context({"http_request_concurrency": {"limit": IN_FLIGHT}})
    driver, names = ("zarr", ["t"]) if "arco" in url else ("zarr3", SURFACE)
    # With its cache for the shards' indexes.
    settings = {"driver": driver, "recheck_cached_data": False, "cache_pool": {"total_bytes_limit": 128 << 20}}
    arrays = [tensorstore.open({**settings, "kvstore": f"{url}/{name}/"}, context=context).result() for name in names]

    def sample(random: np.random.Generator) -> object:
        box = box_in(arrays[0].shape, random)
        return [read.result() for read in [array[box].read() for array in arrays]]

    return sample


def with_xarray(url: str) -> Callable[[np.random.Generator], object]:
    import fsspec
    import xarray

    if url.endswith(".zarr"):
        files = [[xarray.open_zarr(url, chunks=None).t.variable]]
    else:
        # Without read-ahead, which would fetch 5 MiB for each chunk.
        opened = [fsspec.filesystem("http").open(one, cache_type="first") for one in url.split(",")]
        sets = [xarray.open_dataset(file, engine="h5netcdf", cache=False) for file in opened]
        files = [[data[name].variable for name in SURFACE] for data in sets]

    def sample(random: np.random.Generator) -> object:
        arrays = files[random.integers(len(files))]
        box = box_in(arrays[0].shape, random)
        return [array[box].values for array in arrays]

    return sample


def run_peer(name: str, url: str, seconds: float) -> Result:
    sample = {"TensorStore": with_tensorstore, "xarray": with_xarray}[name](url)
    # Each of ARCO's samples holds two chunks of 154 MB, and HDF5 serves one thread at a time.
    threads = 64 if "cache" in url else 4
    started = threading.Barrier(threads)

    def work(seed: int) -> float:
        random = np.random.default_rng(seed)
        started.wait()
        count, begun = 0, time.monotonic()
        while time.monotonic() - begun < seconds:
            sample(random)
            count += 1
        return count / (time.monotonic() - begun)

    with ThreadPoolExecutor(threads) as pool:
        return {"samples_per_second": sum(pool.map(work, range(threads)))}


def remote(bench: Bench) -> None:
    arco = written(bench.folder / "arco.zarr", partial(write_like_arco, bench))
    files = repeated(bench, "short-map")
    cache = converted(bench, "short-cache", files)
    columns = ("Store", "Spread", "Samples/s", "Peer", "Its samples/s", "Ratio")
    with serving(bench.folder) as server, bench.table("remote", *columns) as table:
        server.set_delay(DELAY_MS)
        levels = ["--select", f"level={','.join(map(str, LEVELS))}"]
        # The source, the peer, and our flags by the title of their row.
        cases: list[tuple[Path, str, dict[str, list[str]]]] = [
            (arco, "TensorStore", {"like ARCO-ERA5": levels, "the same, 64 threads": [*levels, "--threads", "64"]}),
            (cache, "TensorStore", {"cache": [], f"cache, `{DEALT}`": ["--shuffle", DEALT]}),
            (files, "xarray", {"NetCDF-4": []}),
        ]
        for path, peer, settings in cases:
            in_page_cache(path)
            urls = [server.url_of(path)] if path.suffix == ".zarr" else server.urls_in(path)
            work = [*urls, "--steps", 2, "--memory", "512MiB"]
            runs: dict[str, Run] = {
                # A named plan may be one that the earlier build lacks.
                title: partial(bench.streamed, *work, *flags)
                if DEALT in flags
                else bench.and_earlier(f"{title}, over HTTP", Bench.streamed, *work, *flags)
                for title, flags in settings.items()
            }
            runs[peer] = partial(bench.script, __file__, peer, ",".join(urls))
            results = bench.interleave(runs, once=[] if "cache" in settings else [peer])
            for title in settings:
                ours, theirs = results[title], results[peer]
                spread = f"{ours[0]['spread']:.0f}/{ours[0]['spread_of_full']:.0f}"
                table.add(title, spread, with_range(ours), peer, with_range(theirs), ratio(ours, theirs))


if __name__ == "__main__":
    print(json.dumps(run_peer(sys.argv[1], sys.argv[2], float(sys.argv[3]))))
