"""What bench says, and reads on slow storage. These count bytes and reads, and never time anything."""

import re
import shlex
from pathlib import Path

import pytest
import zarr

from helpers import BUILD, cli, cli_json, run


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cds")
    cli("synth", folder, "--layout", "cds", "--grid", "241x480", "--steps", "48", "--files", "2")
    return folder


@pytest.mark.parametrize(
    ("change", "flags", "batches", "gain"),
    [
        ("shuffle", ["--memory", "32MiB", "--shuffle", "full"], 60, 5),
        ("convert", ["--memory", "9MiB", "--shuffle", "full"], 20, 10),
        ("disk", ["--memory", "9MiB"], 100, 2),
        ("memory", ["--memory", "52MiB"], 1500, 1.25),  # It lists the smallest budget that gains this much.
    ],
)
def test_each_change_that_it_may_advise_cuts_the_decoding(files, change, flags, batches, gain):
    work = ("--steps", 2, "--patch", 64, "--batch", 8, "--threads", 2, *flags)

    def bench(source, *words):
        return cli_json("bench", source, *work, *words, "--batches", batches)

    listed = {one["change"]: one["flags"] for one in cli_json("check", files, *work)["splits"][0]["alternatives"]}
    before = bench(files)
    assert before["advice_flags"] == listed[before["change"]]
    advised = shlex.split(listed[change])
    if change == "convert":
        cli("convert", files, "-o", "c.zarr", *advised)
    if change == "disk":
        advised += ["--disk-folder", "."]
        bench(files, *advised)  # Its gain is for a pool that is filled.
    after = bench("c.zarr") if change == "convert" else bench(files, *advised)
    assert after["read_amplification"] < before["read_amplification"] / gain


def test_on_maps_the_advised_shuffle_cuts_the_decoding_tenfold_and_a_good_block_is_left_alone():
    def bench(*words):
        work = ("--steps", "2", "--patch", "32x32", "--batch", "8", "--threads", "2", "--batches", "300")
        return cli_json("bench", "map", *words, *work)

    cli("synth", "map", "--grid", "241x480", "--steps", "48", "--files", "2")
    before = bench("--memory", "32MiB", "--shuffle", "full")
    assert before["change"] == "shuffle"
    after = bench("--memory", "32MiB", *shlex.split(before["advice_flags"]))
    assert after["read_amplification"] < before["read_amplification"] / 10
    assert bench("--memory", "64MiB", "--shuffle", "block:8x241x480:2")["change"] != "shuffle"


def test_it_does_not_advise_tiles_where_they_would_read_more_from_slow_storage():
    cli("synth", "map", "--grid", "241x480", "--steps", "48", "--files", "2")
    slow = {"READ_US": 20000, "READS_FROM_BYTES": 64 * 1024}
    result = cli_json("bench", "map", "--memory", "24MiB", "--threads", 2, "--batches", 20, **slow)
    assert result["read_amplification"] < 2.25  # What tiles of 64 read for patches of 128.
    assert result["change"] != "convert"


@pytest.mark.parametrize("layout", ["flat", "cache"])
def test_slow_reads_overlap_and_change_no_byte(layout):
    cli("synth", "flat", "--layout", "flat", "--grid", "361x720", "--steps", "12", "--files", "1")
    if layout == "cache":
        cli("convert", "flat", "-o", "cache")
    words = ("sample", layout, "--threads", "1", "--memory", "20MiB", "--patch", "64", "--batches", "6")
    cli(*words, "-o", "quick")
    cli(*words, "-o", "slow", READ_US=2000, READS_LOG="reads")
    assert Path("slow/data.npy").read_bytes() == Path("quick/data.npy").read_bytes()
    assert int(Path("reads").read_text()) >= 4


@pytest.fixture
def small_batches():
    """The source and flags for one thread that takes small batches from a flat file."""
    cli("synth", "flat", "--layout", "flat", "--grid", "361x720", "--steps", "12", "--files", "1")
    return ("flat", "--threads", 1, "--batch", 4, "--patch", 32, "--shuffle", "full", "--batches", 12)


def test_the_maps_of_one_small_batch_are_read_at_once_from_slow_storage(small_batches):
    cli("sample", *small_batches, "-o", "slow", READ_US=20_000, READS_LOG="reads")
    assert int(Path("reads").read_text()) > 8  # Twice the batches that are filled at a time.


def test_it_counts_the_further_threads_that_wait_for_slow_reads(small_batches):
    text = cli("bench", *small_batches, READ_US=20_000).stdout
    assert float(re.search(r"^work +([\d.]+) threads read", text, re.MULTILINE)[1]) > 1


def test_a_short_soak_stays_flat(files):
    assert "stayed flat" in run(BUILD / "benchmarks/gridstream_soak", files, "10", "64").stdout


@pytest.mark.parametrize("tile", [16, 64])
def test_a_pool_of_small_tiles_keeps_to_the_budget(tile):
    cli("synth", "flat", "--layout", "flat", "--steps", "12", "--files", "1")
    cli("convert", "flat", "-o", "c.zarr", "--tile", tile)
    result = cli_json("bench", "c.zarr", "--memory", "160MiB", "--threads", "8", "--shuffle", "none", "--batches", "60")
    assert result["budget_bytes"] / 2 < result["peak_rss_bytes"] < result["budget_bytes"] + (64 << 20)


def test_a_starter_job_names_the_budget_that_suits_large_chunks():
    def waste(*flags):
        train = cli_json("check", "job.toml", *flags)["splits"][0]
        return train["decoded_bytes_per_sample"] / train["used_bytes_per_sample"]

    group = zarr.open_group("levels.zarr", mode="w")
    names = ["time", "level", "y", "x"]
    group.create_array("t", shape=(4000, 37, 721, 1440), chunks=(1, 37, 721, 1440), dtype="f4", dimension_names=names)
    text = cli("inspect", "levels.zarr", "--job").stdout
    Path("job.toml").write_text(text)
    assert waste() > 3 >= waste("--memory", re.search(r'With host = "(\w+)"', text)[1])
    cli("synth", "small", "--grid", "91x180")
    assert "This budget" not in cli("inspect", "small", "--job").stdout
