"""Cells that go straight into place, and streams that take turns. These count bytes, and never time anything."""

import itertools
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import xarray

import gridstream
from helpers import cli, cli_json, weather
from zarr_stores import in_memory


def write_maps(path, shape, dtype, **encoding):
    steps, levels, rows, columns = shape
    cells = (np.arange(np.prod(shape)) * 7 % 30011).reshape(shape).astype(dtype)
    coordinates = {
        "time": xarray.date_range("2020", periods=steps),
        "level": np.arange(levels),
        "lat": np.linspace(-60, 60, rows),
        "lon": np.arange(columns) * 360 / columns,
    }
    data = xarray.Dataset({"t": (list(coordinates), cells)}, coordinates)
    data.to_zarr(path, zarr_format=2, encoding={"t": encoding})
    return cells


def plan_of(job):
    flags = itertools.chain.from_iterable((f"--{key}", value) for key, value in job.items())
    return cli_json("check", "a.zarr", *flags)["splits"][0]


@pytest.mark.parametrize(
    ("dtype", "codec"),
    [("<f4", "lz4"), (">f4", "lz4"), ("<f8", "lz4"), ("<f4", "zstd")],
)
def test_whole_maps_of_large_chunks_go_into_place(dtype, codec):
    shape = (8, 4, 401, 701)  # No map ends with a block.
    cells = write_maps("a.zarr", shape, dtype, chunks=(1, *shape[1:]), compressors=[numcodecs.Blosc(codec, 1)])
    job = {"patch": "full", "batch": 1, "shuffle": "full", "threads": 1, "memory": f"{5 * cells.itemsize}MiB"}
    split = plan_of(job)
    assert split["held_as"] == "pieces"
    assert split["decoded_bytes_per_sample"] > 0.7 * split["used_bytes_per_sample"]  # So the pool is passed by.
    samples = [np.array(batch["data"])[0, 0] for batch in gridstream.open("a.zarr", **job).stream()]
    first_cells = list(cells[:, 0, 0, 0])
    np.testing.assert_array_equal(sorted(samples, key=lambda sample: first_cells.index(sample[0, 0, 0])), cells)


@pytest.mark.parametrize("dtype", ["u1", "<i2", ">i2", "<f4", "<f8"])
@pytest.mark.parametrize("tile", [(7, 9), (32, 48)])
def test_tiles_under_shuffled_lz4_give_any_rows(dtype, tile):
    shape = (3, 1, 64, 96)
    cells = write_maps("a.zarr", shape, dtype, chunks=(1, 1, *tile), compressors=[numcodecs.Blosc("lz4")])
    reader = gridstream.open("a.zarr").reader()
    np.testing.assert_array_equal(reader[:, :, 5:50, 3:70], cells[:, :, 5:50, 3:70])


def test_streams_of_pieces_that_take_turns_give_the_same_batches_and_do_not_thrash():
    write_maps("a.zarr", (96, 1, 160, 320), "<f4", chunks=(1, 1, 160, 320), compressors=[numcodecs.Zlib(1)])
    job = {"patch": 16, "batch": 16, "shuffle": "block:2x160x320:20", "threads": 2, "memory": "10MiB"}
    assert plan_of(job)["held_as"] == "pieces"

    data = gridstream.open("a.zarr", **job)
    streams = [data.stream(), data.stream()]
    turns = zip(streams[0].epoch(0), streams[1].epoch(1), strict=True)
    together = [np.array(first["data"]) for first, _ in itertools.islice(turns, 40)]
    read_before = streams[0].metrics()["read_bytes"]
    together += [np.array(first["data"]) for first, _ in itertools.islice(turns, 160)]
    maps_read = (streams[0].metrics()["read_bytes"] - read_before) / Path("a.zarr/t/0.0.0.0").stat().st_size

    alone = gridstream.open("a.zarr", **job).stream()
    np.testing.assert_array_equal(together, [np.array(batch["data"]) for batch in itertools.islice(alone, 200)])
    assert maps_read < 160 * 16 / 6  # With half the pieces held, every other sample would read a map.


@pytest.mark.parametrize("threads", [1, 64])
@pytest.mark.parametrize("is_least", [False, True])
def test_faults_change_no_byte_on_any_threads_and_under_the_least_budget(threads, is_least):
    cli("synth", "maps", "--grid", "91x180", "--steps", 4, "--files", 3)
    job = ("maps", "--steps", 2, "--patch", 32, "--batch", 4, "--shuffle", "full", "--device", "cpu")
    cli("sample", *job, "--batches", 12, "-o", "sound")

    def strained(*flags):
        least = cli_json("check", *job, *flags)["memory"]["least_budget_bytes"]
        return (*job, *flags, "--batches", 12, "--threads", threads, "--memory", least if is_least else "64MiB")

    with_pool = strained("--disk", "20MiB", "--disk-folder", "scratch")
    cli("sample", *strained(), "-o", "slow", READ_US=500)
    cli("bench", *with_pool, status=-9, KILL_AT=3)
    assert "cannot take more tiles" in cli("bench", *with_pool, DISK_BYTES=300_000, READ_US=500).stderr
    cli("sample", *with_pool, "-o", "after", READ_US=500)
    for out in ("slow", "after"):
        assert Path(out, "data.npy").read_bytes() == Path("sound/data.npy").read_bytes(), out


def test_anomalies_from_a_slow_disk_change_no_byte():
    cli("synth", "flat", "--layout", "flat", "--grid", "181x360", "--steps", 6, "--files", 1)
    Path("job.toml").write_text("patch = 32\n[field.data]\nfiles = 'flat'\ntransform = {anomaly='month'}\n")
    words = ("sample", "job.toml", "--device", "cpu", "--threads", 1, "--batch", 4, "--batches", 12)
    cli(*words, "-o", "quick")
    cli(*words, "-o", "slow", READ_US=2000)
    assert Path("slow/data.npy").read_bytes() == Path("quick/data.npy").read_bytes()


def test_invert_and_the_writer_take_their_references_from_a_store_that_is_fetched_ahead():
    source = weather(6)[["sst"]]
    store = in_memory(source, encoding={"sst": {"chunks": (1, 19, 36)}})
    field = {"files": store, "times": ["6h"], "transform": [{"anomaly": "month"}, {"difference": "0h"}]}
    data = gridstream.open({"batch": 1, "field": {"next": field}, "split": {"train": {"order": "tiles"}}}, device="cpu")
    with data.writer("out.nc", like="next", restore_missing=True) as writer:
        for step, batch in enumerate(data.stream(), 1):
            values = np.array(batch["next"])
            np.testing.assert_allclose(data.invert(batch, "next", values)[0, 0, 0], source.sst[step], atol=1e-3)
            writer.write(batch, values)
    np.testing.assert_allclose(xarray.load_dataset("out.nc").sst.squeeze(), source.sst[1:], atol=1e-3)
