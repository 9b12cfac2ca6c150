"""The recipe that docs/tasks/global-model.md goes through."""

import importlib
import re
import shutil
import sys

import numpy as np
import xarray

from helpers import ROOT, run

RECIPE = ROOT / "examples/recipes/global_forecast"


def test_a_growing_rollout_learns_and_forecasts_past_the_data(tmp_path, monkeypatch):
    out = run(sys.executable, RECIPE.with_suffix(".py"), "--folder", "work", "--epochs", 2).stdout
    assert re.findall(r"epoch (\d+): rollout to (\S+)", out) == [
        (str(epoch), f"{6 + 6 * (epoch // 2)}h") for epoch in range(6)
    ]
    first_rollout = [float(loss) for loss in re.findall(r"loss (\S+)", out[: out.index("rollout to 12h")])]
    assert first_rollout[-1] < first_rollout[0]

    source = xarray.load_dataset("work/files/surface.nc")
    shutil.rmtree("work/files")
    shutil.rmtree(".cache")
    run(sys.executable, RECIPE.with_name("global_forecast_run.py"), "--folder", "work")
    forecast = xarray.open_dataset("work/forecast.nc")
    start = np.datetime64("2023-01-11T18:00")
    np.testing.assert_array_equal(forecast.valid_time.values.ravel(), start + np.timedelta64(6, "h") * np.arange(1, 21))
    assert forecast.valid_time.values.min() > source.valid_time.values.max()
    assert forecast.t.sizes["pressure_level"] == 2
    assert forecast.t2m.units == "K"
    temperatures = forecast.t2m.values.reshape(20, 33, 64)
    assert np.isfinite(temperatures).all()

    # The same synthetic weather, a day longer, is the truth.
    monkeypatch.syspath_prepend(RECIPE.parent)
    importlib.import_module("synthetic").hourly_era5(tmp_path, days=12)
    truth = xarray.open_dataset("surface.nc").t2m.sel(valid_time=start + np.timedelta64(6, "h")).values
    persistence = source.t2m.sel(valid_time=start).values
    assert abs(temperatures[0] - truth).mean() < abs(persistence - truth).mean() / 2


def test_the_manual_shows_the_recipes_job():
    job = RECIPE.with_suffix(".toml").read_text().split("\n", 1)[1]
    assert job in (ROOT / "docs/tasks/global-model.md").read_text()
