"""What each page takes for the reader's own: synthetic files in the current folder, and names such as `model`."""

import shutil
from pathlib import Path

import numpy as np
import xarray
import zarr

import synthetic
import synthetic_climate
import synthetic_regional
import synthetic_remote_sensing
from helpers import ROOT, cli, weather
from manual import blocks_of

FIRST_PAGE = "docs/start/first-model.md"


def folder(name):
    Path(name).mkdir()
    return Path(name)


def plain_files():
    """Two days in data/. The third is in today/, and under another name for t2m in ifs/."""
    cli("synth", "data", "--grid", "91x180", "--files", 3)
    today = shutil.move(max(Path("data").glob("*.nc")), folder("today"))
    xarray.load_dataset(today).rename(t2m="2t").to_netcdf(folder("ifs") / "analysis.nc")


def first_job():
    plain_files()
    (job,) = [one for one in blocks_of((ROOT / FIRST_PAGE).read_text(), FIRST_PAGE) if one.file_name == "job.toml"]
    Path("job.toml").write_text(job.text)


def events():
    first_job()
    Path("storms.csv").write_text("time,lat,lon\n2020-01-01T03:10,20,130\n2020-01-01T17:50,-15,60\n")


def frameworks():
    import lightning
    import torch

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.factor = torch.nn.Parameter(torch.zeros(1))

        def training_step(self, batch):
            return (self.factor * batch["now"] - batch["next"]).square().mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    first_job()
    return {"module": Module(), "rank": 1}


def grib():
    synthetic.analysis(Path("analysis.grib2"))


def hourly_era5():
    synthetic.hourly_era5(folder("files"))
    grib()
    return {"model": lambda inputs, forcings: inputs[:, 1] - inputs[:, 0]}


def era5():
    synthetic.era5(folder("era5"), (19, 36))
    levels = xarray.load_dataset("era5/levels.nc")[["t"]].drop_vars(["number", "expver"])
    levels.mean(["valid_time", "latitude", "longitude"]).to_netcdf("mean.nc")
    levels.std(["valid_time", "latitude", "longitude"]).to_netcdf("std.nc")


def downscaling():
    synthetic_regional.downscaling(folder("files"))
    return {"model": lambda coarse: coarse[:, :, :1]}


def radar():
    synthetic_remote_sensing.three_grids(folder("files"))
    return {"model": lambda past: past[:, -1:]}


def ensembles():
    synthetic_regional.ensemble_runs(folder("files"))
    cmip = folder("cmip")
    for number in (1, 2, 3):
        weather(seed=number)[["sst"]].rename(sst="tas").to_netcdf(cmip / f"tas_day_r{number}i1p1f1_gn_2020.nc")
    years = xarray.date_range("2019", periods=3, freq="YS")
    xarray.Dataset({"co2": ("time", [411.0, 414.0, 416.0])}, {"time": years}).to_netcdf(cmip / "co2.nc")


def climate_models():
    synthetic_climate.models_and_reanalysis(folder("files"))
    shutil.copytree(ROOT / "examples/recipes/pretrain", ".", dirs_exist_ok=True)


def anemoi():
    root = zarr.open_group("o96.zarr", mode="w", zarr_format=2)
    root.attrs.update(variables=["2t", "t_850"], field_shape=[48])
    values = np.random.default_rng(0).normal(size=(10, 2, 1, 48)).astype("f4")
    dimensions = {"_ARRAY_DIMENSIONS": ["time", "variable", "ensemble", "cell"]}
    root.create_array("data", data=values, chunks=(1, 2, 1, 48), attributes=dimensions)
    lists = {
        "dates": np.datetime64("2020-01-01", "s") + np.arange(10) * np.timedelta64(6, "h"),
        "latitudes": np.repeat(np.linspace(75, -75, 6), 8),
        "longitudes": np.tile(np.arange(8) * 45.0, 6),
        **{name: np.ones(2) for name in ("mean", "stdev", "statistics_tendencies_6h_stdev")},
    }
    for name, numbers in lists.items():
        root.create_array(name, data=numbers)


# Each function writes a page's files, and may return its names. The first page must need neither.
PREPARATIONS = {
    "README.md": plain_files,
    "docs/tasks/anemoi.md": anemoi,
    "docs/tasks/deploying.md": first_job,
    "docs/tasks/downscaling.md": downscaling,
    "docs/tasks/ensembles.md": ensembles,
    "docs/tasks/faster.md": first_job,
    "docs/tasks/frameworks.md": frameworks,
    "docs/tasks/global-model.md": hourly_era5,
    "docs/tasks/mixtures.md": climate_models,
    "docs/tasks/nowcasting.md": radar,
    "docs/tasks/predictions.md": events,
    "docs/tasks/sites.md": lambda: synthetic_regional.wind_farms(folder("files"), days=2),
    "docs/tasks/xarray.md": plain_files,
    "docs/reference/cache.md": plain_files,
    "docs/reference/channels.md": era5,
    "docs/reference/cpp.md": plain_files,
    "docs/reference/files.md": era5,
    "docs/reference/grib.md": grib,
    "docs/reference/python.md": plain_files,
    "docs/reference/statistics.md": era5,
    "docs/reference/times.md": lambda: synthetic.hourly_era5(folder("files"), days=1),
}
