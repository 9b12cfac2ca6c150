"""Memory and open files stay within their limits, also where others allocate for us, and on many threads."""

import json
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from zarr.codecs import BloscCodec, GzipCodec, ZstdCodec

import grib_files
from helpers import GRIDSTREAM, faulty, peak_mib, run
from serving import point_at, serve

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


def write_linked_steps(cells, steps, **encoding):
    """Zarr 3 whose steps are all the same `cells`, and take the disk space of one."""
    xarray.Dataset({"t": (("time", "y", "x"), cells[None])}).to_zarr(
        "a.zarr", zarr_format=3, consolidated=False, encoding={"t": encoding}
    )
    array = Path("a.zarr/t/zarr.json")
    array.write_text(json.dumps(json.loads(array.read_text()) | {"shape": [steps, *cells.shape]}))
    times = xarray.Dataset(coords={"time": xarray.date_range("2020", periods=steps)})
    times.to_zarr("a.zarr", mode="a", zarr_format=3, consolidated=True)
    for step in range(1, steps):
        Path(f"a.zarr/t/c/{step}/0").mkdir(parents=True)
        Path(f"a.zarr/t/c/{step}/0/0").hardlink_to("a.zarr/t/c/0/0/0")


def test_a_pass_over_many_small_shards_on_a_slow_disk_keeps_few_files_open():
    cells = np.arange(32 * 64, dtype="f4").reshape(32, 64)
    write_linked_steps(cells, 3000, chunks=(1, 32, 32), shards=(1, 32, 64))
    words = (GRIDSTREAM, "stats", "a.zarr", "--memory", "2GiB", "--threads", 1)
    slow = run("sh", "-c", 'ulimit -n 512; exec "$@"', "-", *words, env=faulty(READ_US=500))
    assert f"{cells.mean():g}" in slow.stdout


def test_small_objects_that_a_store_gives_whole_stay_within_the_budget():
    """Each is read by its blocks, yet comes whole with its opening, while decoded maps fill the pool."""
    cells = np.random.default_rng(0).integers(128, size=(512, 512)).astype("i4")
    write_linked_steps(cells, 1500, chunks=(1, 512, 512), compressors=[BloscCodec(cname="zstd", shuffle="shuffle")])
    script = """
import re, gridstream, zarr
peak_mib = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
before = peak_mib()
store = zarr.storage.WrapperStore(zarr.storage.LocalStore("a.zarr", read_only=True))
gridstream.convert(store, "cache.zarr", memory="768MiB", threads=1)
print(peak_mib() - before)
"""
    assert float(run(sys.executable, "-c", script).stdout) < 768 + 64
    shutil.rmtree("cache.zarr")


def test_chunks_that_come_with_their_opening_stay_within_the_budget(monkeypatch):
    """Their bytes lie in memory of the HTTP client, and the job's decoded maps fill the pool."""
    noise = np.random.default_rng(0).random((1024, 1024), "f4")
    write_linked_steps(noise, 200, chunks=(1, 1024, 1024), compressors=[GzipCodec(level=1)])
    with serve(".") as server:
        point_at(monkeypatch, server.url)
        assert peak_mib("stats", f"{server.url}/a.zarr", "--memory", "512MiB", "--threads", 1) < 512 + 64


def ramp_of_cells(rows, columns):
    return np.add.outer(np.arange(rows), np.arange(columns)).astype("f4")


def write_many_files(libver):
    """Each open file takes half a MiB in HDF5."""
    with h5py.File("first", "w", libver=libver) as file:
        file.create_dataset("t", data=[ramp_of_cells(256, 512)], chunks=(1, 256, 512), compression="gzip")
    for number in range(500):
        shutil.copy("first", f"{number:03}.h5")
    return ["*.h5", "--time-from-name", "order", "--shuffle", "full", "--batch", 64]


def write_for_hdf5_to_decode():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("t", data=[ramp_of_cells(721, 1440)] * 40, chunks=(1, 721, 1440), scaleoffset=0)
    return ["a.h5", "--shuffle", "full"]


def write_for_eccodes_to_decode():
    cells = ramp_of_cells(481, 960) // 64
    messages = [grib_files.message(cells, packing="grid_jpeg", bits=5, dataTime=100 * hour) for hour in range(24)]
    for day in range(1, 8):
        dated = (made.replace(b"\x07\xe4\x01\x01", bytes([7, 0xE4, 1, day]), 1) for made in messages)
        Path(f"{day}.grib2").write_bytes(b"".join(dated))
    return ["*.grib2", "--shuffle", "full", "--batches", 20]


def write_for_blosc_to_decode():
    codec = BloscCodec(cname="zstd", clevel=9, shuffle="bitshuffle")
    write_linked_steps(ramp_of_cells(721, 1440), 100, chunks=(1, 721, 1440), compressors=[codec])
    return ["a.zarr", "--shuffle", "block:4x721x1440:4", "--batches", 400]


def write_for_long_lists_of_rows():
    write_linked_steps(ramp_of_cells(1440, 1440), 400, chunks=(1, 1440, 1440), compressors=[ZstdCodec()])
    return ["a.zarr", "--shuffle", "deal:1x1440x1440:8", "--patch", "64x64", "--batch", 64, "--batches", 2000]


SOURCES = {
    "many files": lambda: write_many_files("earliest"),
    "many files with newer indexes": lambda: write_many_files(("v110", "v110")),
    "HDF5": write_for_hdf5_to_decode,
    "ecCodes": write_for_eccodes_to_decode,
    "blosc": write_for_blosc_to_decode,
    "cutouts": write_for_long_lists_of_rows,
}


@pytest.mark.parametrize("source", SOURCES)
def test_what_many_threads_free_in_turn_does_not_add_up(source):
    flags = ("--device", "cpu", "--memory", "96MiB", "--threads", 128, "--batches", 12, "--seconds", 100)
    assert peak_mib("bench", *flags, *SOURCES[source]()) < 96 + 64
