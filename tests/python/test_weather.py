"""Forcings against their makers' package, and a weather job spelled in Python and in flags."""

import datetime

import numpy as np
import pytest
from earthkit.meteo.solar import array as solar

import gridstream
from helpers import cli, cli_json, weather


def earthkit_forcings(time, latitude, longitude):
    half_hour = datetime.timedelta(minutes=30)
    day = np.full_like(latitude, solar.julian_day(time))
    hour = (time.hour + time.minute / 60 + longitude / 15) % 24
    angles = {
        "julian_day": (day, 365.25),
        "local_time": (hour, 24),
        "latitude": (latitude, 360),
        "longitude": (longitude, 360),
    }
    values = {}
    for name, (value, period) in angles.items():
        radians = 2 * np.pi * value / period
        values |= {name: value, f"cos_{name}": np.cos(radians), f"sin_{name}": np.sin(radians)}
    values["insolation"] = values["cos_solar_zenith_angle"] = solar.cos_solar_zenith_angle(time, latitude, longitude)
    values["toa_incident_solar_radiation"] = solar.toa_incident_solar_radiation(
        time - half_hour, time + half_hour, latitude, longitude, intervals_per_hour=2
    )
    return {f"anemoi.{name}": value for name, value in values.items()}


@pytest.mark.parametrize("start", ["1979-01-01T00:00", "2020-02-29T06:45", "2024-12-31T23:50"])
def test_anemoi_forcings_are_those_of_earthkit(start):
    source = weather(1, start)
    source.to_netcdf("a.nc")
    longitude, latitude = np.meshgrid(source.lon, source.lat)
    anchor = datetime.datetime.fromisoformat(start)
    leads = [datetime.timedelta(hours=hours) for hours in (0, 7, 2000, 4321)]
    expected = [earthkit_forcings(anchor + lead, latitude, longitude) for lead in leads]

    fields = {"data": {"files": "a.nc"}, "forcings": {"computed": list(expected[0]), "times": leads}}
    data = gridstream.open({"field": fields, "device": "cpu"})
    batch = next(iter(data.stream()))
    values = np.from_dlpack(batch["forcings"])
    np.testing.assert_array_equal(data.computed(batch, "forcings", leads), values)
    for maps, wanted in zip(values[0], expected, strict=True):
        for ours, (name, theirs) in zip(maps, wanted.items(), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=3e-7 * max(1, theirs.max()), rtol=0, err_msg=name)


def test_options_and_flags_give_the_tendencies_that_xarray_does():
    source = weather(12)
    source.to_netcdf("a.nc")
    data = gridstream.open(
        "a.nc",
        vars=["t", "sst"],
        times={"from": "12h", "to": "24h", "every": "12h"},
        every="1d",
        accumulate={"sst": "12h"},
        spans={"sst": "6h"},
        computed=["area_weight"],
        transform=[{"log": 1, "vars": ["sst"]}, {"difference": "previous", "vars": ["t[level=850]", "sst"]}],
        shuffle="none",
        device="cpu",
    )
    batch = next(iter(data.stream()))
    values = np.from_dlpack(batch["data"])
    logged = np.log(source.sst.astype("f8").rolling(time=2).sum() + 1).values
    t = source.t.values
    expected = np.stack([t[[6, 8], 0], t[[6, 8], 1] - t[[4, 6], 1], logged[[6, 8]] - logged[[4, 6]]], axis=1)
    np.testing.assert_allclose(values[0, :, :3], expected, atol=2e-6)
    np.testing.assert_allclose(data.invert(batch, "data", values)[0, :, 2], np.exp(logged[[6, 8]]) - 1, rtol=2e-6)
    assert data.computed(batch, "data", {"from": 1, "to": 40}).shape == (1, 40, 1, 19, 36)

    flags = ["a.nc", "--vars", "t,sst", "--times", "12h..24h/12h", "--every", "1d", "--accumulate", "sst=12h"]
    flags += ["--spans", "sst=6h", "--computed", "area_weight", "--shuffle", "none", "--device", "cpu"]
    flags += ["--transform", "log=1 vars=sst", "--transform", "difference=previous vars=t[level=850],sst"]
    cli("sample", *flags, "-o", "out", "--batches", 1)
    np.testing.assert_array_equal(np.load("out/data.npy"), values)
    ranges = ["--time", ",2020-01-01T12", "--time", "2020-01-03,"]
    assert cli_json("check", "a.nc", "--times", "-6h,0h", *ranges)["splits"][0]["anchors"] == 1 + 3


def test_every_command_takes_a_field_that_is_only_computed(tmp_path):
    weather().to_netcdf("a.nc")
    job = tmp_path / "job.toml"
    job.write_text('[field.sun]\ncomputed = ["anemoi.insolation"]\ntransform = "normalise"\n[field.a]\nfiles = "a.nc"')
    assert "anemoi.insolation" in cli("inspect", job).stdout
    assert "anemoi.insolation" in cli("check", job).stdout
    assert "anemoi.insolation" in cli("stats", job).stdout
    cli("sample", job, "-o", "out", "--batches", 1)
    cli("bench", job, "--batches", 2)
    cli("convert", job, "-o", "cache.zarr")
    assert "is computed" in cli("read", job, "-o", "a.npy", status=1).stderr
