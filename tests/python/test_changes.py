"""Nothing saved is used once its source has changed, and nothing is made again while it has not."""

import contextlib
import os
import shutil
import stat
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
import zarr

import gridstream
from grib_files import message
from helpers import GRIDSTREAM, cli, cli_json, run, tree
from serving import point_at, serve

STEPS = 12
NORMALISE = [{"normalise": "mean_std"}]
POOL = {"disk": {"size": "64MiB", "folder": "pool"}}


def noise(steps=STEPS, seed=0):
    """Large enough that most of a file lies outside its fingerprint."""
    return np.random.default_rng(seed).normal(size=(steps, 40, 64)).astype("f4")


def series(values, first=0):
    coordinates = {
        "time": ("time", first + np.arange(len(values)), {"units": "hours since 2020-01-01"}),
        "lat": ("lat", np.arange(40.0), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(64.0), {"units": "degrees_east"}),
    }
    return xarray.Dataset({"v": (("time", "lat", "lon"), values)}, coordinates)


def write_store(path, values, version=2, **encoding):
    encoding = {"chunks": (1, 40, 64), "compressors": None} | encoding
    series(values).to_zarr(path, zarr_format=version, consolidated=True, encoding={"v": encoding})


@contextlib.contextmanager
def dates_put_back(folder):
    dates = {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*")}
    yield
    for path, date in dates.items():
        os.utime(path, ns=(date, date))


class Classic:
    """Each kind of source lies in the folder `data`, and can have one step changed in place."""

    name, holder = "a.nc", "a.nc"

    def write(self, values):
        series(values).to_netcdf("data/a.nc", format="NETCDF3_64BIT")

    def edit(self, step, value):
        with netCDF4.Dataset("data/a.nc", "a") as file:
            file["v"][step, 20:22] = value


class Store:
    name, holder = "a.zarr", "a.zarr/v"

    def write(self, values):
        write_store("data/a.zarr", values)

    def edit(self, step, value):
        cells = np.memmap(f"data/a.zarr/v/{step}.0.0", "f4", "r+", shape=(40, 64))
        cells[20:22] = value
        cells.flush()


class Shards:
    name, holder = "a.zarr", "a.zarr"

    def write(self, values):
        write_store("data/a.zarr", values, 3, chunks=(1, 20, 32), shards=(2, 40, 64), compressors="auto")

    def edit(self, step, value):
        zarr.open_array("data/a.zarr/v")[step, 20:22] = value


class Linked:
    name, holder = "a.h5", "cells.h5"

    def write(self, values):
        with h5py.File("data/cells.h5", "w") as file:
            file.create_dataset("v", data=values, chunks=(1, 40, 64))
        with h5py.File("data/a.h5", "w") as file:
            self.refer(file, values.shape)

    def refer(self, file, shape):
        file["v"] = h5py.ExternalLink("cells.h5", "v")

    def edit(self, step, value):
        with h5py.File("data/cells.h5", "a") as file:
            file["v"][step, 20:22] = value


class Virtual(Linked):
    def refer(self, file, shape):
        layout = h5py.VirtualLayout(shape, "f4")
        layout[:] = h5py.VirtualSource("cells.h5", "v", shape)
        file.create_virtual_dataset("v", layout)


@pytest.fixture(params=[Classic, Store, Shards, Linked, Virtual])
def source(request):
    Path("data").mkdir()
    made = request.param()
    made.write(noise())
    made.path = f"data/{made.name}"
    return made


def edited(step=5, value=50):
    values = noise()
    values[step, 20:22] = value
    return values


def job(files, transform=NORMALISE, split=None, **keys):
    return {
        "batch": 2,
        "device": "cpu",
        "threads": 1,
        "patch": {"size": "full"},
        "statistics": {"folder": "kept"},
        "field": {"a": {"files": files, "transform": transform}},
        "split": {"train": {"shuffle": "none"} | (split or {})},
    } | keys


def cells_of(stream):
    return np.concatenate([batch["a"].numpy().copy() for batch in stream])[:, 0, 0]


def delivered(keys):
    return cells_of(gridstream.open(keys).stream())


def mean_of(files, **keys):
    return gridstream.open(job(files, **keys)).statistics()[0].mean


def saved(folder="kept"):
    """It changes if any file is written again, even with the same bytes."""
    return {path: path.stat().st_ctime_ns for path in Path(folder).rglob("*") if path.is_file()}


def replace_by_copy(folder, copy=shutil.copy2):
    os.rename(folder, "original")
    shutil.copytree("original", folder, copy_function=copy)


def test_statistics_and_the_pool_follow_an_edit_that_keeps_all_dates(source):
    keys = job(source.path, split={"shuffle": {"local": 1}}) | POOL
    delivered(keys)
    assert list(Path("pool").rglob("*.tiles"))
    with dates_put_back("data"):
        source.edit(5, 50)
    np.testing.assert_allclose(delivered(keys).max(), (50 - edited().mean()) / edited().std(), 1e-5)
    before = saved()
    delivered(keys)
    assert saved() == before


def test_a_copy_keeps_its_statistics_until_it_is_edited(source):
    mean = mean_of(source.path)
    before = saved()
    replace_by_copy("data")
    assert mean_of(source.path) == mean
    assert saved() == before
    with dates_put_back("data"):
        source.edit(5, 50)
    assert mean_of(source.path) == pytest.approx(edited().mean(dtype="f8"))


@pytest.mark.parametrize("is_copy", [False, True])
def test_a_chunk_that_is_renamed_into_place_with_the_old_date_is_an_edit(is_copy):
    Path("data").mkdir()
    Store().write(noise())
    mean_of("data/a.zarr")
    if is_copy:
        replace_by_copy("data")
        mean_of("data/a.zarr")
    chunk = Path("data/a.zarr/v/5.0.0")
    Path("new").write_bytes(edited()[5].tobytes())
    shutil.copystat(chunk, "new")
    os.rename("new", chunk)
    assert mean_of("data/a.zarr") == pytest.approx(edited().mean(dtype="f8"))


def test_clearing_does_not_hide_an_edit_to_a_copy():
    Path("data").mkdir()
    Classic().write(noise())
    mean_of("data/a.nc")
    replace_by_copy("data")
    mean_of("data/a.nc")
    with dates_put_back("data"):
        Classic().edit(5, 50)
    gridstream.clear_kept("all")
    assert mean_of("data/a.nc") == pytest.approx(edited().mean(dtype="f8"))


def test_an_edit_is_found_beside_a_file_that_was_restored():
    Path("data").mkdir()
    Classic().write(noise())
    series(noise(), STEPS).to_netcdf("data/b.nc")
    mean_of("data/*.nc")
    with dates_put_back("data"):
        Classic().edit(5, 50)
    os.rename(shutil.copy2("data/b.nc", "b.nc"), "data/b.nc")
    assert mean_of("data/*.nc") == pytest.approx(np.mean([edited(), noise()], dtype="f8"))


def test_a_climatology_and_scores_follow_a_chunk_that_is_rewritten_or_deleted():
    write_store("a.zarr", noise())
    anomalies, valid = job("a.zarr", [{"anomaly": "month"}, *NORMALISE]), job("a.zarr", [], {"min_valid": 1}, batch=1)
    delivered(anomalies), delivered(valid)
    zarr.open_array("a.zarr/v")[5] = edited()[5]
    expected = edited() - edited().mean(0)
    np.testing.assert_allclose(delivered(anomalies), expected / expected.std(), atol=1e-4)
    delivered(valid)
    Path("a.zarr/v/7.0.0").unlink()
    assert not np.isnan(delivered(valid)).any()


def test_what_is_made_from_a_chunk_that_changes_during_a_run_is_not_kept():
    write_store("a.zarr", noise())
    data = gridstream.open(job("a.zarr", split={"shuffle": {"local": 1}}) | POOL)
    data.reader()[:]  # The old chunks are in memory now.
    zarr.open_array("a.zarr/v")[5] = edited()[5]
    cells_of(data.stream())
    after = delivered(job("a.zarr", split={"shuffle": {"local": 1}}) | POOL)
    np.testing.assert_allclose(after.max(), (50 - edited().mean()) / edited().std(), 1e-5)


@pytest.fixture(params=["disk", "bucket", "web"])
def place(request, monkeypatch):
    """The name of the folder `b`, and the server if there is one."""
    Path("b").mkdir()
    if request.param == "disk":
        yield "b", None
        return
    with serve(".") as server:
        point_at(monkeypatch, server.url)
        yield "s3://b" if request.param == "bucket" else f"{server.url}/b", server


@pytest.mark.parametrize("version", [2, 3])
def test_a_store_that_grows_keeps_its_results_and_a_rewritten_stretch_is_found(place, version):
    folder, server = place
    values = noise(60)
    write_store("b/a.zarr", values[:50], version)
    keys = job(f"{folder}/a.zarr", split={"time": ["", "2020-01-03"]})
    state = gridstream.open(keys).stream().state()
    before = saved()
    series(values[50:], 50).to_zarr("b/a.zarr", append_dim="time", consolidated=True)
    data = gridstream.open(keys)
    if server:
        server.count()
    data.statistics()
    assert server is None or server.count()[0] < 20
    data.stream().restore(state)
    assert saved() == before

    zarr.open_array("b/a.zarr/v")[29:43] = values[29:43] = 9
    assert gridstream.open(keys).statistics()[0].mean == pytest.approx(values[:48].mean(dtype="f8"))


@pytest.mark.parametrize("layout", [{"version": 2}, {"version": 3}, {"version": 3, "shards": (2, 40, 64)}])
def test_chunks_that_vanish_during_a_run_are_an_error_and_unwritten_ones_are_not(place, layout):
    values = noise()
    values[2:4] = np.nan
    write_store("b/a.zarr", values, **layout)
    chunks = [path for path in Path("b/a.zarr/v").rglob("[0-9]*") if path.is_file()]
    assert len(chunks) in (10, 5)
    reader = gridstream.open(job(f"{place[0]}/a.zarr", [])).reader()
    np.testing.assert_array_equal(reader[:6][:, 0], values[:6])
    for path in chunks:
        path.unlink()
    with pytest.raises(gridstream.Error, match=r"a\.zarr/v.*come or gone"):
        reader[8]


def test_one_chunk_that_vanishes_is_an_error_too(place):
    write_store("b/a.zarr", noise())
    mean_of(f"{place[0]}/a.zarr")
    data = gridstream.open(job(f"{place[0]}/a.zarr"))
    data.statistics()
    Path("b/a.zarr/v/8.0.0").unlink()
    with pytest.raises(gridstream.Error, match=r"8\.0\.0.*come or gone"):
        cells_of(data.stream())


@pytest.mark.parametrize("version", [2, 3])
def test_a_write_elsewhere_in_a_sparse_store_does_not_end_a_run(version):
    values = noise()
    values[5] = values[11] = np.nan
    write_store("a.zarr", values, version)
    data = gridstream.open(job("a.zarr", [], {"time": ["", "2020-01-01T08"]}))
    zarr.open_array("a.zarr/v")[11] = 3
    np.testing.assert_array_equal(cells_of(data.stream()), values[:8])


def test_a_shard_that_is_rewritten_in_place_while_it_is_open_is_an_error():
    write_store("a.zarr", noise(), 3, shards=(STEPS, 40, 64))
    write_store("b.zarr", noise()[::-1], 3, shards=(STEPS, 40, 64))
    reader = gridstream.open(job("a.zarr", [])).reader()
    reader[0]
    shutil.copyfile("b.zarr/v/c/0/0/0", "a.zarr/v/c/0/0/0")
    with pytest.raises(gridstream.Error, match="c/0/0/0: was changed"):
        reader[8]


def test_a_state_goes_with_a_copy_that_has_new_dates_but_not_with_other_numbers(source):
    stream = gridstream.open(job(source.path)).stream()
    batches = iter(stream)
    next(batches)
    state, rest = stream.state(), cells_of(batches)
    replace_by_copy("data", shutil.copy)
    resumed = gridstream.open(job(source.path)).stream()
    resumed.restore(state)
    np.testing.assert_array_equal(cells_of(resumed), rest)
    source.edit(5, 50)
    with pytest.raises(gridstream.Error, match="other data"):
        gridstream.open(job(source.path)).stream().restore(state)


@pytest.mark.parametrize(
    ("transform", "split", "cause"),
    [
        ([{"normalise": {"std": "std.nc"}}], {}, "numbers that normalise"),
        ([{"anomaly": "month"}], {}, "means of its anomaly"),
        ([], {"shuffle": "full", "importance": "a"}, "patches are chosen"),
    ],
)
def test_a_state_knows_each_kind_of_number(transform, split, cause):
    Path("data").mkdir()
    Classic().write(noise())
    xarray.Dataset({"v": 1.0}).to_netcdf("std.nc")
    keys = job("data/a.nc", transform, split)
    state = gridstream.open(keys).stream().state()
    Classic().edit(5, 50)
    xarray.Dataset({"v": 5.0}).to_netcdf("std.nc")
    with pytest.raises(gridstream.Error, match=cause):
        gridstream.open(keys).stream().restore(state)


@pytest.mark.parametrize("kind", ["NETCDF3_64BIT", "NETCDF4", "zarr"])
def test_a_state_resumes_after_its_last_file_or_chunk_has_grown(kind):
    path = "a.zarr" if kind == "zarr" else "a.nc"
    keys = job(path, [], {"time": ["", "2020-01-01T07"]})
    if kind == "zarr":
        write_store(path, noise(), chunks=(24, 40, 64), compressors="auto")
    else:
        series(noise()).to_netcdf(path, format=kind, unlimited_dims=["time"])
    stream = gridstream.open(keys).stream()
    batches = iter(stream)
    next(batches)
    state, rest = stream.state(), cells_of(batches)
    if kind == "zarr":
        series(noise(2), STEPS).to_zarr(path, append_dim="time", consolidated=True)
    else:
        os.rename(shutil.copy(path, "longer.nc"), path)  # The first dataset may still hold the old file's lock.
        with netCDF4.Dataset(path, "a") as file:
            file["v"][STEPS], file["time"][STEPS] = 1, STEPS
    resumed = gridstream.open(keys).stream()
    resumed.restore(state)
    np.testing.assert_array_equal(cells_of(resumed), rest)


@pytest.mark.parametrize("kind", ["NETCDF3_64BIT", "NETCDF4"])
def test_a_state_is_refused_for_a_longer_file_with_other_values(kind):
    keys = job("a.nc", [], {"time": ["", "2020-01-01T07"]})
    series(noise()).to_netcdf("a.nc", format=kind, unlimited_dims=["time"])
    state = gridstream.open(keys).stream().state()
    series(noise(STEPS + 1, seed=1)).to_netcdf("b.nc", format=kind, unlimited_dims=["time"])
    os.rename("b.nc", "a.nc")
    with pytest.raises(gridstream.Error, match="other data"):
        gridstream.open(keys).stream().restore(state)


def test_a_state_knows_the_files_behind_a_virtual_dataset():
    Path("data").mkdir()
    Virtual().write(noise())
    state = gridstream.open(job("data/a.h5", [])).stream().state()
    with h5py.File("data/cells.h5", "a") as file:
        file["v"][:] = noise(seed=1)
    with pytest.raises(gridstream.Error, match="other data"):
        gridstream.open(job("data/a.h5", [])).stream().restore(state)


def test_a_cache_opens_while_its_sources_hold_the_same_values(source):
    cli("convert", source.path, "-o", "c.zarr")
    mean_of("c.zarr")
    replace_by_copy("data", shutil.copy)
    np.testing.assert_array_equal(delivered(job("c.zarr", [])), noise())
    with dates_put_back("data"):
        source.edit(5, 50)
    with pytest.raises(gridstream.Error, match=f"differs from .*{source.name}.*mode = .overwrite"):
        gridstream.open(job("c.zarr"))
    cli("convert", source.path, "-o", "c.zarr", "--overwrite")
    assert mean_of("c.zarr") == pytest.approx(edited().mean(dtype="f8"))


@pytest.mark.parametrize(("units", "shift"), [("degC", 0), ("K", 0.5)])
def test_a_cache_is_refused_if_its_source_has_other_units_or_cells_now(units, shift):
    data = series(noise())
    data.v.attrs["units"] = "K"
    data.to_netcdf("a.nc")
    cli("convert", "a.nc", "-o", "c.zarr")
    data.v.attrs["units"] = units
    data.assign_coords(lat=data.lat.copy(data=data.lat.values + shift)).to_netcdf("a.nc")
    with pytest.raises(gridstream.Error, match=r"a\.nc: does not fit.*mode = .overwrite., or move"):
        gridstream.open(job("c.zarr"))
    os.rename("a.nc", "b.nc")
    np.testing.assert_array_equal(delivered(job("c.zarr", [])), noise())


def test_a_cache_says_that_its_source_cannot_be_read():
    series(noise()).to_netcdf("a.nc")
    cli("convert", "a.nc", "-o", "c.zarr")
    os.truncate("a.nc", 60000)
    assert "cannot be compared with" in cli("stats", "c.zarr").stderr


@pytest.mark.parametrize("layout", [{"version": 2}, {"version": 3, "shards": (2, 40, 32)}])
def test_a_cache_outlives_a_purge_of_its_source_and_is_compared_with_the_rest(layout):
    write_store("a.zarr", noise(), chunks=(1, 20, 32), **layout)
    cli("convert", "a.zarr", "-o", "c.zarr")
    for path in sorted(path for path in Path("a.zarr/v").rglob("[0-9]*") if path.is_file())[::2]:
        path.unlink()
    np.testing.assert_array_equal(delivered(job("c.zarr", [])), noise())
    zarr.open_array("a.zarr/v")[5, 20:22, 40:] = 50
    with pytest.raises(gridstream.Error, match=r"differs from .*row 20, column 40"):
        gridstream.open(job("c.zarr"))


def test_append_compares_a_file_that_was_replaced_with_the_same_size_and_date():
    series(noise()).to_netcdf("a.nc", format="NETCDF3_64BIT")
    series(noise(), STEPS).to_netcdf("b.nc")
    cli("convert", "a.nc", "-o", "c.zarr")
    series(edited()).to_netcdf("new.nc", format="NETCDF3_64BIT")
    shutil.copystat("a.nc", "new.nc")
    os.rename("new.nc", "a.nc")
    assert "differs from" in cli("convert", "a.nc", "b.nc", "-o", "c.zarr", "--append", status=1).stderr


def test_statistics_follow_a_cache_that_is_made_again_or_written_into():
    Path("data").mkdir()
    Classic().write(noise())
    for value in (50, 70):
        with dates_put_back("data"):
            Classic().edit(5, value)
        cli("convert", "data/a.nc", "-o", "c.zarr", "--overwrite")
        assert mean_of("c.zarr") == pytest.approx(edited(5, value).mean(dtype="f8"))
    zarr.open_array("c.zarr/v")[5] = edited(5, 90)[5]
    assert mean_of("c.zarr") == pytest.approx(edited(5, 90).mean(dtype="f8"))


@pytest.mark.parametrize("files", [["a.nc", "b.nc"], ["b.nc"], ["final.nc", "b.nc"]])
def test_append_refuses_revised_values_and_takes_the_same_ones_again(files):
    series(noise()).to_netcdf("a.nc")
    series(noise(), STEPS).to_netcdf("b.nc")
    cli("convert", "a.nc", "-o", "c.zarr")
    before = tree("c.zarr")
    revised = "final.nc" if "final.nc" in files else "a.nc"
    series(edited()).to_netcdf(revised)
    assert revised in cli("convert", *files, "-o", "c.zarr", "--append", status=1).stderr
    assert tree("c.zarr") == before
    series(noise()).to_netcdf(revised, format="NETCDF3_64BIT")
    assert cli_json("convert", *files, "-o", "c.zarr", "--append")["steps"] == STEPS


def test_append_does_not_read_the_chunks_of_a_store_that_has_only_grown(place):
    folder, server = place
    write_store("b/a.zarr", noise(40))
    cli("convert", f"{folder}/a.zarr", "-o", "c.zarr")
    series(noise(2), 40).to_zarr("b/a.zarr", append_dim="time", consolidated=True)
    if server:
        server.count()
    assert cli_json("convert", f"{folder}/a.zarr", "-o", "c.zarr", "--append")["steps"] == 2
    assert server is None or server.count()[1] < noise(10).nbytes
    zarr.open_array("b/a.zarr/v")[30:] = 1
    assert "differs from" in cli("convert", f"{folder}/a.zarr", "-o", "c.zarr", "--append", status=1).stderr


def test_the_index_of_grib_follows_the_tables():
    Path("a.grib2").write_bytes(message(discipline=209, parameterCategory=250, parameterNumber=1))
    os.utime("a.grib2", (1e9, 1e9))
    assert cli_json("inspect", "a.grib2")["fields"][0]["variables"][0]["name"] == "grib_209_250_1"
    folder = Path("tables/grib2/localConcepts/ecmf")
    folder.mkdir(parents=True)
    for name in ("rain", "snow"):
        for key, value in {"shortName": name, "cfVarName": name, "name": name, "units": "mm", "paramId": 999}.items():
            concept = "{ discipline = 209 ; parameterCategory = 250 ; parameterNumber = 1 ; }"
            (folder / f"{key}.def").write_text(f"'{value}' = {concept}\n")
            os.utime(folder / f"{key}.def", (1e9, 1e9))
        tables = {**os.environ, "ECCODES_EXTRA_DEFINITION_PATH": str(Path("tables").absolute())}
        assert name in run(GRIDSTREAM, "inspect", "a.grib2", env=tables).stdout


def readable_by(bit, *folders):
    """The files with contents that the group, or others, can reach and read."""
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    return [
        path
        for path in files
        if path.stat().st_size > 16
        and path.stat().st_mode & bit
        and all(parent.stat().st_mode & (bit >> 2) for parent in path.parents[:-1])
    ]


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize(("mode", "is_folder"), [(0o755, False), (0o750, False), (0o700, False), (0o700, True)])
@pytest.mark.usefixtures("usual_umask")
def test_nothing_saved_is_more_readable_than_its_source(source, mode, is_folder):
    for path in [Path("data"), *Path("data").rglob("*")]:
        path.chmod(0o755)
    Path("data" if is_folder else f"data/{source.holder}").chmod(mode)
    delivered(job(source.path, split={"shuffle": {"local": 1}, "min_valid": 0.5}) | POOL)
    cli("convert", source.path, "-o", "c.zarr")
    for bit in (stat.S_IRGRP, stat.S_IROTH):
        assert not readable_by(bit, "pool", ".cache")
        assert bool(readable_by(bit, "kept")) == bool(readable_by(bit, "c.zarr")) == bool(mode & bit)


def test_clearing_removes_all_that_gridstream_made_and_nothing_else():
    series(noise()).to_netcdf("a.nc", encoding={"v": {"zlib": True}})
    keys = job("a.nc", [{"anomaly": "month"}, *NORMALISE], {"shuffle": {"local": 1}}, disk={"size": "64MiB"})
    delivered(keys | {"statistics": {}})
    names = ["index/results.csv", "index/mine.v1", "statistics/statistics-2020.json", "statistics/parts/a/1.log"]
    foreign = [Path(".cache", name) for name in [*names, "gridstream-pool/map.tiles", "addresses/ab/home.txt"]]
    for path in foreign:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    assert all(folder.files > 0 for folder in gridstream.clear_kept("all"))
    assert set(saved(".cache")) == set(foreign)


def test_clearing_leaves_a_foreign_ledger():
    ledger = Path(".cache/gridstream-pool/ledger")
    ledger.parent.mkdir(parents=True, exist_ok=True)
    ledger.write_text("accounts of 2020")
    gridstream.clear_kept("pool")
    assert ledger.read_text() == "accounts of 2020"


def test_with_a_pool_a_damaged_chunk_fails_only_the_batches_that_need_it():
    write_store("a.zarr", noise(), compressors="auto")
    Path("a.zarr/v/5.0.0").write_bytes(b"damaged")
    keys = job("a.zarr", [], {"shuffle": "full"}, batch=1, patch={"size": [8, 8]}, memory={"host": "5MiB"})
    keys["split"]["train"] |= {"shuffle": {"local": 1}, "time": ["", "2020-01-01T05"]}
    assert len(delivered(keys | POOL)) == len(delivered(keys)) > 0
    keys["split"]["train"]["time"] = ["", "2020-01-01T06"]
    with pytest.raises(gridstream.Error, match=r"5\.0\.0"):
        delivered(keys | POOL)
