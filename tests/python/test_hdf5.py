"""Files as h5py writes them, with the newer HDF5 that it carries."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np
import xarray

import gridstream
from helpers import cli, cli_json

CELLS = np.arange(2 * 3 * 4 * 5, dtype="f4").reshape(2, 3, 4, 5)


def test_a_file_from_a_newer_library_is_read_or_called_newer_and_never_damaged():
    with h5py.File("a.h5", "w", libver="latest") as file:
        file.create_dataset("v", data=CELLS, chunks=(1, 1, 4, 5), compression="gzip")
    done = cli("read", "a.h5", "-o", "a.npy", status=None)
    if done.returncode == 0:
        np.testing.assert_array_equal(np.load("a.npy"), CELLS)
    else:
        assert "newer HDF5" in done.stderr
        assert "damaged" not in done.stderr


def test_bytes_that_are_not_utf8_and_spaces_in_names_survive_a_cache():
    with h5py.File("a.h5", "w") as file:
        scales = {b"time": [0.0, 1], b"h\xf6he above ground": [2.0, 10, 50], b"grid y": range(4), b"grid x": range(5)}
        for name, values in scales.items():
            file[name] = np.array(values, "f8")
            file[name].make_scale()
        file["time"].attrs["units"] = "days since 2020-01-01"
        for offset, name in enumerate([b"temp\xe9rature", b"temp\xe8rature"]):
            variable = file.create_dataset(name, data=CELLS + offset)
            variable.attrs["units"] = np.bytes_(b"\xb0C")
            variable.attrs[b"qualit\xe9"] = np.bytes_(b"tr\xe8s bonne")
            for axis, scale in enumerate(scales):
                variable.dims[axis].attach_scale(file[scale])
    cli("convert", "a.h5", "-o", "c.zarr")
    cli("convert", "--verify", "c.zarr")
    source, cache = (cli_json("inspect", path)["fields"][0] for path in ("a.h5", "c.zarr"))
    assert cache["formats"] == ["gridstream cache"]
    for field in (source, cache):
        assert sorted(one["name"] for one in field["variables"]) == ["temp\ufffdrature", "temp\ufffdrature_2"]
        assert field["variables"][0]["units"] == "\ufffdC"
        assert field["variables"][0]["dimensions"][0]["name"] == "h\ufffdhe above ground"
    assert xarray.open_zarr("c.zarr")["temp\ufffdrature"].attrs["qualit\ufffd"] == "tr\ufffds bonne"


def test_fields_that_state_other_missing_values_each_see_a_hole_as_missing():
    with netCDF4.Dataset("a.nc", "w") as file:
        for name, size in {"time": 2, "y": 4, "x": 4}.items():
            file.createDimension(name, size)
        file.createVariable("v", "i2", ("time", "y", "x"), zlib=True, chunksizes=(1, 4, 4), fill_value=-32767)[0] = 5
    fields = {"own": {"files": "a.nc"}, "stated": {"files": "a.nc", "packing": {"missing": [-1]}}}
    data = gridstream.open({"batch": 2, "device": "cpu", "field": fields, "split": {"train": {"shuffle": "none"}}})
    batch = next(iter(data.stream()))
    for name in fields:
        assert np.array_equal(np.asarray(batch[name])[:, 0, 0, 0, 0], [5, np.nan], equal_nan=True), name


def test_an_attribute_that_does_not_decode_is_an_error_whatever_fresh_memory_holds(monkeypatch):
    monkeypatch.setenv("MALLOC_PERTURB_", "165")
    with h5py.File("a.h5", "w", libver="earliest") as file:
        file["v"] = np.ones((2, 4, 4), "f4")
        file["v"].attrs.update({"first": 1, "second": 2, "third": 3, "damaged": 4})
    stored = Path("a.h5").read_bytes()
    integer_type, unknown_version = b"damaged\0\x10", b"damaged\0\xf0"
    assert stored.count(integer_type) == 1
    Path("a.h5").write_bytes(stored.replace(integer_type, unknown_version))
    assert "a.h5" in cli("inspect", "a.h5", status=1).stderr
