"""Stores in the layout of anemoi-datasets. tests/torch holds them against the package itself."""

import json
import shutil
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import xarray
import zarr

import gridstream
from helpers import cli, cli_json
from serving import point_at, serve_over_tls

NAMES = ["2t", "t_850", "latitude"]
DATES = np.datetime64("1969-12-31T00", "s") + np.arange(10) * np.timedelta64(6, "h")


def write_dataset(shape=(48,), members=1, chunk_cells=48, missing=(), skew=0, **attributes):
    """Returns the values, [date, variable, member, cell], and the positions."""
    values = np.random.default_rng(0).normal(size=(10, 3, members, 48)).astype("f4")
    values[..., 5] = 0
    lat, lon = np.repeat(np.linspace(75, -75, 6), 8) + skew * np.arange(48), np.tile(np.arange(8) * 45.0, 6)
    root = zarr.open_group("a.zarr", mode="w", zarr_format=2)
    root.attrs.update(
        variables=NAMES,
        variables_metadata={"2t": {"units": "K"}},
        field_shape=list(shape),
        missing_dates=[str(DATES[step]) for step in missing],
        **attributes,
    )
    dimensions = {"_ARRAY_DIMENSIONS": ["time", "variable", "ensemble", "cell"]}
    root.create_array("data", data=values, chunks=(1, 3, 1, chunk_cells), fill_value=0, attributes=dimensions)
    lists = {"dates": DATES, "latitudes": lat, "longitudes": lon, "mean": [1.0, 2, 3], "stdev": [4.0, 5, 6]}
    lists |= {"minimum": [-1.0, -2, -3], "maximum": [1.0, 2, 3], "statistics_tendencies_6h_stdev": [7.0, 8, 9]}
    for name, numbers in lists.items():
        root.create_array(name, data=np.array(numbers), chunks=(13,))
    return values, lat, lon


def test_variables_go_by_name_and_members_are_a_dimension():
    values, lat, lon = write_dataset(members=2)
    reader = gridstream.open("a.zarr").reader()
    assert reader.channels == [f"{name}[member={member}]" for name in NAMES for member in (0, 1)]
    np.testing.assert_array_equal(reader[:].reshape(values.shape), values)
    np.testing.assert_array_equal([reader.y, reader.x], [lat, lon])
    np.testing.assert_array_equal(reader.dates, DATES)

    chosen = gridstream.open("a.zarr", vars=["t_850", "2t"], select={"member": [1]}).batch([(3, 0, 0)])["data"]
    np.testing.assert_array_equal(chosen.numpy()[0, 0, :, 0], values[3, [1, 0], 1])
    assert chosen.units == ["", "K"]

    found = gridstream.open("a.zarr", samples=["member"], shuffle="none", batch=20).stream()
    np.testing.assert_array_equal(next(iter(found))["data"].numpy().reshape(10, 2, 3, 48), values.swapaxes(1, 2))


def test_stores_join_by_date_whatever_the_order_of_their_variables():
    values, _, _ = write_dataset()
    shutil.copytree("a.zarr", "b.zarr")
    later = zarr.open_group("b.zarr")
    later["dates"][:] = DATES + np.timedelta64(60, "h")
    later.attrs["variables"] = NAMES[::-1]
    found = gridstream.open(["a.zarr", "b.zarr"]).reader()[:]
    np.testing.assert_array_equal(found, np.concatenate([values, values[:, ::-1]]))


def test_no_sample_has_a_missing_date():
    values, _, _ = write_dataset(missing=[4, 8])
    assert DATES[4].astype(int) == 0
    seen = []
    for batch in gridstream.open("a.zarr", times=["0h", "6h"], batch=1).stream().epoch(0):
        seen.append(list(DATES).index(batch["data"].dates[0, 0]))
        np.testing.assert_array_equal(batch["data"].numpy()[0], values[seen[-1] : seen[-1] + 2, :, :])
    assert sorted(seen) == [0, 1, 2, 5, 6]


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, "latitude-longitude"),
        ({"chunk_cells": 16}, "latitude-longitude"),
        ({"skew": 0.1}, "curvilinear"),
        ({"chunk_cells": 20}, "flat"),
    ],
)
def test_rows_and_columns_come_back_and_survive_a_cache_and_a_writer(options, kind):
    values, lat, _ = write_dataset(shape=(6, 8), **options)
    cli("convert", "a.zarr", "-o", "c.zarr")
    for path in ("a.zarr", "c.zarr"):
        assert cli_json("inspect", path)["fields"][0]["grid"]["kind"] == kind
        data = gridstream.open(path, vars=NAMES, computed=["anemoi.latitude"], batch=10, shuffle="none")
        batch = next(iter(data.stream()))
        assert batch["data"].shape[3:] == ((1, 48) if kind == "flat" else (6, 8))
        found = batch["data"].numpy().reshape(10, 4, 48)
        np.testing.assert_array_equal(found[:, :3], values[:, :, 0])
        np.testing.assert_allclose(found[0, 3], lat, rtol=1e-6)
        with data.writer("out.nc") as out:
            out.write(batch, batch["data"])
        np.testing.assert_array_equal(xarray.load_dataset("out.nc").t_850.values.reshape(10, 48), values[:, 1, 0])


def test_saved_statistics_normalise_states_and_tendencies():
    values, _, _ = write_dataset()

    def normalised(numbers, *before):
        data = gridstream.open("a.zarr", vars=["t_850"], times=["6h"], transform=[*before, {"normalise": numbers}])
        return data.batch([(2, 0, 0)])["data"].numpy().ravel()

    now, later = values[2:4, 1, 0]
    np.testing.assert_allclose(normalised({"mean": "a.zarr", "std": "a.zarr"}), (later - 2) / 5, atol=1e-6)
    np.testing.assert_allclose(normalised({"min": "a.zarr", "max": "a.zarr"}), (later + 2) / 4, atol=1e-6)
    tendencies = normalised({"std": "a.zarr/statistics_tendencies_6h_stdev"}, {"difference": "0h"})
    np.testing.assert_allclose(tendencies, (later - now) / 8, atol=1e-6)
    with pytest.raises(gridstream.JobError, match="has no statistic 'statistics_tendencies_1h_stdev'"):
        normalised({"std": "a.zarr/statistics_tendencies_1h_stdev"})


def test_a_web_server_that_lists_nothing_serves_a_dataset_and_its_statistics(monkeypatch):
    values, _, _ = write_dataset(shape=(6, 8), skew=0.1)
    with serve_over_tls(".") as (url, certificate):
        point_at(monkeypatch, url)
        monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate))
        data = gridstream.open(f"{url}/a.zarr", transform=[{"normalise": {"std": f"{url}/a.zarr/stdev"}}])
        found = data.batch([(2, 0, 0)])["data"].numpy().reshape(3, 48)
    np.testing.assert_allclose(found, values[2, :, 0] / [[4], [5], [6]], atol=1e-6)


def test_the_variables_of_a_chunk_are_decoded_together():
    values, _, _ = write_dataset()
    assert cli_json("bench", "a.zarr", "--batch", 2, "--batches", 5)["read_amplification"] <= 1
    found = gridstream.open("a.zarr").statistics()
    np.testing.assert_allclose([channel.std for channel in found], values.std(axis=(0, 2, 3), dtype="f8"), rtol=1e-6)


@pytest.mark.parametrize("shape", [(301 * 400,), (301, 400)])
def test_only_the_blocks_of_a_large_chunk_that_are_wanted_are_decoded(shape):
    values = (np.arange(2 * 12 * 301 * 400, dtype="f4") % 100_003).reshape(2, 12, 1, -1)
    root = zarr.open_group("a.zarr", mode="w", zarr_format=2)
    root.attrs.update(variables=list("abcdefghijkl"), field_shape=list(shape))
    root.create_array("data", data=values, chunks=(1, *values.shape[1:]), compressors=numcodecs.Blosc("lz4", 5))
    lat, lon = np.meshgrid(np.linspace(75, -75, 301), np.arange(400) * 0.9, indexing="ij")
    for name, numbers in {"dates": DATES[:2], "latitudes": lat.ravel(), "longitudes": lon.ravel()}.items():
        root.create_array(name, data=numbers)

    maps = values.reshape(2, 12, -1, shape[-1])
    turned = {"lat": "ascending"} if len(shape) == 2 else {}
    for stride in (1, 3):
        data = gridstream.open("a.zarr", patch={"size": "full", **turned}, subsample={"stride": stride})
        found = data.batch([(1, 0, 0)])["data"].numpy()[0, 0]
        np.testing.assert_array_equal(found, maps[1, :, ::-stride, ::stride])
    report = cli_json("bench", "a.zarr", "--vars", "e", "--patch", "full", "--batch", 1, "--batches", 2)
    assert 0 < report["read_amplification"] < 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"variables": NAMES[:2]}, "a name each"),
        ({"variables": ["a", "a", "b"]}, "a name each"),
        ({"missing_dates": ["soon"]}, "is no date"),
        ({"layout": "tabular"}, "only 'gridded'"),
    ],
)
def test_a_dataset_that_is_damaged_or_no_series_of_maps_is_refused(change, message):
    write_dataset()
    attributes = Path("a.zarr/.zattrs")
    attributes.write_text(json.dumps(json.loads(attributes.read_text()) | change))
    with pytest.raises(gridstream.Error, match=message):
        gridstream.open("a.zarr")
