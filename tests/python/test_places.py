"""Each cell's position and area, whatever tells them. All files are synthetic."""

import json
from pathlib import Path

import h5py
import numpy as np
import pyproj
import pytest
import xarray
import zarr
from scipy.spatial import KDTree

import gridstream
from helpers import cli

POSITION = ["anemoi.latitude", "anemoi.longitude"]
GOES = "+proj=geos +h=35786023 +lon_0=-75 +sweep=x +ellps=GRS80"
ROTATED = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 39.25,
    "grid_north_pole_longitude": -162.0,
}
# Each with the middle of a grid in it, and the side of a cell.
PLANES = {
    "albers": ("+proj=aea +lat_1=-26 +lat_2=-29 +lon_0=153 +lat_0=-27 +ellps=GRS80", 0, 0, 2e4),
    "equidistant": ("+proj=aeqd +lat_0=48 +lon_0=11 +R=6371000", 0, 0, 2e4),
    "azimuthal": ("+proj=laea +lat_0=52 +lon_0=10 +x_0=4321000 +y_0=3210000 +ellps=GRS80", 3e6, 4e6, 5e4),
    "lambert": ("+proj=lcc +lat_1=33 +lat_2=45 +lat_0=40 +lon_0=-97 +R=6370000", 0, 5e5, 5e4),
    "cylinder": ("+proj=cea +lat_ts=30 +ellps=WGS84", 1e6, 2e6, 1e5),
    "mercator over the date line": ("+proj=merc +lat_ts=20 +ellps=WGS84", 1e6, 1.88e7, 1e5),
    "orthographic": ("+proj=ortho +lat_0=40 +lon_0=20 +R=6371000", 0, 0, 1e5),
    "north pole": ("EPSG:3413", 2e4, 1e4, 1e5),
    "south pole": ("EPSG:3031", 2e4, 1e4, 1e5),
    "sinusoidal": ("+proj=sinu +R=6371007.181", 4e6, 1e6, 1e4),
    "utm": ("EPSG:32733", 7e6, 5e5, 1e3),
    "geostationary": (GOES, 1e6, 0, 2e5),
    "meteosat": ("+proj=geos +h=35785831 +lon_0=9.5 +a=6378169 +b=6356583.8", 3e6, 0, 1e5),
}


def write(path, y, x, mapping, units="m", hour=0, **others):
    axes = {"y": ("y", y, {"units": units}), "x": ("x", x, {"units": units})}
    axes["time"] = [np.datetime64("2020-01-01T00", "s") + np.timedelta64(hour, "h")]
    values = np.arange(len(y) * len(x), dtype="f4").reshape(1, len(y), len(x))
    variables = {"v": (("time", "y", "x"), values, {"grid_mapping": "crs"}), "crs": ((), 0, mapping)}
    xarray.Dataset(variables, axes | others).to_netcdf(path)


def in_degrees(lat, lon):
    return {"lat": (("y", "x"), lat, {"units": "degrees_north"}), "lon": (("y", "x"), lon, {"units": "degrees_east"})}


def opened(files="a.nc", computed=POSITION, patch="full", split=None, **job):
    fields = {"a": {"files": files}} | ({"place": {"computed": computed}} if computed else {})
    return gridstream.open({"batch": 1, "patch": patch, "field": fields, "split": {"train": split or {}}, **job})


def whole(data, field="place"):
    return data.batch([data.key(time="first")])[field].numpy()[0, 0]


def by_pyproj(crs, y, x):
    lon, lat = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(*np.meshgrid(x, y))
    return np.where(np.isfinite(lat), [lat, lon], np.nan)


def assert_places(found, expected, degrees=2e-5):
    np.testing.assert_allclose(found[0], expected[0], atol=degrees)
    np.testing.assert_allclose((found[1] - expected[1] + 180) % 360, expected[0] * 0 + 180, atol=degrees)


def vectors(lat, lon):
    lat, lon = np.radians(lat), np.radians(lon)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)


@pytest.mark.parametrize("spelling", ["cf", "wkt", "proj"])
@pytest.mark.parametrize("name", PLANES)
def test_positions_are_those_of_pyproj_and_lead_back_to_their_cells(name, spelling):
    definition, north, east, side = PLANES[name]
    crs = pyproj.CRS(definition)
    cf = crs.to_cf()
    wkt = cf.pop("crs_wkt")
    if name == "equidistant":  # WKT 2 has a name for it that PROJ 9.1 does not know.
        wkt = crs.to_wkt("WKT1_GDAL")
    y, x = north - side * np.arange(-3, 4), east + side * np.arange(-4, 5)
    write("a.nc", y, x, {"cf": cf, "wkt": {"crs_wkt": wkt}, "proj": {"proj4": definition}}[spelling])
    lat, lon = by_pyproj(crs, y, x)
    assert_places(whole(opened()), (lat, lon))
    keys = opened(patch=1).key(lat=lat.ravel(), lon=lon.ravel())
    np.testing.assert_array_equal(keys[:, 1] * len(x) + keys[:, 2], np.arange(lat.size))


@pytest.mark.parametrize(
    ("mapping", "units", "crs", "north", "east", "side", "scale"),
    [
        (ROTATED, "degrees", pyproj.CRS.from_cf(ROTATED), -10, 5, 2, 1),
        (pyproj.CRS.from_cf(ROTATED).to_cf(), "degrees", pyproj.CRS.from_cf(ROTATED), -10, 5, 2, 1),
        ({"epsg": 2056}, "km", 2056, 1200, 2600, 10, 1e3),  # Its datum lies 150 m from WGS 84.
        ({"spatial_ref": pyproj.CRS(2263).to_wkt("WKT1_GDAL")}, "m", 2263, 6e4, 3e5, 1e3, 3937 / 1200),
        ({"crs": "EPSG:3035"}, "100 m", 3035, 3e4, 4e4, 100, 100),  # Its northing comes first.
        ({"crs": "EPSG:4326"}, "degrees", 4326, 50, 10, 1, 1),
    ],
)
def test_axes_may_be_in_other_units_than_the_projection(mapping, units, crs, north, east, side, scale):
    y, x = north + side * np.arange(3.0), east + side * np.arange(4.0)
    write("a.nc", y, x, mapping, units)
    assert_places(whole(opened()), by_pyproj(crs, y * scale, x * scale))


def write_disc(side=90):
    angles = np.linspace(-0.155, 0.155, side)
    mapping = pyproj.CRS(GOES).to_cf()
    del mapping["crs_wkt"]
    write("a.nc", -angles, angles, mapping, "rad")
    return by_pyproj(GOES, -angles * 35786023, angles * 35786023)


def test_cells_off_a_satellites_disc_have_no_position_and_places_behind_it_no_cell():
    lat, lon = write_disc()
    assert 0.1 < np.isnan(lat).mean() < 0.5
    found = whole(opened(computed=[*POSITION, "area_weight"]))
    assert_places(found, (lat, lon))
    np.testing.assert_array_equal(np.isnan(found[2]), np.isnan(lat))
    assert np.nanmean(found[2]) == pytest.approx(1)
    with pytest.raises(gridstream.NotFoundError, match="outside"):
        opened(patch=1).key(lat=0, lon=105)


@pytest.mark.parametrize("seed", range(6))
def test_values_off_the_disc_are_missing_in_any_sector_type_and_layout(seed):
    random = np.random.default_rng(seed)
    lat, _ = write_disc(60)
    sector = {axis: slice(random.integers(0, 5), random.integers(20, 61)) for axis in "yx"}
    image = xarray.load_dataset("a.nc").assign(on_disc=(("y", "x"), np.isfinite(lat))).isel(sector).drop_encoding()
    image["v"] = (image.v % 200).astype(["u1", "i2", "f4"][seed % 3]).assign_attrs(grid_mapping="crs")
    expected = image.v[0].where(image.on_disc)
    stored = image.drop_vars("on_disc").transpose("time", *("yx" if seed < 4 else "xy"))
    stored.to_netcdf("b.nc", encoding={"v": {"chunksizes": (1, 7, 9), "zlib": True}} if seed % 2 else {})
    cli("convert", "b.nc", "-o", "cache.zarr")
    for path in "b.nc", "b.nc", "cache.zarr":  # The second time from the index cache.
        np.testing.assert_array_equal(whole(opened(path, computed=None), "a")[0], expected)


@pytest.mark.parametrize("side", [90, 400])
def test_a_region_by_latitude_is_the_box_around_its_cells(side):
    """Those of a large grid are found without looking at them all."""
    lat, lon = write_disc(side)
    random = np.random.default_rng(side)
    for cell in random.choice(np.flatnonzero(np.isfinite(lat)), 4), np.argsort(np.nan_to_num(-lat.ravel()))[:1]:
        for middle, reach in zip(cell, [0.01, 1, 10, 70], strict=False):
            south, west = lat.flat[middle] - reach, lon.flat[middle] - reach
            rows, columns = np.nonzero((abs(lat - lat.flat[middle]) <= reach) & ((lon - west) % 360 <= 2 * reach))
            bounds = {
                "lat": [max(south, -90), min(south + 2 * reach, 90)],
                "lon": [west % 360, (west + 2 * reach) % 360],
            }
            cells = opened(computed=None, split={"region": bounds}).reader()[0, 0]
            box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
            numbers = np.arange(side * side).reshape(side, side)
            np.testing.assert_array_equal(cells, np.where(np.isfinite(lat), numbers, np.nan)[box])


@pytest.mark.parametrize("seed", range(6))
def test_random_jobs_give_each_cell_the_place_and_the_area_that_it_has_on_the_whole_grid(seed):
    random = np.random.default_rng(seed)
    definition, north, east, side = PLANES[random.choice(list(PLANES))]
    y, x = (
        middle + side / 8 * np.arange(-random.integers(20, 50), 40)[:: random.choice([1, -1])]
        for middle in (north, east)
    )
    places = by_pyproj(definition, y, x)
    write("a.nc", y, x, {"proj4": definition}, **(in_degrees(*places) if seed % 3 == 0 else {}))
    areas = whole(opened(computed=["area_weight"]))[0]
    patch = {"size": random.integers(3, 20, 2).tolist(), "lat": str(random.choice(["ascending", "descending"]))}
    split = {"per_step": 6, "weight": "area", "region": {"y": [y[3], y[-5]], "x": [x[2], x[-1]]}}
    data = opened(computed=[*POSITION, "area_weight"], patch=patch, split=split, batch=3, threads=3, seed=seed)
    batches = [(batch["a"].numpy(), batch["place"].numpy()) for batch in data.stream()]
    assert len(batches) == 2
    for numbers, found in batches:
        cells = np.divmod(numbers[:, 0, 0].astype(int), len(x))
        assert_places(found[:, 0].swapaxes(0, 1), (places[0][cells], places[1][cells]))
        np.testing.assert_allclose(found[:, 0, 2], areas[cells] / areas[3:-4, 2:].mean(), rtol=1e-4)


def write_tile(path, hour, attributes):
    group = zarr.open_group(path)
    group.create_array("time", data=np.array([hour]), dimension_names=["time"]).attrs["units"] = (
        "hours since 2020-01-01"
    )
    cells = np.ones((1, 4, 5), "f4")
    group.create_array("v", data=cells, dimension_names=["time", "y", "x"], attributes=attributes)


@pytest.mark.parametrize(
    "spell",
    [
        lambda code, west: {"_CRS": {"wkt": pyproj.CRS(code).to_wkt()}, "GeoTransform": f"{west} 30 0 4200000 0 -30"},
        lambda code, west: {"proj:code": f"EPSG:{code}", "spatial:transform": [30, 0, west, 0, -30, 4200000]},
        lambda code, west: {"proj:epsg": code, "proj:transform": [30, 0, west, 0, -30, 4200000, 0, 0, 1]},
        lambda code, west: {
            "_CRS": {"url": f"http://www.opengis.net/def/crs/EPSG/0/{code}"},
            "GeoTransform": [west, 30, 0, 4200000, 0, -30],
        },
    ],
)
def test_tiles_are_placed_and_told_apart_by_their_transforms_and_codes(spell):
    write_tile("a.zarr", 0, spell(32632, 500000))
    write_tile("same.zarr", 1, {"crs": "+proj=utm +zone=32 +datum=WGS84", "GeoTransform": "5e5 30 0 42e5 0 -30"})
    expected = by_pyproj(32632, 4199985 - 30 * np.arange(4), 500015 + 30 * np.arange(5))
    assert_places(whole(opened(["a.zarr", "same.zarr"])), expected)
    for name, code, west in ("zone.zarr", 32633, 500000), ("beside.zarr", 32632, 500030):
        write_tile(name, 1, spell(code, west))
        with pytest.raises(gridstream.Error, match="projection puts a cell at"):
            opened(["a.zarr", name])


def write_odim():
    definition = "+proj=laea +lat_0=55 +lon_0=10 +x_0=1950000 +y_0=-2100000 +units=m +ellps=WGS84"
    lat, lon = by_pyproj(definition, [-24e5, -18e5], [1e6, 18e5])
    with h5py.File("a.h5", "w") as file:
        file.create_group("what").attrs.update(date="20200101", time="000000")
        corners = {"LL_lat": lat[0, 0], "LL_lon": lon[0, 0], "UR_lat": lat[1, 1], "UR_lon": lon[1, 1]}
        file.create_group("where").attrs.update(projdef=definition, **corners)
        file["dataset1/data1/data"] = np.ones((6, 8), "f4")
        file.create_group("dataset1/what").attrs.update(quantity="RATE", gain=1.0)
    return by_pyproj(definition, -185e4 - 1e5 * np.arange(6), 105e4 + 1e5 * np.arange(8))


def write_knmi():
    plane = "+proj=stere +lat_0=90 +lon_0=0.0 +lat_ts=60.0"
    with h5py.File("a.h5", "w") as file:
        file["image1/image_data"] = np.ones((6, 8), "u2")
        file.create_group("image1/calibration").attrs["calibration_formulas"] = "GEO=0.01*PV+0.0"
        file.create_group("overview").attrs["product_datetime_end"] = "01-JAN-2020;00:00:00.000"
        sizes = {"geo_pixel_size_x": 2.5, "geo_pixel_size_y": -2.5, "geo_row_offset": 1490.0, "geo_column_offset": 4.0}
        file.create_group("geographic").attrs.update(sizes)
        file.create_group("geographic/map_projection").attrs["projection_proj4_params"] = (
            f"{plane} +a=6378.137 +b=6356.752"
        )
    return by_pyproj(f"{plane} +a=6378137 +b=6356752", -2500 * (1490.5 + np.arange(6)), 2500 * (4.5 + np.arange(8)))


@pytest.mark.parametrize("write_radar", [write_odim, write_knmi])
def test_radar_composites_are_placed_and_so_are_outputs_and_caches_of_a_region(write_radar):
    expected = write_radar()
    assert_places(whole(opened("a.h5")), expected)
    data = opened("a.h5", split={"region": {"y": [2, 4], "x": [3, 7]}, "order": "tiles"})
    with data.writer("out.nc", like="a") as out:
        for batch in data.stream():
            out.write(batch, batch["a"])
    cli("convert", "a.h5", "--region", "y=2:4,x=3:7", "-o", "cache.zarr")
    for path in "out.nc", "cache.zarr":
        assert_places(whole(opened(path)), expected[:, 2:5, 3:8])


def write_tripolar():
    """Like MOM's: nominal axes, and cells that shrink towards two poles north of 65 degrees."""
    y, x = np.arange(50.0, 90, 2), np.arange(-280.0, 80, 10)
    lon, nominal = np.meshgrid(x, y)
    lat = np.where(nominal > 65, 65 + (nominal - 65) * (0.1 + 0.9 * np.sin(np.radians(lon + 280)) ** 2), nominal)
    axes = {"y": ("y", y, {"units": "degrees_north"}), "x": ("x", x, {"units": "degrees_east"})}
    xarray.Dataset({"v": (("y", "x"), lat.astype("f4"))}, axes | in_degrees(lat, lon)).to_netcdf("a.nc")
    return lat, lon


def test_coordinates_beat_nominal_axes_which_still_wrap():
    lat, lon = write_tripolar()
    assert_places(whole(opened()), (lat, lon))
    assert opened(patch=1).key(lat=lat[17, 2], lon=lon[17, 2]) == (0, 17, 2)
    data = opened(patch={"size": [2, 4], "wrap": True})
    assert_places(data.batch([(0, 15, 34)])["place"].numpy()[0, 0], np.roll([lat, lon], 2, 2)[:, 15:17, :4])
    across_the_seam = whole(opened(split={"region": {"lat": [50, 52], "lon": [60, 90]}}))
    np.testing.assert_array_equal(across_the_seam[1] % 360, [[60, 70, 80, 90]] * 2)


def test_coordinates_that_repeat_the_axes_change_nothing_and_a_wrong_projection_loses():
    y, x = np.arange(50.0, 54), np.arange(10.0, 15)
    lon, lat = np.meshgrid(x, y)
    axes = {"y": ("y", y, {"units": "degrees_north"}), "x": ("x", x, {"units": "degrees_east"})}
    xarray.Dataset({"v": (("y", "x"), lat)}, axes | in_degrees(lat, lon)).to_netcdf("a.nc")
    assert opened(patch=[1, 5]).key(lat=52) == (0, 2, 0)
    write("b.nc", 1e5 * y, 1e4 * x, {"epsg": 32632}, **in_degrees(lat, lon))
    assert_places(whole(opened("b.nc")), (lat, lon))
    assert opened("b.nc", patch=1).key(lat=52.4, lon=12.6) == (0, 2, 3)


def test_a_plane_is_moved_to_fit_the_coordinates_beside_it():
    """The file has lost the false easting."""
    y, x = 5e6 + 1e4 * np.arange(6), 1e4 * np.arange(7)
    write("a.nc", y, x, {"proj4": "+proj=tmerc +lon_0=9"}, **in_degrees(*by_pyproj("+proj=tmerc +lon_0=9", y, x + 7e3)))
    lat, lon = by_pyproj("+proj=tmerc +lon_0=9", y[2:3], x[3:4] + 7e3 + 4e3)
    assert opened(patch=1).key(lat=lat.item(), lon=lon.item()) == (0, 2, 3)


@pytest.mark.parametrize("shifts", [[0, 1, 2, 3], [0, 0, 1, 0]])
def test_a_nest_that_moves_is_read_but_never_placed(shifts):
    lon, lat = np.meshgrid(np.arange(5.0), np.arange(4.0))
    cube = ("time", "y", "x")
    places = {
        "XLAT": (cube, lat + 0 * np.reshape(shifts, (4, 1, 1))),
        "XLONG": (cube, lon + np.reshape(shifts, (4, 1, 1))),
    }
    nest = xarray.Dataset({"v": (cube, np.ones((4, 4, 5)))}, {"time": xarray.date_range("2020", periods=4)} | places)
    nest.to_netcdf("a.nc")
    assert whole(opened(computed=None), "a").sum() == 20
    for keys in (
        {},
        {"computed": None, "split": {"weight": "area"}},
        {"computed": None, "split": {"region": {"lat": [0, 2]}}},
    ):
        with pytest.raises(gridstream.Error, match="moves"):
            opened(**keys)
    assert "moves" in cli("convert", "a.nc", "-o", "cache.zarr", status=None).stderr
    assert "or be frozen" in cli("check", "a.nc").stderr  # Before any training is spent.


def write_longitudes(lon):
    axes = {
        "lat": ("lat", [3.0, 1, -1, -3], {"units": "degrees_north"}),
        "lon": ("lon", lon, {"units": "degrees_east"}),
    }
    xarray.Dataset({"v": (("lat", "lon"), np.tile(lon, (4, 1)))}, axes).to_netcdf("a.nc")


@pytest.mark.parametrize("lon", [np.r_[0:21:2, 340:360:2], np.r_[-180:-170:2, 150:180:2][::-1], np.r_[0:9:2, 358]])
def test_two_parts_across_the_seam_are_one_piece(lon):
    write_longitudes(lon.astype("f4"))
    data = opened(computed=["anemoi.longitude", "area_weight"])
    row = whole(data, "a")[0, 0]
    assert sorted(row) == sorted(lon)
    assert set(np.diff(row) % 360) in ({2}, {358})
    np.testing.assert_array_equal(whole(data)[0, 0], row)
    np.testing.assert_allclose(whole(data)[1], 1, atol=1e-3)


def test_no_patch_or_area_spans_any_other_hole():
    write_longitudes(np.r_[0:10:2, 100:110:2].astype("f4"))
    with pytest.raises(gridstream.Error, match="no cells between 8 and 100"):
        opened(patch=2)
    np.testing.assert_allclose(whole(opened(computed=["area_weight"], split={"region": {"lon": [0, 9]}})), 1, atol=1e-3)


@pytest.mark.parametrize("spacing", [1 / 30, 0.025, 0.015])
def test_rounded_coordinates_hide_no_hole(spacing):
    cells = np.arange(60) * spacing
    write_longitudes(np.r_[cells, 100 + cells].round(2))
    with pytest.raises(gridstream.Error, match=r"no cells between .* and 100"):
        opened(patch=2)


@pytest.mark.parametrize("spacing", [1 / 30, 0.025])
def test_rounded_coordinates_are_joined_across_the_seam(spacing):
    cells = np.arange(60) * spacing
    write_longitudes(np.r_[cells, cells + 360 - 60 * spacing].round(2))
    row = whole(opened(computed=None), "a")[0, 0]
    assert (np.diff(row) % 360).max() < 2 * spacing


def test_patches_and_interpolation_know_the_same_holes():
    def interpolated():
        fields = {"main": {"files": "main.nc"}, "a": {"files": "a.nc", "grid": "bilinear"}}
        return gridstream.open({"field": fields})

    write_longitudes(np.r_[2:5.0])
    Path("a.nc").rename("main.nc")
    for lon in (np.r_[0, 6, 100, 106], np.r_[np.cumsum(1.1 ** np.arange(6)), 100:110]):
        write_longitudes(lon.astype("f4"))
        with pytest.raises(gridstream.Error, match="no cells between"):
            opened(patch=2)
        with pytest.raises(gridstream.Error, match="has a hole"):
            interpolated()
    write_longitudes(np.cumsum([0, 1, 3, 1, 2, 9, 3, 1, 2, 1], dtype="f4"))  # Uneven throughout.
    assert whole(opened(), "a").shape[-1] == 10
    assert next(iter(interpolated().stream()))["a"].shape[-1] == 3


def write_mesh(lat, lon, **others):
    places = {"lat": ("n_face", lat, {"units": "degrees_north"}), "lon": ("n_face", lon, {"units": "degrees_east"})}
    xarray.Dataset({"v": ("n_face", lat)}, places | others).to_netcdf("a.nc")


def test_the_mean_of_some_cells_lies_in_their_middle():
    write_mesh(np.array([10.0, 12, -5, -5, 40]), np.array([20.0, 20, 359, 3, 100]))
    job = {"batch": 1, "field": {"a": {"files": "a.nc", "subsample": {"mean": 2}}}}
    field = next(iter(gridstream.open(job).stream()))["a"]
    np.testing.assert_allclose([field.y[0], field.x[0]], [[11, -5, 40], [20, 1, 100]], atol=0.01)


def rows_not_found(data, lat, lon):
    try:
        data.key(lat=lat, lon=lon)
    except gridstream.NotFoundError as error:
        return list(error.rows)
    return []


@pytest.mark.parametrize("seed", range(3))
def test_scattered_cells_cover_the_globe_but_for_a_hole(seed):
    random = np.random.default_rng(seed)
    lat, lon = np.degrees(np.arcsin(random.uniform(-1, 1, (2, 3000)))), random.uniform(-180, 180, (2, 3000))
    kept = lat[0] < 50
    write_mesh(lat[0, kept], lon[0, kept])
    data, inside = opened(computed=None, patch=[1, 1]), lat[1] < 40
    nearest = KDTree(vectors(lat[0, kept], lon[0, kept])).query(vectors(lat[1, inside], lon[1, inside]))[1]
    np.testing.assert_array_equal(data.key(lat=lat[1, inside], lon=lon[1, inside])[:, 2], nearest)
    assert rows_not_found(data, np.full(36, 65.0), np.arange(36) * 10.0) == list(range(36))


@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.parametrize("width", [1, 0.02])
def test_a_grid_reaches_half_a_cell_past_its_edge_however_thin_its_cells(is_flat, width):
    lon, lat = np.meshgrid(width * np.arange(-150, 150), np.arange(-2.0, 3))
    lon, lat = (lon[:, 140:160], lat[:, 140:160]) if width == 1 else (lon, lat)
    if is_flat:
        write_mesh(lat.ravel(), lon.ravel())
    else:
        xarray.Dataset({"v": (("y", "x"), lat)}, in_degrees(lat, lon)).to_netcdf("a.nc")
    east = lon.max()
    places = [(0.45, 0), (2.45, 0), (0, east + 0.45 * width), (2.6, 0), (0, east + 0.6 * width), (0, 180), (60, 0)]
    assert rows_not_found(opened(computed=None, patch=[1, 1]), *np.transpose(places)) == [3, 4, 5, 6]


def probabilities(data, shape):
    """Of each origin, as the samples tell them."""
    found = np.zeros(shape)
    for batch in data.stream():
        _, rows, columns = batch.samples["key"].T
        found[rows, columns] = batch.samples["probability"]
    return found


def test_areas_weigh_patches_and_statistics_on_a_projected_grid():
    y, x = 1e6 + 4e5 * np.arange(24), 4e5 * np.arange(6.0)
    write("a.nc", y, x, {"proj4": "+proj=merc +R=6371000"})
    areas = np.cos(np.radians(by_pyproj("+proj=merc +R=6371000", y, x)[0])) ** 2
    np.testing.assert_allclose(
        whole(opened(computed=["area_weight"]))[0, 1:-1], (areas / areas.mean())[1:-1], rtol=0.01
    )
    split = {"weight": "area", "per_step": 1024}
    data = opened(computed=None, patch=1, split=split, batch=256, statistics={"weight": "area"})
    np.testing.assert_allclose(probabilities(data, areas.shape), areas / areas.sum(), rtol=0.04)
    mean = np.average(np.arange(areas.size), weights=areas.ravel())
    assert data.statistics("a")[0].mean == pytest.approx(mean, rel=0.01)


def test_each_cell_of_a_mesh_is_drawn_by_its_own_area():
    areas = np.tile([1.0, 9.0], 200)
    write_mesh(np.linspace(-60, 60, 400), np.arange(400.0) * 7 % 360, cell_area=("n_face", areas))
    data = opened(computed=None, patch=[1, 1], split={"weight": "area", "per_step": 400}, batch=400)
    samples = next(iter(data.stream())).samples
    columns = samples["key"][:, 2]
    np.testing.assert_allclose(samples["probability"], areas[columns] / areas.sum(), rtol=1e-6)
    assert np.mean(columns % 2) == pytest.approx(0.9, abs=0.05)


def test_a_state_that_was_weighed_by_nominal_latitudes_goes_on_so():
    write_tripolar()
    xarray.open_dataset("a.nc").drop_vars(["lat", "lon"]).drop_encoding().to_netcdf("nominal.nc")
    keys = {"computed": None, "patch": 2, "split": {"weight": "area", "per_step": 64}, "batch": 16}

    def keys_of(stream):
        return [batch.samples["key"].tolist() for batch in stream]

    stream = opened(**keys).stream()
    true_state = stream.state()
    state = json.loads(true_state)
    del state["job"]["areas"]
    by_cells = keys_of(stream)
    stream.restore(json.dumps(state))
    stream.restore(stream.state())
    assert keys_of(stream) == keys_of(opened("nominal.nc", **keys).stream()) != by_cells
    stream.restore(true_state)
    assert keys_of(stream) == by_cells


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ({"grid_mapping_name": "flat_earth"}, "CF has no grid mapping 'flat_earth'"),
        ({"grid_mapping_name": "polar_stereographic", "latitude_of_projection_origin": 90}, "lacks straight_vertical"),
        ({"epsg": 99999}, "EPSG:99999"),
        ({"proj4": "+proj=nonsense"}, "nonsense"),
        ({"proj4": "+proj=pipeline +step +proj=merc"}, "pipeline"),
        ({"crs_wkt": 'PROJCS["cut off'}, "cut off"),
        ({"crs": "EPSG:4326"}, "measures in degrees, and the axes in metres"),
        ({"proj4": "+proj=ortho +x_0=9e7"}, "none of its cells on the globe"),
        ({"projection": "Lambert"}, "no latitudes and longitudes, and no projection"),
    ],
)
def test_a_bad_projection_is_refused_once_a_position_is_needed(mapping, cause, capfd):
    write("a.nc", [0.0, 1e3], [0.0, 1e3], mapping)
    assert whole(opened(computed=None), "a").sum() == 6
    with pytest.raises(gridstream.Error, match=f"a.nc .*{cause}"):
        opened()
    assert not capfd.readouterr().err


@pytest.mark.parametrize("missing", [np.nan, -999])
def test_positions_that_are_all_missing_are_refused(missing):
    nowhere = np.full((3, 4), missing, "f4")
    xarray.Dataset({"v": (("y", "x"), np.ones((3, 4)))}, in_degrees(nowhere, nowhere)).to_netcdf("a.nc")
    with pytest.raises(gridstream.Error, match="all missing"):
        opened()
    with pytest.raises(gridstream.Error, match="all missing"):
        opened(computed=None, patch=1).key(lat=0, lon=0)
