"""One contestant of the benchmark, in a process of its own: `loaders.py NAME SOURCE SECONDS` prints a line of JSON.

A sample is 4 variables x 2 steps x 128 x 128 cells, as normalised float32, and a batch holds 16. The peers shuffle
fully, use every core, keep their files open and skip masking. No sample of theirs spans two files.
"""

import itertools
import json
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from harness import CORES, in_workers

SCALES = {"t2m": (280.0, 20.0), "u10": (0.0, 6.0), "v10": (0.0, 6.0), "msl": (101e3, 1e3)}
BATCH, SIDE = 16, 128

Floats = NDArray[np.float32]
Arrays = list[Any]  # One for each variable, to be sliced as [time, y, x].


def draws(files: list[Arrays], seed: int) -> Iterator[list[tuple[Arrays, tuple[slice, ...]]]]:
    random = np.random.default_rng(seed)
    sizes = (2, SIDE, SIDE)
    room = np.subtract(files[0][0].shape, sizes) + 1
    while True:
        corners = random.integers(room, size=(BATCH, 3)).tolist()
        boxes = [tuple(slice(at, at + size) for at, size in zip(corner, sizes, strict=True)) for corner in corners]
        yield [(files[random.integers(len(files))], box) for box in boxes]


def assemble(cells: Iterator[Any], out: Floats) -> Floats:
    """`cells` come by sample, then by variable."""
    for sample in out:
        for channel, (mean, spread) in enumerate(SCALES.values()):
            np.subtract(next(cells), np.float32(mean), out=sample[:, channel])
            sample[:, channel] *= np.float32(1 / spread)
    return out


def new_batch() -> Floats:
    return np.empty((BATCH, 2, len(SCALES), SIDE, SIDE), np.float32)


def sliced(files: list[Arrays], seed: int) -> Iterator[Floats]:
    out = new_batch()
    for drawn in draws(files, seed):
        yield assemble((array[box] for arrays, box in drawn for array in arrays), out)


def paths_in(source: Path) -> list[Path]:
    return [source] if source.suffix == ".zarr" else sorted([*source.glob("*.nc"), *source.glob("*.grib")])


def in_dataloader(source: Path, open_arrays: Callable[[Path], Arrays]) -> Iterator[Any]:
    import torch

    def batches(seed: int) -> Iterator[torch.Tensor]:
        for batch in sliced([open_arrays(path) for path in paths_in(source)], seed):
            yield torch.from_numpy(batch).share_memory_()

    return in_workers(batches, None)


def with_netcdf4(source: Path) -> Iterator[Any]:
    import netCDF4

    def open_arrays(path: Path) -> Arrays:
        file = netCDF4.Dataset(path)
        file.set_auto_mask(False)
        return [file[name] for name in SCALES]

    return in_dataloader(source, open_arrays)


def with_h5py(source: Path) -> Iterator[Any]:
    import h5py

    return in_dataloader(source, lambda path: list(map(h5py.File(path).get, SCALES)))


def with_zarr(source: Path) -> Iterator[Any]:
    import zarr

    return in_dataloader(source, lambda path: [zarr.open_array(path / name, mode="r") for name in SCALES])


class Unpacking:
    def __init__(self, variable: Any) -> None:
        self.cells, self.shape = variable.data, variable.shape
        self.scale, self.offset = np.float32(variable.scale_factor), np.float32(variable.add_offset)

    def __getitem__(self, box: tuple[slice, ...]) -> Any:
        return self.cells[box] * self.scale + self.offset


def map_arrays(path: Path) -> Arrays:
    import h5py
    import scipy.io

    if not h5py.is_hdf5(path):
        variables = scipy.io.netcdf_file(path, mmap=True).variables
        return [Unpacking(variables[name]) for name in SCALES]
    with h5py.File(path) as file:
        return [np.asarray(np.memmap(path, "f4", "r", file[n].id.get_offset(), file[n].shape)) for n in SCALES]


def with_memmap(source: Path) -> Iterator[Any]:
    """NumPy lets go of the GIL, so threads will do."""
    files = [map_arrays(path) for path in paths_in(source)]
    with ThreadPoolExecutor(CORES) as pool:
        running = deque((pool.submit(next, each), each) for each in (sliced(files, seed) for seed in range(CORES)))
        while True:
            future, batches = running.popleft()
            yield future.result()
            running.append((pool.submit(next, batches), batches))


class Messages:
    """One variable of a GRIB file whose messages go by step, then by variable. Their places are known beforehand."""

    def __init__(self, path: Path, places: list[tuple[int, int]]) -> None:
        self.file, self.places = os.open(path, os.O_RDONLY), places
        self.shape = (len(places), 721, 1440)

    def __getitem__(self, box: tuple[slice, ...]) -> Any:
        import eccodes

        patches = []
        for offset, size in self.places[box[0]]:
            handle = eccodes.codes_new_from_message(os.pread(self.file, size, offset))
            patches.append(eccodes.codes_get_values(handle).reshape(self.shape[1:])[box[1:]])
            eccodes.codes_release(handle)
        return np.array(patches, np.float32)


def with_eccodes(source: Path) -> Iterator[Any]:
    places = json.loads((source / "places.json").read_text())
    count = len(SCALES)
    return in_dataloader(source, lambda path: [Messages(path, places[path.name][i::count]) for i in range(count)])


def with_xarray(source: Path) -> Iterator[Any]:
    import dask.base
    import xarray

    series, out = xarray.open_mfdataset(paths_in(source)), new_batch()
    for drawn in draws([[series[name].data for name in SCALES]], 0):
        yield assemble(iter(dask.base.compute(*(array[box] for arrays, box in drawn for array in arrays))), out)


def with_tensorstore(source: Path) -> Iterator[Any]:
    import tensorstore

    # Enough for the shards' indexes. A larger cache makes it slower.
    shared = tensorstore.Context({"cache_pool": {"total_bytes_limit": 8 << 20}})
    spec = {"driver": "zarr3", "recheck_cached_data": False}
    arrays = [tensorstore.open({**spec, "kvstore": f"file://{source / n}"}, context=shared).result() for n in SCALES]
    requests = ([array[box].read() for _, box in drawn for array in arrays] for drawn in draws([arrays], 0))
    out = new_batch()
    for futures, _already_on_its_way in itertools.pairwise(requests):
        yield assemble((future.result() for future in futures), out)


def with_gridstream(source: Path) -> Iterator[Any]:
    import gridstream

    stream = gridstream.open(source, steps=2, normalise=True, memory="256MiB", device="cpu").stream()
    return map(lambda batch: np.from_dlpack(batch["data"]), itertools.chain.from_iterable(itertools.repeat(stream)))


LOADERS = {
    "xarray": with_xarray,
    "netCDF4": with_netcdf4,
    "h5py": with_h5py,
    "ecCodes": with_eccodes,
    "memmap": with_memmap,
    "zarr": with_zarr,
    "TensorStore": with_tensorstore,
    "gridstream": with_gridstream,
}


def require_batch(loader: str, batch: Any) -> None:
    cells = np.asarray(batch)
    if cells.shape != new_batch().shape or not 0.1 < cells.std() < 5:
        raise SystemExit(f"{loader} gave a wrong batch")


def measure(name: str, source: Path, seconds: float) -> dict[str, float]:
    """A peer's clock starts once each worker has delivered. Ours starts at the first request, as in `bench`."""
    batches = LOADERS[name](source.absolute())
    began = time.perf_counter()
    require_batch(name, next(batches))
    deque(itertools.islice(batches, CORES - 1), 0)
    began, rounds = (began, 1) if name == "gridstream" else (time.perf_counter(), 0)
    while time.perf_counter() - began < seconds:
        deque(itertools.islice(batches, CORES), 0)
        rounds += 1
    rate = rounds * CORES * BATCH / (time.perf_counter() - began)
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    memory = sum(process.memory_full_info().pss for process in family)
    return {"samples_per_second": rate, "peak_rss_bytes": memory}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))), flush=True)
