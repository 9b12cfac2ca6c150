"""Samples on demand, and ways to look at them."""

import numpy as np
import pytest
import xarray

import gridstream
from helpers import channels, cli, cli_json, weather


@pytest.fixture
def source():
    data = weather(12)
    data.to_netcdf("a.nc")
    return data


def two_splits(**field):
    region = {"lat": [-40, 60], "lon": [-60, 80]}
    splits = {"train": {"time": ["", "2020-01-02"]}, "val": {"time": ["2020-01-02", ""], "region": region}}
    return gridstream.open({"patch": 5, "batch": 4, "field": {"data": {"files": "a.nc", **field}}, "split": splits})


def test_given_keys_bring_what_an_epoch_has_for_them(source):
    data = two_splits(times=[0, 1], transform=[{"normalise": "mean_std"}], mask=True)
    for batch in data.stream("val"):
        again = data.batch(batch.samples["key"][1:])  # Of another size, and from a split that is not the first.
        for part in ("times", "y", "x", "mask"):
            np.testing.assert_array_equal(getattr(again["data"], part), np.asarray(getattr(batch["data"], part))[1:])
        np.testing.assert_array_equal(again["data"], batch["data"].numpy()[1:])
    assert len([data.batch([(0, 0, 0)]) for _ in range(10)]) == 10  # None holds a stream's slot.
    assert len(data.batch([(0, 0, 0)] * 200).samples) == 200  # More than an epoch has.


def test_a_stream_of_keys_keeps_their_order_pads_shares_and_resumes(source):
    data = two_splits()
    keys = [(step % 4, step, 2 * step) for step in range(10)]

    def keys_of(batches):
        return [tuple(sample["key"].tolist()) for batch in batches for sample in batch.samples if not sample["padding"]]

    stream = data.stream(keys=keys)
    assert (len(stream), keys_of(stream), keys_of(stream)) == (3, keys, keys)
    assert [key for rank in range(2) for key in keys_of(data.stream(keys=keys, rank=rank, world=2))] == keys
    next(iter(stream))
    resumed = data.stream(keys=np.array(keys))
    resumed.restore(stream.state())
    assert keys_of(resumed) == keys[4:]
    for other in (data.stream(), data.stream(keys=keys[::-1])):
        with pytest.raises(gridstream.JobError, match="keys"):
            other.restore(stream.state())


def test_a_key_centres_its_patch_and_leads_to_the_readers_indices(source):
    data = two_splits()
    key = data.key(time=np.datetime64("2020-01-02T18"), lat=21, lon=-2)
    assert key == (7, 5, 34)
    field = data.batch([key])["data"]
    assert (field.y[0, 2], field.x[0, 2], field.dates[0, 0]) == (20, 0, np.datetime64("2020-01-02T18"))
    assert data.key(step=0, lat=90, lon=710) == (0, 0, 31)  # Shifted inwards.

    reader = data.reader(split="val")
    step, row, column = reader.index_of(key)
    assert (step, row, column) == (3, 2, 4)
    np.testing.assert_array_equal(reader[step, :, row : row + 5, column : column + 5], field.numpy()[0, 0])
    assert reader.key_of(step, row, column) == key
    with pytest.raises(LookupError, match="outside this reader's times"):
        reader.index_of((0, 5, 34))


def test_a_date_finds_a_monthly_mean_and_a_place_a_curvilinear_cell(source):
    source = source[["sst"]].drop_vars(["lat", "lon"]).rename(lat="y", lon="x")
    source["time"] = xarray.date_range("1997-01-01", periods=12, freq="MS") + np.timedelta64(14, "D")
    rows, columns = np.mgrid[:19, :36]
    source.coords["lat"] = (("y", "x"), 40 + rows / 2 + columns / 9, {"units": "degrees_north"})
    source.coords["lon"] = (("y", "x"), rows / 9 + columns / 2 - 8, {"units": "degrees_east"})
    source.to_netcdf("b.nc")
    data = gridstream.open("b.nc", patch=3)
    assert data.key(time="1997-12", lat=float(source.lat[9, 4]), lon=float(source.lon[9, 4]) + 360) == (11, 8, 3)
    with pytest.raises(LookupError, match="lies outside"):
        data.key(time="last", lat=0, lon=0)


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda data: data.batch([(3, 0, 0)], split="val"), "anchors lie from step 4 to 11"),
        (lambda data: data.batch([(0, 15, 0)]), "take a row from 0 to 14"),
        (lambda data: data.batch([]), "empty"),
        (lambda data: data.batch((0, 0, 0)), r"\[\(200, 1, 4\)\]"),
        (lambda data: data.key(time="2020-01-01T07", lat=0, lon=0), "nearest, at 2020-01-01T06"),
        (lambda data: data.key(time="last", lat=80, lon=0, split="val"), "80 lies outside"),
        (lambda data: data.key(time="last", lat=0), "give lon or x"),
        (lambda data: data.key(time="02/03/2020"), "is no time"),
    ],
)
def test_what_is_no_sample_is_refused_with_a_way_out(source, action, words):
    with pytest.raises(gridstream.Error, match=words):
        action(two_splits())


@pytest.mark.parametrize("subsample", [None, {"points": 99}])
def test_the_cores_of_an_epoch_of_tiles_count_each_cell_once(source, subsample):
    data = gridstream.open("a.nc", vars="t", patch=(9, 11), halo=2, order="tiles", batch=7, subsample=subsample)
    counted = [
        np.asarray(batch["data"])[np.broadcast_to(batch["data"].core, batch["data"].shape)] for batch in data.stream()
    ]
    np.testing.assert_array_equal(np.sort(np.concatenate(counted)), np.sort(source.t, axis=None))


def test_to_xarray_gives_physical_values_on_longitudes_that_run_on(source):
    fields = {
        "inputs": {
            "files": "a.nc",
            "times": [0, 1],
            "transform": [{"normalise": "mean_std"}, {"fill": 0}],
            "mask": True,
        },
        "later": {"files": "a.nc", "vars": "sst", "times": [2]},
        "points": {"files": "a.nc", "vars": "t", "subsample": {"points": 30}},
    }
    batch = gridstream.open({"patch": {"size": (8, 12), "wrap": True}, "field": fields}).batch([(1, 0, 32), (2, 3, 4)])
    inputs = batch["inputs"].to_xarray()
    np.testing.assert_array_equal(inputs.lon, [np.arange(-40, 80, 10), np.arange(40, 160, 10)])
    np.testing.assert_allclose(inputs.sst[0], source.sst[1:3, :8].sel(lon=inputs.lon.values[0] % 360), rtol=1e-6)
    np.testing.assert_array_equal(inputs.valid_time[1], source.time[2:4])
    assert (inputs.sst.units, inputs.lon.units) == ("K", "degrees_east")
    assert "units" not in batch["inputs"].to_xarray(physical=False).sst.attrs

    whole = batch.to_xarray()
    assert whole["later.sst"].dims == ("sample", "later.time", "row", "column")
    assert whole["points.t[level=500]"].dims == ("sample", "points.time", "points.point")
    assert -40 <= whole["points.lon"][0].min() < 0 < whole["points.lon"][0].max() <= 70


def test_the_command_line_takes_keys_and_places_and_shares_a_variables_scale(source):
    options = ["a.nc", "--patch", "5", "--steps", "2", "-o", "out"]
    report = cli_json("sample", *options, "--key", "3,1,4", "--at", "time=2020-01-02,lat=0,lon=240")
    np.testing.assert_array_equal(np.load("out/keys.npy"), [(3, 1, 4), (4, 7, 22)])
    values = np.load("out/data.npy")
    np.testing.assert_array_equal(values[1], channels(source)[4:6, :, 7:12, 22:27])
    sea = [column for column in report["columns"] if column["channel"] == "sst"]
    assert [(column["time"], column["units"]) for column in sea] == [("0", "K"), ("1", "K")]
    assert {(column["low"], column["high"]) for column in sea} == {
        (np.nanmin(values[:, :, 2]), np.nanmax(values[:, :, 2]))
    }
    assert "like 200,1,4" in cli("sample", *options, "--key", "3,1", status=2).stderr
    assert "--skip" in cli("sample", *options, "--key", "3,1,4", "--skip", "1", status=2).stderr
