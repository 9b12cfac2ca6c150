"""Stores and files as xarray and h5py write them: what their maps mean, and what opening them costs."""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
import zarr

import gridstream
from helpers import cli, cli_json, peak_mib, weather

pytestmark = pytest.mark.filterwarnings("ignore:.*(Zarr V3|Consolidated metadata)")


def read(*words):
    report = cli_json("read", *words, "-o", "out.npy")
    return np.load("out.npy"), report


def age(folder):
    for path in Path(folder).rglob("*"):
        os.utime(path, (1e9, 1e9))


def labelled():
    source = weather(2)[["t"]].rename(level="gas").assign_coords(gas=["ozone", "été"], height=2.0)
    source.height.attrs["units"] = "m"
    return source


@pytest.mark.parametrize("version", [2, 3])
def test_labels_are_selected_by_flag_and_keyword_in_any_format(version):
    source = labelled()
    source.isel(time=[0]).to_netcdf("a.nc")
    source.isel(time=[1], gas=[1, 0]).to_zarr("b.zarr", zarr_format=version)
    values, report = read("a.nc", "b.zarr", "--select", "gas=été")
    np.testing.assert_array_equal(values, source.t.sel(gas=["été"]))
    assert report["channels"] == ["t[gas=été]"]
    data = gridstream.open(["a.nc", "b.zarr"], select={"gas": "ozone"}, packing={"scale": 2})
    np.testing.assert_array_equal(data.reader()[:], 2 * source.t.sel(gas=["ozone"]))


@pytest.mark.parametrize("path", ["out.nc", "out.zarr"])
def test_labels_and_scalar_coordinates_reach_caches_and_outputs(path):
    source = labelled()
    source.to_netcdf("a.nc")
    cli("convert", "a.nc", "-o", "c.zarr")
    cli("convert", "c.zarr", "--verify")
    xarray.testing.assert_equal(xarray.open_zarr("c.zarr").load(), source)
    data = gridstream.open("c.zarr", order="tiles")
    with data.writer(path, like="data") as out:
        for batch in data.stream().epoch(0):
            out.write(batch, batch["data"])
    xarray.testing.assert_equal(xarray.open_dataset(path).load(), source)


def test_a_name_that_is_not_utf8_is_refused_with_a_way_out_that_works():
    weather(2).to_netcdf("a.nc")
    name = os.fsdecode(b"b\xff.nc")
    os.rename("a.nc", name)
    with pytest.raises(gridstream.JobError, match=r"b\\xff.nc': is not UTF-8; rename"):
        gridstream.open(name)
    batch = next(iter(gridstream.open("b*.nc", vars="sst", batch=2, shuffle="none").stream()))
    np.testing.assert_array_equal(batch["data"].numpy()[:, 0, 0], weather(2).sst.astype("f4"))


def test_the_starter_job_keeps_labels_and_packing():
    labelled().to_netcdf("a.nc")
    flags = ["--select", "gas=ozone", "--packing", "scale=2,vars=t"]
    Path("job.toml").write_text(cli("inspect", "a.nc", *flags, "--job").stdout)
    np.testing.assert_array_equal(read("job.toml")[0], 2 * labelled().t.sel(gas=["ozone"]))


@pytest.mark.parametrize(("fill", "expected"), [(-9999, np.nan), (0, 0)])
def test_the_fill_value_of_a_plain_dataset_is_missing_unless_it_is_zero(fill, expected):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("v", (2, 1), "i2", chunks=(2, 1), fillvalue=fill)[0] = 7
    np.testing.assert_array_equal(read("a.h5")[0].ravel(), [7, expected])


def test_a_store_has_only_the_times_that_it_says_are_written():
    source = weather(16)[["sst"]]
    source.attrs = {"valid_time_start": "2020-01-02", "valid_time_stop": "2020-01-02"}
    source.to_zarr("a.zarr", zarr_format=2)
    np.testing.assert_array_equal(read("a.zarr")[0][:, 0], source.sst[4:8])
    cli("convert", "a.zarr", "-o", "c.zarr")
    zarr.open_group("a.zarr", use_consolidated=False).attrs["valid_time_stop_era5t"] = "2020-01-03"
    cli("convert", "a.zarr", "-o", "c.zarr", "--append")
    np.testing.assert_array_equal(read("c.zarr")[0][:, 0], source.sst[4:12])


def test_a_store_comes_from_the_index_cache_only_while_its_metadata_and_coordinates_stand():
    weather(3)[["sst"]].to_zarr("a.zarr", zarr_format=2, encoding={"time": {"chunks": [1], "compressors": None}})
    age("a.zarr")
    times = read("a.zarr")[1]["times"]
    store = zarr.open_group("a.zarr", use_consolidated=False)
    store["time"][2] = 18
    age("a.zarr")  # The chunk has its old size and date again.
    assert read("a.zarr")[1]["times"] == [*times[:2], "2020-01-01T18:00:00"]
    store["sst"].attrs["add_offset"] = 1000
    age("a.zarr")
    assert np.nanmin(read("a.zarr")[0]) > 1000


def test_variables_that_a_cached_file_was_not_asked_for_can_be_asked_for_later():
    weather(2).to_netcdf("a.nc")
    age(".")
    for names, count in (["--vars", "sst"], 1), (["--vars", "t"], 2), ([], 3), (["--vars", "height,sst"], 2):
        assert len(read("a.nc", *names)[1]["channels"]) == count
    others = cli_json("inspect", "a.nc", "--vars", "sst")["fields"][0]["other_variables"]
    assert [(other["name"], other["grid"]) for other in others] == [("t", "19 x 36"), ("height", "19 x 36")]


def test_a_long_store_of_many_variables_opens_within_the_budget():
    steps = 400_000
    store = zarr.open_group("a.zarr", mode="w", zarr_format=2)
    time = {"_ARRAY_DIMENSIONS": ["time"], "units": "hours since 1980-01-01"}
    store.create_array("time", data=np.arange(steps), chunks=(steps,), attributes=time)
    for number in range(60):
        cube = {"_ARRAY_DIMENSIONS": ["time", "y", "x"]}
        store.create_array(f"v{number}", shape=(steps, 1, 1), chunks=(10_000, 1, 1), dtype="f4", attributes=cube)
    assert peak_mib("check", "a.zarr", "--memory", "16MiB", "--json") < 16 + 64
    assert peak_mib("read", "a.zarr", "--vars", "v0", "--memory", "16MiB", "-o", "out.npy", "--json") < 16 + 64
    times = json.loads(Path("out.json").read_text())["times"]
    assert (len(times), times[-1]) == (steps, str(np.datetime64("1980-01-01T00:00:00") + (steps - 1) * 3600))


def test_an_index_that_cannot_fit_is_refused_before_it_is_built():
    names = {f"v{number}": (("time", "y", "x"), np.zeros((1, 1, 1), "i1")) for number in range(500)}
    xarray.Dataset(names).to_netcdf("a.nc", format="NETCDF3_CLASSIC")
    age(".")
    Path("job.toml").write_text(
        "memory = '1MiB'\n" + "".join(f"[field.f{number}]\nfiles = 'a.nc'\n" for number in range(200))
    )
    done = cli("check", "job.toml", status=1)
    assert "the index needs about" in done.stderr
