"""Many remote files open in few round trips. No clock is read: the server answers only when many requests wait."""

import re
import shutil
import threading
from collections import Counter, defaultdict
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest

from helpers import cli, cli_json, weather
from serving import point_at
from stand_in_services import service

FILES, WAVE = 100, 20


class Waves:
    """Holds the requests of one stage until they have come for WAVE files, and then answers those all at once. So a
    client needs no more round trips in a row than there were waves, and one that waits for each answer gets stuck.

    `stage_of` gives a request's stage and how many requests a file makes in it, or None for a wave of its own."""

    def __init__(self, stage_of):
        self.stage_of, self.changed, self.is_stuck = stage_of, threading.Condition(), False
        self.start()

    def start(self):
        self.count, self.ranges, self.files = 0, defaultdict(set), defaultdict(list)

    def __call__(self, request):
        with self.changed:
            if stage := self.stage_of(request):
                self.hold(request, *stage)
            else:
                self.count += 1
        request.send_as_bucket()

    def hold(self, request, stage, requests):
        file, files = request.key + request.query.get("prefix", ""), self.files[stage]
        self.ranges[stage, file].add(request.range)
        if len(self.ranges[stage, file]) == requests and file not in files:
            files.append(file)
            self.count += len(files) % WAVE == 0
            self.changed.notify_all()
        if not self.changed.wait_for(lambda: self.is_stuck or file in files[: len(files) // WAVE * WAVE], 60):
            self.is_stuck = True
            self.changed.notify_all()


def stage_of_numbered(request):
    """Keys that differ only in a number go through the same stages."""
    name = request.key + request.query.get("prefix", "")
    if not re.search(r"\d", name) or "{" in name:
        return None
    first, last = map(int, (request.range or "0-0").split("-"))
    if last == 128 * 1024 - 1 or last - first == 4095:
        return "the first block, and three samples for the fingerprint", 4
    return (re.sub(r"\d", "", name), request.range, request.query.get("max-keys")), 1


def write_days(path_of):
    """The second variable was added later, so HDF5 finds its header far into the file."""
    with netCDF4.Dataset("first.nc", "w") as file:
        for name, length in {"time": 2, "y": 180, "x": 180}.items():
            file.createDimension(name, length)
        file.createVariable("time", "f8", ("time",))[:] = 0
        file["time"].units = "days since 2020-01-01"
    for name in "ab":
        with netCDF4.Dataset("first.nc", "a") as file:
            file.createVariable(name, "f4", ("time", "y", "x"))[:] = 1
    for day in range(FILES):
        path = Path(path_of(day))
        path.parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(shutil.copyfile("first.nc", path), "a") as file:
            file["time"][:] = [day, day + 0.5]


def count_round_trips(monkeypatch, sources):
    """Of a first opening and a second."""
    waves, counts = Waves(stage_of_numbered), []
    with service(waves) as server:
        point_at(monkeypatch, server.url)
        for _ in range(2):
            waves.start()
            report = cli_json("inspect", *(name.replace("http://HOST", server.url) for name in sources))
            assert not waves.is_stuck, {stage: len(files) for stage, files in waves.files.items()}
            assert report["fields"][0]["time"]["steps"] == 2 * FILES
            counts.append(waves.count)
            if len(counts) == 1:
                assert any(seen["range"].startswith("262144-") for seen in server.seen), "HDF5 has lacked no block"
    return counts


@pytest.mark.parametrize("braces", [False, True])
def test_100_files_on_a_web_server(monkeypatch, braces):
    write_days(lambda day: f"b/{day:02}.nc")
    digits = "{0,1,2,3,4,5,6,7,8,9}"
    names = [digits * 2] if braces else [f"{day:02}" for day in range(FILES)]
    first, again = count_round_trips(monkeypatch, [f"http://HOST/b/{name}.nc" for name in names])
    assert first <= 50
    assert again <= 10


@pytest.mark.parametrize("source", ["s3://b/x/*/*.nc", "s3://b/x/*/a.nc", "s3://b/x/**/*.nc", "s3://b/x"])
def test_100_folders_of_a_bucket(monkeypatch, source):
    write_days(lambda day: f"b/x/{day:02}/a.nc")
    first, again = count_round_trips(monkeypatch, [source])
    assert first <= 50
    assert again <= 10


def test_the_documents_of_a_store_without_consolidated_metadata(monkeypatch):
    data = weather(2)
    data[[]].assign({f"v{i}": data.sst for i in range(WAVE)}).to_zarr("b/a.zarr", zarr_format=2, consolidated=False)
    waves = Waves(lambda request: stage_of_numbered(request) if "/.z" in request.key else None)
    with service(waves) as server:
        point_at(monkeypatch, server.url)
        assert len(cli_json("inspect", "s3://b/a.zarr")["fields"][0]["variables"]) == WAVE
    assert not waves.is_stuck
    assert len(waves.files) == 2


def test_the_times_of_a_store_that_has_a_chunk_for_each(monkeypatch):
    encoding = {"time": {"chunks": 1, "units": "hours since 2019-01-01"}}
    weather(WAVE)[["sst"]].to_zarr("b/a.zarr", zarr_format=2, consolidated=True, encoding=encoding)
    waves = Waves(lambda request: ("times", 1) if "/time/" in request.key else None)
    with service(waves) as server:
        point_at(monkeypatch, server.url)
        times = cli_json("inspect", "s3://b/a.zarr")["fields"][0]["time"]
    assert not waves.is_stuck
    assert times == cli_json("inspect", "b/a.zarr")["fields"][0]["time"]


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_times_that_lie_scattered_among_the_maps(monkeypatch, compression):
    """As a model writes its output: a step at a time."""
    with netCDF4.Dataset("a.nc", "w") as file:
        for name, length in {"time": None, "y": 100, "x": 100}.items():
            file.createDimension(name, length)
        time = file.createVariable("time", "f8", ("time",), chunksizes=[1], compression=compression)
        time.units = "hours since 2020-01-01"
        cells = file.createVariable("v", "f4", ("time", "y", "x"), chunksizes=(1, 100, 100))
        for step in range(70):
            time[step], cells[step] = step + 1, step
            file.sync()
    with service(lambda request: request.send_file()) as server:
        point_at(monkeypatch, server.url)
        remote = cli_json("inspect", f"{server.url}/a.nc")["fields"][0]
        assert max(Counter(seen["range"] for seen in server.seen).values()) <= 3
        assert remote["time"] == cli_json("inspect", "a.nc")["fields"][0]["time"]
        cli("read", f"{server.url}/a.nc", "-o", "a.npy")
    assert np.array_equal(np.load("a.npy")[:, 0, 0, 0], np.arange(70))


@pytest.mark.parametrize(("version", "user_block"), [("earliest", 0), ("latest", 0), ("earliest", 512)])
def test_headers_and_text_that_lie_far_into_the_file_leave_hdf5_in_order(monkeypatch, version, user_block):
    with h5py.File("a.h5", "w", libver=version, userblock_size=user_block) as file:
        file["v"] = np.ones((2, 200, 200), "f4")
    for number, name in enumerate(["history", "comment", "units"]):
        with h5py.File("a.h5", "a", libver=version) as file:
            file[f"filling{number}"] = np.zeros(50_000, "f4")
            file["v"].attrs[name] = np.bytes_("K".ljust(3000))
            file["v"].attrs[f"long_{name}"] = "Text of varying length lies in a heap of its own."
    with service(lambda request: request.send_file()) as server:
        point_at(monkeypatch, server.url)
        remote = cli("inspect", f"{server.url}/a.h5", "--vars", "v")
    local = cli("inspect", "a.h5", "--vars", "v")
    assert [text.replace(f"{server.url}/", "") for text in (remote.stdout, remote.stderr)] == [
        local.stdout,
        local.stderr,
    ]


def test_links_that_lie_far_into_the_file_are_listed_in_the_order_of_their_creation(monkeypatch):
    monkeypatch.setenv("MALLOC_PERTURB_", "165")  # So that HDF5 cannot take fresh memory for null pointers.
    names = [f"v{number}" for number in range(60, 0, -1)]
    with h5py.File("a.h5", "w", libver="v108", track_order=True) as file:
        for name in names:
            file[name] = np.ones((2, 100, 100), "f4")
    with service(lambda request: request.send_file()) as server:
        point_at(monkeypatch, server.url)
        remote = cli("inspect", f"{server.url}/a.h5")
    assert list(dict.fromkeys(re.findall(r"\bv\d+", remote.stdout))) == names
