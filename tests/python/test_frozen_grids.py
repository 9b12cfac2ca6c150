"""Frozen jobs on every kind of grid and of time axis."""

import itertools
import os

import numpy as np
import pyproj
import pytest
import xarray

import gridstream
from helpers import weather

TIMES = xarray.date_range("2020-01-01", periods=6, freq="6h")
PLACES = ["anemoi.cos_latitude", "anemoi.sin_longitude", "area_weight"]
NOISE = np.random.default_rng(0)


def degrees(dims, lat, lon):
    return {"lat": (dims, lat, {"units": "degrees_north"}), "lon": (dims, lon, {"units": "degrees_east"})}


def maps(dims, shape, coords, **attributes):
    variables = {
        "v": (("time", *dims), NOISE.normal(size=(len(TIMES), *shape)), attributes),
        "ground": (dims, NOISE.normal(size=shape), attributes),
    }
    return xarray.Dataset(variables, {"time": TIMES, **coords})


def projected():
    axes = {"y": ("y", 3e6 + 5e4 * np.arange(5), {"units": "m"}), "x": ("x", 4e6 + 5e4 * np.arange(7), {"units": "m"})}
    return maps(("y", "x"), (5, 7), axes, grid_mapping="crs").assign(crs=((), 0, pyproj.CRS(3035).to_cf()))


def curvilinear():
    rows, columns = np.mgrid[:5, :7]
    return maps(("y", "x"), (5, 7), degrees(("y", "x"), 40 + rows + 0.2 * columns, 10 + columns - 0.2 * rows))


def mesh():
    return maps(("cell",), (40,), degrees("cell", NOISE.uniform(-60, 60, 40), NOISE.uniform(0, 360, 40)))


def stations():
    names = {"station": ("station", ["KEW", "LHR", "NAN", "OSL"], {"cf_role": "timeseries_id"})}
    return maps(("station",), (4,), names | degrees("station", [51.4, 51.5, -17.8, 60.2], [-0.3, -0.5, 177.4, 11.1]))


def everything(data, output):
    """The last batch's fields, and what the writer makes of some values for the last anchor."""
    batches = []
    with data.writer("out.nc", output, leads=[1]) as out:
        last = data.key(time="2020-01-02T00", **({"x": 1} if data.describe()["splits"][0]["per_step"] > 1 else {}))[0]
        for batch in data.stream():
            for key, padding in zip(batch.samples["key"], batch.samples["padding"], strict=True):
                if key[0] == last and not padding:
                    one = data.batch([key])
                    batches.append({name: one[name].numpy() for name in one if name != output} | {"at": one["a"].y})
                    out.write(one, np.ones((1, 1, 1, *data.core_mask(one, output).shape[3:])))
    return batches, xarray.load_dataset("out.nc")


def expect_same_after_freezing(fields, files, **keys):
    trained = gridstream.open({"field": fields, "split": {"train": {"order": "tiles"}}, **keys})
    trained.freeze("trained.nc")
    expected, written = everything(trained, "next")
    os.remove("train.nc")
    found, rewritten = everything(gridstream.open_frozen("trained.nc", files), "next")
    assert len(expected) > 0
    np.testing.assert_equal(found, expected)
    xarray.testing.assert_identical(rewritten, written)


@pytest.mark.parametrize("make", [projected, curvilinear, mesh])
def test_a_grid_keeps_its_positions_areas_and_projection(make):
    data = make()
    data.to_netcdf("train.nc")
    new = data.isel(time=[4]).drop_vars("ground")
    (new.isel(y=slice(None, None, -1)) if make is projected else new).to_netcdf("today.nc")
    weather(6).to_netcdf("weather.nc")
    a = {"files": "train.nc", "vars": ["v", "ground"], "computed": PLACES, "transform": ["normalise"]}
    fields = {"a": a, "next": {"files": "train.nc", "vars": ["v"], "times": [1], "transform": ["normalise"]}}
    fields |= {"place": {"computed": PLACES}, "around": {"files": "weather.nc", "vars": ["t"], "grid": "bilinear"}}
    expect_same_after_freezing(fields, {"a": "today.nc", "around": "weather.nc"}, patch="full")


@pytest.mark.parametrize("make", [projected, curvilinear])
def test_such_a_grid_may_lie_under_the_jobs(make):
    data = make()
    data.to_netcdf("train.nc")
    data.isel(time=[4]).drop_vars("ground").to_netcdf("today.nc")
    lat, lon = ([50.5, 51.0], [6.5, 7.5]) if make is projected else ([42.0, 43.0], [11.0, 13.0])
    xarray.Dataset(coords={"lat": ("lat", lat), "lon": ("lon", lon)}).to_netcdf("target.nc")
    a = {"files": "train.nc", "vars": ["v", "ground"], "grid": "nearest", "transform": ["normalise"]}
    fields = {"a": a, "next": a | {"vars": ["v"], "times": [1]}}
    expect_same_after_freezing(fields, {"a": "today.nc"}, patch="full", grid={"like": "target.nc"})


@pytest.mark.parametrize(
    "keys", [{}, {"samples": ["station"]}, {"samples": ["station"], "select": {"station": ["LHR", "OSL"]}}]
)
@pytest.mark.parametrize("is_measured", [True, False])
def test_sites_keep_their_names_and_their_choice(keys, is_measured):
    data = stations()
    data.to_netcdf("train.nc")
    data.isel(time=[4]).drop_vars("ground").to_netcdf("today.nc")
    weather(6).to_netcdf("weather.nc")
    a = {
        "files": "train.nc",
        "vars": ["v", "ground"] if is_measured else ["ground"],
        "transform": ["normalise"],
        **keys,
    }
    fields = {"a": a, "next": a | {"vars": ["v"], "times": [1]}}
    fields["around"] = {"files": "weather.nc", "vars": ["t"], "grid": "own" if keys else "bilinear"}
    expect_same_after_freezing(fields, {"around": "weather.nc"} | ({"a": "today.nc"} if is_measured else {}))


def test_other_sites_are_refused_by_name():
    stations().to_netcdf("train.nc")
    gridstream.open("train.nc", vars=["v"], samples=["station"]).freeze("trained.nc")
    stations().isel(station=[1, 0, 2, 3]).to_netcdf("today.nc")
    with pytest.raises(gridstream.DataError, match="'LHR' in place of 'KEW'"):
        gridstream.open_frozen("trained.nc", {"data": "today.nc"})


def monthly_or_undated(times):
    data = weather(14)[["sst"]]
    data = data.drop_vars("time") if times is None else data.assign_coords(time=times)
    data.to_netcdf("train.nc")
    data.isel(time=[11, 12]).to_netcdf("today.nc")
    anomaly = [] if times is None else [{"anomaly": "month"}]
    a = {"files": "train.nc", "times": [-1, 0], "transform": [*anomaly, "normalise"]}
    trained = gridstream.open({"patch": "full", "field": {"a": a, "next": a | {"times": [1]}}})
    trained.freeze("trained.nc")
    return trained, gridstream.open_frozen("trained.nc", {"a": "today.nc"})


@pytest.mark.parametrize("times", [xarray.date_range("2020-01-01", periods=14, freq="MS"), None])
def test_steps_that_have_no_length(times):
    results = []
    for data in monthly_or_undated(times):
        batch = data.batch([data.key(time="last")])
        results.append([batch["a"].numpy(), data.invert(batch, "next", np.ones((1, 1, 1, 19, 36)))])
    np.testing.assert_equal(results[1], results[0])
    with data.writer("out.nc", "next") as out:
        out.write(batch, np.ones((1, 1, 1, 19, 36)))
    np.testing.assert_array_equal(xarray.load_dataset("out.nc").time, [2] if times is None else times[13:])


def middles_of(frequency, calendar):
    starts = xarray.date_range("2019-01-01", periods=15, freq=frequency, calendar=calendar)
    return [begin + (end - begin) / 2 for begin, end in itertools.pairwise(starts)]


STAMPS = {
    "middles, as CMIP": middles_of("MS", "standard"),
    "middles without leap years": middles_of("MS", "noleap"),
    "middles of seasons": middles_of("3MS", "standard"),
    "middles of years": middles_of("YS", "standard"),
    "last days, as pandas": xarray.date_range("2019-01-01", periods=14, freq="ME"),
    "the 15th, as GISTEMP": xarray.date_range("2019-01-01", periods=14, freq="MS") + np.timedelta64(14, "D"),
}


def predicted_times(new_files):
    data = gridstream.open_frozen("trained.nc", {"a": new_files})
    with data.writer("out.nc", "a", leads=[1, 2]) as out:
        out.write(data.batch([data.key(time="last")]), np.ones((1, 2, 1, 19, 36)))
    return xarray.load_dataset("out.nc").valid_time[0]


@pytest.mark.parametrize("times", STAMPS.values(), ids=STAMPS.keys())
def test_a_forecast_of_months_is_stamped_as_its_source_will_be(times):
    source = weather(14)[["sst"]].assign_coords(time=times)
    source.to_netcdf("train.nc")
    gridstream.open({"patch": "full", "field": {"a": {"files": "train.nc"}}}).freeze("trained.nc")
    for step in range(4):
        source.isel(time=[step]).to_netcdf(f"{step}.nc")
        np.testing.assert_array_equal(predicted_times(f"{step}.nc"), source.time[step + 1 : step + 3])


def test_new_files_that_are_stamped_otherwise_keep_their_day_of_the_month():
    weather(14)[["sst"]].assign_coords(time=middles_of("MS", "standard")).to_netcdf("train.nc")
    gridstream.open({"patch": "full", "field": {"a": {"files": "train.nc"}}}).freeze("trained.nc")
    firsts = xarray.date_range("2030-01-01", periods=3, freq="MS")
    weather(1)[["sst"]].assign_coords(time=firsts[:1]).to_netcdf("today.nc")
    np.testing.assert_array_equal(predicted_times("today.nc"), firsts[1:])


def test_a_job_of_months_refuses_days():
    monthly_or_undated(xarray.date_range("2020-01-01", periods=14, freq="MS"))
    weather(3).to_netcdf("days.nc")
    with pytest.raises(gridstream.DataError, match="6h apart, and it was frozen with steps of 1 month"):
        gridstream.open_frozen("trained.nc", {"a": "days.nc"})


def test_a_matched_series_does_not_give_the_anchors():
    weather(12).to_netcdf("train.nc")
    days = xarray.date_range("2019-12-20", periods=30)
    xarray.Dataset({"co2": ("time", 400.0 + np.arange(30))}, {"time": days}).to_netcdf("co2.nc")
    co2 = {"files": "co2.nc", "match": "linear", "transform": ["normalise"]}
    trained = gridstream.open({"patch": "full", "field": {"co2": co2, "a": {"files": "train.nc"}}})
    trained.freeze("trained.nc")
    weather(12).isel(time=[11]).to_netcdf("today.nc")
    data = gridstream.open_frozen("trained.nc", {"a": "today.nc", "co2": "co2.nc"})
    old, new = (opened.batch([opened.key(time="last")]) for opened in (trained, data))
    np.testing.assert_equal({name: new[name].numpy() for name in new}, {name: old[name].numpy() for name in old})
