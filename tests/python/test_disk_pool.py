"""The disk pool among processes, and chunks that are read in parts. These count bytes, and never time anything."""

import shutil
import subprocess
from pathlib import Path

import h5py
import numcodecs
import numpy as np
import pytest
import zarr

import gridstream
from helpers import GRIDSTREAM, cli, cli_json, weather

WORK = ("--steps", 2, "--patch", 48, "--batch", 4, "--memory", "16MiB", "--threads", 2, "--device", "cpu")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """16 MB of cells in 16 of the pool's files."""
    folder = tmp_path_factory.mktemp("maps")
    cli("synth", folder, "--grid", "181x360", "--steps", 4, "--files", 4)
    return folder


def sample(files, *flags, out="out", **faults):
    cli("sample", files, *WORK, "--shuffle", "full", "--batches", 6, *flags, "-o", out, **faults)
    return Path(out, "data.npy").read_bytes()


def pool_bytes():
    return sum(path.stat().st_size for path in Path("scratch").rglob("*") if path.is_file())


def test_a_kill_at_any_point_changes_no_byte(files):
    whole = ("--disk", "20MiB", "--disk-folder", "scratch")
    expected = sample(files)
    for call in (1, 2, 3, 5, 8, 11, 12, 13, 21, 34, 55, 89):
        shutil.rmtree("scratch", ignore_errors=True)
        cli("bench", files, *WORK, *whole, "--batches", 50, status=-9, KILL_AT=call)
        assert sample(files, *whole) == expected, call


def test_a_full_disk_costs_only_time(files):
    whole = ("--disk", "20MiB", "--disk-folder", "scratch")
    done = cli("bench", files, *WORK, *whole, "--batches", 50, DISK_BYTES=3 << 20)
    assert "the disk pool cannot take more tiles" in done.stderr
    assert not list(Path("scratch").rglob("*.partial"))
    assert 0 < pool_bytes() <= 3 << 20
    with_pool = gridstream.open(files, steps=2, patch=48, batch=4, disk="20MiB", disk_folder="scratch", device="cpu")
    without = gridstream.open(files, steps=2, patch=48, batch=4, device="cpu")
    for ours, theirs in zip(with_pool.stream(), without.stream(), strict=True):
        assert np.array_equal(np.from_dlpack(ours["data"]), np.from_dlpack(theirs["data"]))


def test_two_processes_share_it_within_its_size(files):
    tight = ("--disk", "14MiB", "--disk-folder", "scratch", "--memory", "8MiB", "--batches", 40)
    assert cli_json("check", files, *WORK, *tight[:6], "--shuffle", "full")["splits"][0]["held_as"] == "disk"
    words = [str(word) for word in (GRIDSTREAM, "sample", files, *WORK, "--shuffle", "full", *tight)]
    running = [subprocess.Popen([*words, "--seed", str(seed), "-o", f"out{seed}"]) for seed in (1, 2)]
    assert [process.wait() for process in running] == [0, 0]
    assert 10 << 20 < pool_bytes() <= 14 << 20
    for seed in (1, 2):
        assert Path(f"out{seed}/data.npy").read_bytes() == sample(files, "--batches", 40, "--seed", seed)


def test_the_disk_command_shows_and_clears_only_what_is_ours(files):
    Path("scratch").mkdir()
    Path("scratch/mine.txt").write_text("keep")
    sample(files, "--disk", "20MiB", "--disk-folder", "scratch")
    shown = {folder["kind"]: folder for folder in cli_json("disk", "--disk-folder", "scratch")["folders"]}
    assert shown["pool"]["bytes"] == pool_bytes() - len("keep") > 1 << 20
    assert shown["index"]["files"] > 0
    assert gridstream.kept_on_disk(disk_folder="scratch")[0].size_bytes == shown["pool"]["bytes"]
    cli("disk", "--disk-folder", "scratch", "--clear", "pool")
    assert [path.name for path in Path("scratch").iterdir()] == ["mine.txt"]
    assert [folder.kind for folder in gridstream.clear_kept("index")] == ["index"]
    assert [folder.files for folder in gridstream.kept_on_disk()] == [0, 0, 0]
    assert "did you mean 'pool'" in cli("disk", "--clear", "pol", status=1).stderr


def test_a_folder_in_memory_gets_a_warning(files):
    if " /dev/shm tmpfs " not in Path("/proc/mounts").read_text():
        pytest.skip("/dev/shm is no tmpfs here")
    assert "is in memory (tmpfs)" in cli("check", files, "--disk", "1GiB", "--disk-folder", "/dev/shm/x").stderr


def test_a_zarr_chunk_that_is_written_again_is_never_served_from_it():
    weather(rows=40, columns=72).sst.to_dataset().to_zarr("a.zarr", encoding={"sst": {"chunks": (1, 40, 72)}})

    def values():
        data = gridstream.open("a.zarr", patch="full", batch=6, shuffle="none", disk="64MiB", device="cpu")
        return np.from_dlpack(next(iter(data.stream()))["data"]).copy()

    before = values()
    zarr.open_array("a.zarr/sst")[4] = 1
    after = values()
    assert np.array_equal(after[:4], before[:4], equal_nan=True)
    assert (after[4] == 1).all()


def test_a_patch_reads_only_the_blosc_blocks_that_it_touches():
    values = np.random.default_rng(0).integers(0, 4000, (4, 6, 721, 1440)).astype("f4")
    group = zarr.open_group("globes.zarr", mode="w", zarr_format=2)
    codec = numcodecs.Blosc("lz4", 5, numcodecs.Blosc.SHUFFLE)
    array = group.create_array(
        "t", shape=values.shape, chunks=(1, 6, 721, 1440), dtype="f4", compressors=codec, fill_value=np.nan
    )
    array.attrs["_ARRAY_DIMENSIONS"] = ["time", "level", "y", "x"]
    array[:] = values
    data = gridstream.open("globes.zarr", patch=32, batch=2, shuffle="full", per_step=8, memory="32MiB", device="cpu")
    for batch in data.stream():
        for (step, row, column), patch in zip(batch.samples["key"], np.from_dlpack(batch["data"]), strict=True):
            assert np.array_equal(patch[0], values[step, :, row : row + 32, column : column + 32])
    # A patch of 32 rows lies in one or two blocks of 91 rows. A whole chunk has 48 blocks, and a whole map has 8.
    flags = ("--patch", 32, "--batch", 2, "--shuffle", "full", "--memory", "32MiB", "--batches", 400)
    result = cli_json("bench", "globes.zarr", *flags)
    assert result["read_amplification"] * 32 * 32 * 4 < 2 * (512 << 10)


def test_a_source_of_a_virtual_dataset_that_is_written_again_is_never_served_from_it():
    def write(day, value):
        with h5py.File(f"{day}.h5", "w") as file:
            file["v"] = np.full((1, 256, 256), value, "f4")

    def values():
        data = gridstream.open("all.h5", patch="full", batch=4, shuffle="none", disk="64MiB", device="cpu")
        return np.from_dlpack(next(iter(data.stream()))["data"])[:, 0, 0, 0, 0].tolist()

    layout = h5py.VirtualLayout((4, 256, 256), "f4")
    for day in range(4):
        write(day, day)
        layout[day] = h5py.VirtualSource(f"{day}.h5", "v", (1, 256, 256))[0]
    with h5py.File("all.h5", "w") as file:
        file.create_virtual_dataset("v", layout)
    assert values() == [0, 1, 2, 3]
    assert gridstream.kept_on_disk()[0].files > 0
    write(2, 9)
    assert values() == [0, 1, 9, 3]
