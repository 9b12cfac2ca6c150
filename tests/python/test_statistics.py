"""Passes over the data in real processes, which are killed, run side by side, or run out of disk."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import xarray

from helpers import GRIDSTREAM, channels, cli, cli_json, faulty, weather

STEPS = 1200


@pytest.fixture
def data():
    whole = weather(STEPS, rows=10, columns=12).drop_vars("height")
    for number in range(4):
        part = whole.isel(time=slice(300 * number, 300 * (number + 1)))
        part.to_netcdf(f"{number}.nc", encoding={name: {"chunksizes": (1, *part[name].shape[1:])} for name in part})
    return whole


def job(folder, more=""):
    with open(f"{folder}.toml", "w") as file:
        file.write(f"threads = 1\nstatistics.folder = '{folder}'\n[field.data]\nfiles = '?.nc'\n{more}")
    return f"{folder}.toml"


def log_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.log"))


def test_a_killed_pass_goes_on(data, tmp_path):
    unbroken = cli_json("stats", job("unbroken"))
    values = channels(data).astype("f8")
    np.testing.assert_allclose([c["mean"] for c in unbroken["channels"]], np.nanmean(values, (0, 2, 3)), rtol=1e-12)
    np.testing.assert_allclose([c["std"] for c in unbroken["channels"]], np.nanstd(values, (0, 2, 3)), rtol=1e-12)

    # No run may write more than a fifth of the records, so only a pass that goes on can end.
    sizes = []
    while cli("stats", job("killed"), status=None, KILL_AT=24 + len(sizes) % 3).returncode != 0:
        sizes.append(log_bytes(tmp_path / "killed"))
        assert len(sizes) < 12
    assert len(sizes) >= 4
    assert cli_json("stats", job("killed")) == unbroken
    assert log_bytes(tmp_path / "killed") == log_bytes(tmp_path / "unbroken")


def test_three_processes_share_a_pass(data, tmp_path):
    unbroken = cli_json("stats", job("unbroken"))
    map_bytes = 10 * 12 * 4
    # The shell's count of bytes read takes in those of the children that it has waited for.
    script = f'"$0" stats {job("shared")} --json && grep rchar /proc/$$/io >&2'
    slow = faulty(READ_US=1000, READS_FROM_BYTES=map_bytes)
    ranks = [
        subprocess.Popen(["sh", "-c", script, GRIDSTREAM], env=slow, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        for _ in range(3)
    ]
    outputs = [rank.communicate() for rank in ranks]
    assert [json.loads(out) for out, _ in outputs] == [unbroken] * 3
    assert log_bytes(tmp_path / "shared") == log_bytes(tmp_path / "unbroken")

    def bytes_read(errors):
        return int(errors.split()[-1])

    idle = bytes_read(subprocess.run(["sh", "-c", script, GRIDSTREAM], env=slow, capture_output=True).stderr)
    shares = [(bytes_read(errors) - idle) / (STEPS * 3 * map_bytes) for _, errors in outputs]
    assert 0.95 < sum(shares) < 1.2
    assert max(shares) < 0.7, shares


def test_a_pass_that_is_extended_by_a_file_equals_an_unbroken_one(data, tmp_path):
    shutil.move("3.nc", "later")
    cli("stats", job("extended"))
    shutil.move("later", "3.nc")
    assert cli_json("stats", job("extended")) == cli_json("stats", job("unbroken"))
    assert log_bytes(tmp_path / "extended") == log_bytes(tmp_path / "unbroken")


@pytest.mark.parametrize("room", [0, 2000])
def test_a_full_folder_loses_no_pass(data, room):
    done = cli("stats", job("full"), "--json", DISK_BYTES=room)
    assert "will not be kept" in done.stderr
    assert json.loads(done.stdout) == cli_json("stats", job("unbroken"))
    assert cli_json("stats", job("full")) == json.loads(done.stdout)


def test_a_climatology_checks_the_disk_first_and_leaves_nothing_partial(data, tmp_path):
    anomaly = job("kept", "transform = { anomaly = 'month' }")
    refusal = cli("stats", anomaly, status=1, FREE_BYTES=8192).stderr
    assert "climatology of 'data' in 'train' needs 14.1 KiB" in refusal
    assert "8.0 KiB free" in refusal

    def arrays():
        return [path.suffix for path in (tmp_path / "kept").iterdir() if path.suffix not in (".json", ".lock")]

    assert cli("stats", anomaly, status=None, KILL_AT=10).returncode < 0
    assert arrays() == []
    assert cli("stats", anomaly, status=None, KILL_AT=28).returncode < 0
    assert arrays() == [".f32"]  # The first variable's is kept.
    assert cli_json("stats", anomaly) == cli_json("stats", job("unbroken", "transform = { anomaly = 'month' }"))


def test_long_data_gets_sampled_statistics_from_inspect(data):
    assert "[statistics]" not in cli("inspect", "0.nc", "--job").stdout
    time = xarray.date_range("1990-01-01", periods=30_000, freq="h")
    xarray.Dataset({"v": (("time", "y", "x"), np.ones((30_000, 2, 2), "f4"))}, {"time": time}).to_netcdf("long.nc")
    with open("long.toml", "w") as file:
        file.write(cli("inspect", "long.nc", "--job").stdout)
    assert cli_json("stats", "long.toml")["channels"][0]["count"] == 2000 * 4
