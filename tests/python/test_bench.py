"""What bench says, and reads on slow storage. These count bytes and reads, and never time anything."""

import shlex
from pathlib import Path

import pytest
from helpers import BUILD, cli, cli_json, run

WORK = ("--steps", "2", "--patch", "32x32", "--batch", "8", "--threads", "2")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("map")
    cli("synth", folder, "--grid", "241x480", "--steps", "48", "--files", "2")
    return folder


def decoded_for_each_byte(*words):
    result = cli_json("bench", *words, *WORK, "--batches", "300")
    return result["read_amplification"], result["change"], shlex.split(result["advice_flags"])


def test_following_its_advice_cuts_the_decoding(files):
    before, change, flags = decoded_for_each_byte(files, "--memory", "32MiB", "--shuffle", "full")
    assert change == "shuffle"
    assert decoded_for_each_byte(files, "--memory", "32MiB", *flags)[0] < before / 10

    block = ("--shuffle", "block:8x241x480:2")
    tight = ("--memory", "10MiB")
    before, change, flags = decoded_for_each_byte(files, *tight)
    assert change in ("memory", "convert")
    if change == "convert":
        cli("convert", files, "-o", "c.zarr", *flags)
    assert decoded_for_each_byte(*(["c.zarr", *tight] if change == "convert" else [files, *flags]))[0] < before / 1.5
    assert decoded_for_each_byte(files, "--memory", "64MiB", *block)[1] != "shuffle"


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


def test_a_short_soak_stays_flat(files):
    assert "stayed flat" in run(BUILD / "benchmarks/gridstream_soak", files, "10", "64").stdout
