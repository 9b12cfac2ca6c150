"""The way out that an error gives is one that fits the case."""

import json
import os
import shutil
from pathlib import Path

import kerchunk.hdf
import netCDF4
import numpy as np
import pytest

import gridstream
from grib_files import message
from helpers import weather
from serving import serve_over_tls

ON_DISK = "get a whole copy from where it came from, or rerun the program that wrote it"


def refusal(action, *words, **options):
    with pytest.raises(gridstream.Error) as caught:
        action(*words, **options)
    return str(caught.value)


def read_all(source):
    return sum(1 for _ in gridstream.open(source).stream())


def cut_short(path):
    os.truncate(path, os.path.getsize(path) * 2 // 3)


def cut_netcdf(**options):
    weather().to_netcdf("a.nc", **options)
    cut_short("a.nc")
    return "a.nc"


def with_contents(contents):
    Path("a.nc").write_bytes(contents)
    return "a.nc"


def cut_zarr(key):
    weather()[["sst"]].to_zarr("a.zarr", zarr_format=3, consolidated=False)
    cut_short(f"a.zarr/{key}")
    return "a.zarr"


def cut_grib():
    Path("a.grib").write_bytes(message(np.ones((4, 6))))
    cut_short("a.grib")
    return "a.grib"


DAMAGE = {
    "netcdf4": cut_netcdf,
    "classic": lambda: cut_netcdf(format="NETCDF3_64BIT"),
    "empty": lambda: with_contents(b""),
    "zeros": lambda: with_contents(bytes(5000)),
    "text mode": lambda: with_contents(b"\x89HDF\n\x1a\n" + bytes(99)),
    "zarr chunk": lambda: cut_zarr("sst/c/0/0/0"),
    "zarr metadata": lambda: cut_zarr("sst/zarr.json"),
    "grib": cut_grib,
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_file_on_disk_may_never_have_been_downloaded(kind):
    said = refusal(read_all, DAMAGE[kind]())
    assert said.endswith(ON_DISK)
    assert "download" not in said


def test_a_damaged_file_on_a_server_is_to_be_replaced_there(monkeypatch):
    cut_netcdf()
    Path("page.nc").write_text("<html>Sign in</html>")
    with serve_over_tls(Path.cwd()) as (url, certificate):
        monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate))
        assert "have it replaced where it is kept" in refusal(read_all, f"{url}/a.nc")
        assert "name the URL of the file itself" in refusal(read_all, f"{url}/page.nc")


def test_a_damaged_cache_is_to_be_converted_again():
    weather()[["sst"]].to_netcdf("a.nc")
    gridstream.convert("a.nc", "c.zarr")
    cut_short("c.zarr/sst/c/0/0/0")
    said = refusal(read_all, "c.zarr")
    assert "convert" in said
    assert "download" not in said


def test_a_damaged_frozen_job_is_to_be_frozen_again():
    weather().to_netcdf("a.nc")
    gridstream.open("a.nc").freeze("frozen.nc")
    Path("frozen.nc").write_bytes(Path("frozen.nc").read_bytes()[1:])
    assert "freeze the job again" in refusal(gridstream.open_frozen, "frozen.nc", {"data": "a.nc"})


@pytest.mark.parametrize(
    ("nothing", "way_out"), [({"time": slice(0)}, "add files that have some"), ({"lat": slice(0)}, "a selection")]
)
def test_a_sound_file_with_nothing_in_it_is_not_called_damaged(nothing, way_out):
    weather()[["sst"]].isel(nothing).to_netcdf("a.nc")
    said = refusal(read_all, "a.nc")
    assert way_out in said
    assert "download" not in said


def append_a_step():
    with netCDF4.Dataset("a.nc", "a") as file:
        file["time"][6] = 36
        file["sst"][6] = 280


CHANGES = {
    "has grown while it was being read; open the dataset again once nothing writes to it": append_a_step,
    "was replaced while it was being read; open the dataset again": lambda: os.replace("b.nc", "a.nc"),
    "was deleted while it was being read; put it back": lambda: os.remove("a.nc"),
}


@pytest.mark.parametrize("expected", CHANGES, ids=lambda words: words.split()[1])
def test_only_a_file_that_was_deleted_is_to_be_put_back(expected):
    weather()[["sst"]].to_netcdf("a.nc", format="NETCDF3_64BIT", unlimited_dims=["time"])
    shutil.copy("a.nc", "b.nc")
    data = gridstream.open("a.nc", memory="64MiB")
    data.batch([(0, 0, 0)])
    CHANGES[expected]()
    assert expected in refusal(data.batch, [(5, 0, 0)])


def test_a_state_from_before_an_append_goes_on_within_the_old_times():
    def stream(**split):
        return gridstream.open({"batch": 1, "field": {"a": {"files": "a.nc"}}, "split": {"train": split}}).stream()

    weather()[["sst"]].to_netcdf("a.nc", format="NETCDF3_64BIT", unlimited_dims=["time"])
    first = stream()
    next(iter(first))
    state = first.state()
    del first
    append_a_step()
    assert "end the split's time just after the step that was the last" in refusal(stream().restore, state)
    second = stream(time=["", "2020-01-02T07"])
    second.restore(state)
    assert sum(1 for _ in second) == 5


@pytest.mark.parametrize("form", ["json", "version 0", "parquet"])
def test_kerchunks_references_are_known_as_such(form):
    weather().to_netcdf("a.nc")
    references = kerchunk.hdf.SingleHdf5ToZarr(os.path.abspath("a.nc")).translate()
    if form == "parquet":
        Path("refs").mkdir()
        Path("refs/.zmetadata").write_text(json.dumps({"metadata": {".zgroup": {}}, "record_size": 100000}))
    else:
        Path("refs").write_text(json.dumps(references if form == "json" else references["refs"]))
    assert "kerchunk's references to other files; name those files" in refusal(read_all, "refs")


@pytest.mark.parametrize("name", [".zmetadata", ".zgroup", "sst/.zarray"])
def test_the_metadata_of_a_store_leads_to_its_folder(name):
    weather().to_zarr("a.zarr", zarr_format=2)
    assert "Zarr store; name the folder" in refusal(read_all, f"a.zarr/{name}")


@pytest.mark.parametrize(
    ("text", "way_out"),
    [
        ('{"domain": "g", "param": "2t", "_offset": 0, "_length": 9}', "index of a GRIB file; name that file"),
        ('<?xml version="1.0"?><netcdf><aggregation/></netcdf>', "NcML"),
        ('{"type": "FeatureCollection", "features": []}', "no file of arrays"),
        ("<Error><Code>AccessDenied</Code></Error>", "an error from a server"),
    ],
)
def test_only_an_error_is_called_an_error_from_a_server(text, way_out):
    assert way_out in refusal(read_all, with_contents(text.encode()))


def test_too_many_keys_are_to_be_streamed():
    weather(rows=181, columns=360)[["sst"]].to_netcdf("a.nc")
    data = gridstream.open("a.nc", memory="64MiB", batch=2)
    keys = [(0, 0, 0)] * 1000
    said = refusal(data.batch, keys)
    assert "a batch of 1000 keys" in said
    assert "ask for fewer at once, stream those keys" in said
    assert len(next(iter(data.stream(keys=keys)))["data"].numpy()) == 2


def test_a_file_url_is_to_be_written_as_a_path():
    assert "write it as a plain path" in refusal(read_all, f"file://{Path.cwd()}/a.nc")
