"""What the layout of the files, the storage and the threads do to the speed, on two days of data."""

import os
import shutil
import time
from functools import partial
from pathlib import Path

from harness import BUILD, SLOW_READS, USUAL_WORK, Bench, Run, call_json, in_page_cache, timed
from series import converted, source, write_zarr
from tables import Result, figure, median, peak_mib, ratio, with_range

# The quickest peer, and a slower one that many use.
PEERS = {
    "map": ("netCDF4", "xarray"),
    "cds": ("netCDF4",),
    "packed": ("memmap", "netCDF4"),
    "flat": ("memmap", "h5py"),
    "zarr": ("TensorStore", "zarr"),
    "cache": ("TensorStore",),
}


def layouts(bench: Bench) -> None:
    columns = ("Source", "Spread", "Samples/s", "MiB", "Peers' samples/s", "Ratio", "Decoding limit", "Copying limit")
    with bench.table("layouts", *columns) as table:
        for layout, peers in PEERS.items():
            path = source(bench, layout)
            runs: dict[str, Run] = {"ours": bench.and_earlier(layout, Bench.ours, path)}
            runs |= {peer: partial(bench.in_python, peer, path) for peer in peers}
            runs["limits"] = partial(call_json, BUILD / "benchmarks/gridstream_limits", path, bench.seconds / 4)
            results = bench.interleave(runs, once=("limits", "xarray", "netCDF4", "h5py", "zarr"))
            ours, best = results["ours"], max((results[peer] for peer in peers), key=median)
            spread = f"{ours[0]['spread']:.1f}/{ours[0]['spread_of_full']:.1f}"
            theirs = ", ".join(f"{peer} {with_range(results[peer])}" for peer in peers)
            limits = (with_range(results["limits"], limit) for limit in ("decode", "copy"))
            table.add(f"`{layout}`", spread, with_range(ours), peak_mib(ours), theirs, ratio(ours, best), *limits)


def from_cold_cache(bench: Bench, folder: Path) -> Result:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return bench.streamed(folder, *USUAL_WORK)


def storage(bench: Bench) -> None:
    with bench.table("storage", "Source", "Cold", "Warm", "2 ms added to each read") as table:
        for layout in ("map", "flat", "cache"):
            path = source(bench, layout)
            runs: dict[str, Run] = {
                "warm": partial(bench.ours, path),
                "slow": bench.and_earlier(f"{layout}, slow reads", Bench.ours, path, **SLOW_READS),
                "cold": partial(from_cold_cache, bench, path),
            }
            warm, slow, cold = bench.interleave(runs).values()
            table.add(f"`{layout}`", *map(with_range, (cold, warm, slow)))


def scaling(bench: Bench) -> None:
    with bench.table("scaling", "Source", "One thread", "Two threads", "Two, from Python") as table:
        for layout in ("map", "flat"):
            path = source(bench, layout)
            runs: dict[object, Run] = {threads: partial(bench.ours, path, "--threads", threads) for threads in (1, 2)}
            runs["Python"] = partial(bench.in_python, "gridstream", path)
            table.add(f"`{layout}`", *map(with_range, bench.interleave(runs).values()))


def caches(bench: Bench) -> None:
    maps, out = source(bench, "map"), bench.folder / "converted.zarr"
    paths = {
        (codec, tile): converted(bench, f"cache-{codec}-{tile}", maps, "--codec", codec, "--tile", tile)
        for codec, tile in (("lz4", 32), ("lz4", 64), ("lz4", 128), ("none", 64), ("zstd", 64))
    }
    results = bench.interleave({kind: partial(bench.ours, path) for kind, path in paths.items()})
    with bench.table("caches", "Codec", "Tile", "MiB on disk", "Samples/s") as table:
        for kind, path in paths.items():
            table.add(*kind, sum(file.stat().st_size for file in path.rglob("*")) >> 20, with_range(results[kind]))

    def with_gridstream(build: Bench) -> Result:
        shutil.rmtree(out, ignore_errors=True)
        return timed(build.program, "convert", in_page_cache(maps), "-o", out, "--memory", "256MiB")

    def with_xarray() -> Result:
        began = time.perf_counter()
        write_zarr(maps, out)
        return {"seconds": time.perf_counter() - began}

    runs = {"ours": bench.and_earlier("convert", with_gridstream), "xarray": with_xarray}
    ours, theirs = bench.interleave(runs, once=["xarray"]).values()
    shutil.rmtree(out)
    with bench.table("convert", "`gridstream convert`, s", "xarray's `to_zarr`, s", "Ratio") as table:
        table.add(with_range(ours, "seconds"), figure(median(theirs, "seconds")), ratio(theirs, ours, "seconds"))
