"""Synthetic files for the recipes that have several grids, or forecast runs. They say nothing about the weather."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray
from numpy.typing import NDArray

START = np.datetime64("2023-01-01", "ns")
EARTH_RADIUS = 6_371_229
PARALLEL, MERIDIAN = 38.5, 262.5
LAPSE_RATE = 6.5e-3
DRIFT_PER_DAY = 1.5


def _hours(values: Any) -> NDArray[np.timedelta64]:
    return np.array(values, "m8[h]").astype("m8[ns]")


def _weather(hour: Any, lat: Any, lon: Any) -> Any:
    return (280 + 6 * np.sin(0.9 * lat + hour / 11) * np.cos(0.7 * lon - hour / 7)).astype("f4")


def _degrees(lat: Any, lon: Any) -> dict[str, Any]:
    return {
        "latitude": ("latitude", lat, {"units": "degrees_north"}),
        "longitude": ("longitude", lon, {"units": "degrees_east"}),
    }


def _lambert_grid(rows: int, columns: int) -> xarray.Dataset:
    """Cells of 3 km on a cone that touches the globe along one parallel."""
    y, x = 3e3 * np.arange(rows), 3e3 * np.arange(columns) - 900e3
    cone = np.sin(np.radians(PARALLEL))
    to_parallel = EARTH_RADIUS / np.tan(np.radians(PARALLEL))
    down, across = np.meshgrid(to_parallel - y, x, indexing="ij")
    stretch = np.tan(np.radians(45 + PARALLEL / 2)) * (to_parallel / np.hypot(down, across)) ** (1 / cone)
    lat, lon = 2 * np.degrees(np.arctan(stretch)) - 90, MERIDIAN + np.degrees(np.arctan2(across, down)) / cone
    mapping = {
        "grid_mapping_name": "lambert_conformal_conic",
        "standard_parallel": PARALLEL,
        "latitude_of_projection_origin": PARALLEL,
        "longitude_of_central_meridian": MERIDIAN,
    }
    axes = {
        "y": ("y", y, {"units": "m", "standard_name": "projection_y_coordinate"}),
        "x": ("x", x, {"units": "m", "standard_name": "projection_x_coordinate"}),
        "latitude": (("y", "x"), lat, {"units": "degrees_north"}),
        "longitude": (("y", "x"), lon, {"units": "degrees_east"}),
    }
    return xarray.Dataset({"projection": ((), 0, mapping)}, axes)


def downscaling(folder: Path, days: int = 5) -> None:
    hours = np.arange(0, 24 * days, 6)
    lat, lon = np.arange(55, 20, -0.25), np.arange(230, 290, 0.25)
    t2m = _weather(hours[:, None, None], lat[:, None], lon)
    dimensions = ("valid_time", "latitude", "longitude")
    coarse = {
        "t2m": (dimensions, t2m, {"units": "K"}),
        "u10": (dimensions, np.gradient(t2m, axis=1), {"units": "m s-1"}),
    }
    xarray.Dataset(coarse, {"valid_time": START + _hours(hours), **_degrees(lat, lon)}).to_netcdf(folder / "era5.nc")

    grid = _lambert_grid(150, 200)
    height = (600 * (1 + np.sin(grid.y / 9e3) * np.cos(grid.x / 13e3))).astype("f4")
    grid.assign(orog=height.assign_attrs(units="m", grid_mapping="projection")).to_netcdf(folder / "orography.nc")
    for day, own in enumerate(hours.reshape(days, -1)):
        fine = _weather(own[:, None, None], grid.latitude.values, grid.longitude.values) - LAPSE_RATE * height.values
        data = grid.assign(t2m=(("time", "y", "x"), fine, {"units": "K", "grid_mapping": "projection"}))
        data.assign_coords(time=START + _hours(own)).to_netcdf(folder / f"fine_{day}.nc")


def ensemble_runs(folder: Path, runs: int = 12, members: int = 4) -> None:
    """Runs every 12 hours, as cfgrib writes them, whose members are too warm by more with each lead."""
    lat, lon = np.arange(60.0, 36, -1), np.arange(32.0)
    hours, leads = np.arange(0, 12 * runs + 48, 6), np.arange(0, 49, 6)
    truth = {
        "t2m": (("time", "latitude", "longitude"), _weather(hours[:, None, None], lat[:, None], lon), {"units": "K"})
    }
    xarray.Dataset(truth, {"time": START + _hours(hours), **_degrees(lat, lon)}).to_netcdf(folder / "analyses.nc")
    random = np.random.default_rng(0)
    for start in range(0, 12 * runs, 12):
        ahead = leads[:, None, None]
        noise = 0.3 * random.standard_normal((members, len(leads), len(lat), len(lon)))
        values = _weather(start + ahead, lat[:, None], lon) + DRIFT_PER_DAY * ahead / 24 + noise
        axes = {
            "time": ((), START + _hours(start), {"standard_name": "forecast_reference_time"}),
            "step": ("step", _hours(leads), {"standard_name": "forecast_period"}),
            "number": np.arange(members),
            **_degrees(lat, lon),
        }
        variables = {"t2m": (("number", "step", "latitude", "longitude"), values.astype("f4"), {"units": "K"})}
        xarray.Dataset(variables, axes).to_netcdf(folder / f"run_{start:03}.nc")
