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
from zarr.codecs import numcodecs as wrapped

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
    "v2 lz4": (2, {"compressors": numcodecs.LZ4()}),
    "v2 float16": (2, {"dtype": "f2", "_FillValue": -9999.0}),
    "v2 delta": (2, {**PACKED, "filters": [numcodecs.Delta("i2", astype="i4")]}),
    "v2 quantize": (2, {"filters": [numcodecs.Quantize(1, "f4", astype="f2")]}),
    "v3 lz4": (3, {"compressors": wrapped.LZ4()}),
    "v3 float16": (3, {"dtype": "f2", "shards": (4, 6, 20), "filters": [codecs.TransposeCodec(order=(2, 0, 1))]}),
    "v3 big float16": (3, {"dtype": "f2", "serializer": codecs.BytesCodec(endian="big")}),
    "v3 delta": (3, {**PACKED, "filters": [wrapped.Delta(dtype="int16")]}),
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
    assert "choose with `vars` (on the command line: --vars A,B)" in cli("inspect", "s.zarr/sst", status=1).stderr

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


@pytest.mark.parametrize("version", [2, 3])
def test_filters_on_numbers_give_what_zarr_gives(version):
    cells = 280 + 9 * np.random.default_rng(0).standard_normal((3, 10, 12))
    filters = numcodecs if version == 2 else wrapped
    chains = {
        "scaled": ("f4", [filters.FixedScaleOffset(offset=200, scale=100, dtype="<f4", astype="<u2")]),
        "both": (
            "f8",
            [filters.FixedScaleOffset(offset=280.5, scale=7, dtype="<f8", astype="<i2"), filters.Delta(dtype="<i2")],
        ),
        "sums": ("f4", [filters.Delta(dtype="<f4")]),
        "halves": ("f2", None),
    }
    group = zarr.open_group("s.zarr", zarr_format=version)
    for name, (dtype, chain) in chains.items():
        group.create_array(name, shape=cells.shape, dtype=dtype, chunks=(2, 5, 6), filters=chain)[:] = cells
    group["halves"][0, 0, :5] = [6e-8, -0.0, -np.inf, np.nan, 65504]
    for name in chains:
        np.testing.assert_array_equal(read("s.zarr", vars=name)[:, 0], group[name][:].astype("f4"))


@pytest.mark.parametrize("dtype", ["U", "S", "O"])
@pytest.mark.parametrize("version", [2, 3])
def test_times_may_be_text(version, dtype):
    data = weather()[["sst"]]
    texts = np.datetime_as_string(data.time.values, "s").astype(dtype)
    data.assign_coords(time=texts).to_zarr("s.zarr", zarr_format=version, encoding={"time": {"chunks": 4}})
    np.testing.assert_array_equal(read("s.zarr").dates, data.time)


@pytest.mark.parametrize("version", [2, 3])
def test_what_is_gone_from_a_store_is_never_fill(version):
    weather().to_zarr("s.zarr", zarr_format=version, encoding={"sst": {"chunks": (1, 19, 36)}})
    reader = read("s.zarr", vars="sst")
    chunk = Path("s.zarr/sst", "2.0.0" if version == 2 else "c/2/0/0")
    chunk.unlink()
    chunk.symlink_to("not-fetched")
    with pytest.raises(gridstream.DataError, match=r"sst/.*2.0.0: .*not-fetched"):
        reader[2]
    shutil.rmtree("s.zarr/sst")
    with pytest.raises(gridstream.DataError, match="'sst': was deleted"):
        reader[3]
    Path("s.zarr/sst").symlink_to("unmounted")
    assert "leads nowhere" in cli("inspect", "s.zarr", "--vars", "sst", status=1).stderr


def test_a_store_has_no_size_and_its_metadata_has_limits():
    weather().to_zarr("s.zarr", zarr_format=2)
    assert cli_json("inspect", "s.zarr")["fields"][0]["bytes"] is None
    assert "files     1, Zarr v2" in cli("inspect", "s.zarr").stdout
    for limit, value in [
        ("values", [0] * 2_000_000),
        ("of text", "x" * 5_000_000),
        ("keys", dict.fromkeys(range(40_000))),
    ]:
        Path("s.zarr/.zattrs").write_text(json.dumps({"large": value}))
        assert f"{limit} " in cli("inspect", "s.zarr", status=1).stderr.split("s.zarr/.zattrs: is past the limit")[1]
