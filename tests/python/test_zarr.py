"""Other libraries read our caches, and we read their stores."""

import json
import shutil
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import tensorstore
import xarray
import zarr
from zarr import codecs

import gridstream
from helpers import channels, cli, cli_json, weather

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PACKED = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32000}


def read(path, **options):
    return gridstream.open(path, **options).reader()


@pytest.mark.parametrize("codec", ["none", "lz4", "zstd"])
def test_xarray_and_tensorstore_read_a_cache_before_and_after_an_append(codec):
    whole = weather(9)
    for name, steps in [("a.nc", slice(5)), ("b.nc", slice(5, None))]:
        whole.isel(time=steps).to_netcdf(name, encoding={"sst": PACKED})
    for files, mode in [(["a.nc"], "--overwrite"), (["a.nc", "b.nc"], "--append")]:
        cli("convert", *files, "--vars", "t,sst,height", "-o", "c.zarr", "--codec", codec, "--tile", "8x16", mode)
        expected = xarray.open_mfdataset(files, data_vars="minimal", compat="no_conflicts").load()
        for consolidated in (True, False):
            cache = xarray.open_zarr("c.zarr", consolidated=consolidated)
            xarray.testing.assert_equal(cache, expected)
            assert (cache.t.attrs, cache.level.attrs, cache.title) == (whole.t.attrs, whole.level.attrs, "synthetic")

        def stored(name):
            return tensorstore.open({"driver": "zarr3", "kvstore": f"file://{Path.cwd()}/c.zarr/{name}"}).result()

        np.testing.assert_array_equal(stored("t").read().result(), expected.t)
        np.testing.assert_array_equal(stored("time").read().result().astype("M8[s]"), expected.time)
        assert stored("sst").dtype == tensorstore.int16
        sst = stored("sst").read().result()
        np.testing.assert_array_equal(np.where(sst == -32000, np.nan, sst * 0.01 + 280), expected.sst)


def test_a_projection_its_coordinates_and_the_calendar_are_kept():
    data = weather().rename(lat="y", lon="x")[["sst"]]
    data["time"] = xarray.date_range("2001-02-29", periods=6, calendar="360_day", use_cftime=True)
    data["y"], data["x"] = np.arange(19) * 1e3, np.arange(36) * 1e3
    data.coords["lat"] = (40 + data.y / 7e4 + data.x / 9e5).assign_attrs(units="degrees_north")
    data.coords["lon"] = (data.y / 9e5 + data.x / 7e4).assign_attrs(units="degrees_east")
    data["crs"] = xarray.DataArray(0, attrs={"grid_mapping_name": "mercator", "standard_parallel": [30.0, 60.0]})
    data.sst.attrs["grid_mapping"] = "crs"
    data.to_netcdf("a.nc")
    cli("convert", "a.nc", "-o", "c.zarr")
    cache = xarray.open_zarr("c.zarr")
    xarray.testing.assert_equal(cache, data)
    assert (cache.crs.attrs, cache.sst.grid_mapping) == (data.crs.attrs, "crs")
    region = {"lat": [40.1, 40.2], "lon": [0.1, 0.3]}
    np.testing.assert_array_equal(read("c.zarr", region=region)[:], read("a.nc", region=region)[:])


STORES = {
    "v2 default": (2, {}),
    "v2 none": (2, {"compressors": None}),
    "v2 zlib": (2, {"compressors": numcodecs.Zlib(), "filters": [numcodecs.Shuffle(4)]}),
    "v2 gzip": (2, {"compressors": numcodecs.GZip()}),
    "v2 zstd": (2, {"compressors": numcodecs.Zstd(checksum=True)}),
    "v2 nested": (2, {"chunk_key_encoding": {"name": "v2", "separator": "/"}}),
    "v2 packed": (2, PACKED),
    "v3 default": (3, {}),
    "v3 none": (3, {"compressors": None, "serializer": codecs.BytesCodec(endian="big")}),
    "v3 gzip": (3, {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]}),
    "v3 blosc": (3, {"compressors": codecs.BloscCodec(cname="zstd", shuffle="bitshuffle")}),
    "v3 transposed": (3, {"filters": [codecs.TransposeCodec(order=(2, 0, 1))]}),
    "v3 sharded": (3, {"shards": (4, 6, 20)}),
    "v3 packed": (3, {**PACKED, "shards": (2, 3, 40)}),
    "v3 float fill": (3, {"_FillValue": -999.0}),
}


@pytest.mark.parametrize("consolidated", [True, False])
@pytest.mark.parametrize("name", STORES)
def test_stores_that_xarray_wrote_read_as_in_xarray(name, consolidated):
    version, encoding = STORES[name]
    data = weather()
    data.sst[:2, 6:12, :20] = np.nan  # Chunks that are left out.
    encoding = {"sst": {"chunks": (2, 3, 10), **encoding}}
    data.to_zarr("s.zarr", zarr_format=version, consolidated=consolidated, encoding=encoding)
    ours = read("s.zarr", vars=["t", "sst"])
    np.testing.assert_array_equal(ours[:], channels(xarray.open_zarr("s.zarr", consolidated=consolidated)))
    np.testing.assert_array_equal(ours.dates, data.time)
    np.testing.assert_array_equal(ours.x, data.lon)


def test_stores_that_tensorstore_and_plain_zarr_wrote():
    cells = np.arange(5 * 12 * 14, dtype="i4").reshape(5, 12, 14)
    cells[:, :4] = 0  # The fill value, which here is a value like any other.
    sharding = {"chunk_shape": [1, 4, 7], "codecs": ["bytes", "zstd"], "index_location": "start"}
    metadata = {
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2, 8, 14]}},
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
    }
    spec = {"driver": "zarr3", "kvstore": f"file://{Path.cwd()}/t.zarr", "metadata": metadata}
    tensorstore.open(spec, create=True, dtype="int32", shape=cells.shape).result().write(cells).result()
    group = zarr.open_group("z.zarr", zarr_format=2).create_group("model")
    group.create_array("v", data=cells.astype(">i4"), chunks=(2, 4, 5), order="F")
    for path in ("t.zarr", "z.zarr"):
        np.testing.assert_array_equal(read(path)[:, 0], cells)


def test_stores_join_into_a_series_and_a_copy_of_a_cache_is_an_ordinary_store():
    data = weather()
    data.isel(time=slice(4, None)).to_zarr("parts/a.zarr")
    data.isel(time=slice(4)).to_zarr("parts/b.zarr", zarr_format=2)
    cli("convert", "parts", "--vars", "t,sst", "-o", "c.zarr")
    xarray.open_zarr("c.zarr").drop_encoding().load().to_zarr("copy.zarr")
    for path in ("parts/*.zarr", "c.zarr", "copy.zarr"):
        np.testing.assert_array_equal(read(path, vars=["t", "sst"])[:], channels(data))
    assert cli_json("inspect", "copy.zarr")["fields"][0]["formats"] == ["Zarr v3"]


def test_faults_in_a_store_are_named_and_never_read_as_fill():
    weather().to_zarr("s.zarr", encoding={"sst": {"chunks": (1, 19, 36)}})
    weather().to_zarr("odd.zarr", zarr_format=2, encoding={"sst": {"compressors": numcodecs.LZMA()}})
    assert "codec 'lzma'" in cli("inspect", "odd.zarr", "--vars", "sst", status=1).stderr
    assert "choose with --vars" in cli("inspect", "s.zarr/sst", status=1).stderr

    Path("s.zarr/sst/c/2/0/0").write_bytes(b"cut")
    reader = read("s.zarr", vars="sst")
    with pytest.raises(gridstream.DataError, match=r"s.zarr/sst/c/2/0/0: .* damaged"):
        reader[2]
    document = json.loads(Path("s.zarr/sst/zarr.json").read_text())
    for key, value in [("shape", [6, -1, 36]), ("codecs", 5), ("fill_value", "many"), ("chunk_grid", None)]:
        Path("s.zarr/sst/zarr.json").write_text(json.dumps({**document, key: value}))
        assert "s.zarr/sst/zarr.json: is damaged" in cli("inspect", "s.zarr", status=1).stderr
    shutil.rmtree("s.zarr")
    with pytest.raises(gridstream.DataError, match="deleted"):
        reader[4]
