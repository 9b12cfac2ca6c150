"""What a poor spread costs a model: the same samples in several orders, on synthetic weather that persists."""

import statistics
from pathlib import Path
from typing import Any

import numpy as np

from harness import Bench

ROWS, COLUMNS, STEPS_PER_YEAR = 32, 64, 1460
PLANS = ("none", "block:16x32x64:1", "stagger:4x32x64:4", "stagger:2x32x64:12", "stagger:1x32x64:32", "full")
SEEDS, CHECK_EVERY = 3, 25


def write_weather(path: Path) -> None:
    """Two years at 6 h. Anomalies last about two days and drift with a wind that lasts about ten, under seasons."""
    import xarray

    random = np.random.default_rng(0)
    down, across = np.ix_(np.fft.fftfreq(ROWS), np.fft.rfftfreq(COLUMNS))
    smooth = np.exp(-((np.hypot(down, across) / 0.12) ** 2))
    anomaly, wind, maps = np.zeros_like(smooth, complex), np.zeros(2), []
    for step in range(2 * STEPS_PER_YEAR):
        wind = 0.975 * wind + 0.2 * random.standard_normal(2)
        drift = np.exp(-2j * np.pi * (down * wind[0] + across * (1 + wind[1])))
        anomaly = 0.9 * drift * anomaly + smooth * np.fft.rfft2(random.standard_normal((ROWS, COLUMNS)))
        season = np.cos(2 * np.pi * step / STEPS_PER_YEAR) * np.linspace(-1, 1, ROWS)[:, None]
        maps.append(np.fft.irfft2(anomaly) + 0.5 * season)
    times = xarray.date_range("2021-01-01", periods=len(maps), freq="6h")
    xarray.Dataset({"t": (("time", "y", "x"), np.array(maps, "f4"))}, {"time": times}).to_netcdf(path)


def train(source: Path, plan: str, seed: int) -> tuple[float, float, float]:
    """The spread, and the validation loss of one epoch: its mean over the second half, and at the end."""
    import torch
    from torch import nn
    from torch.utils.dlpack import from_dlpack

    import gridstream

    field = {"files": source, "times": [-1, 0, 1], "transform": [{"normalise": "mean_std"}]}
    splits = {
        "train": {"time": ["", "2022"], "shuffle": plan, "per_step": 16},
        "val": {"time": ["2022", ""], "shuffle": "full", "per_step": 1},
    }
    job = {"seed": seed, "batch": 32, "patch": 12, "device": "cpu", "field": {"data": field}, "split": splits}
    data = gridstream.open(job)
    held_out = torch.cat([from_dlpack(batch["data"])[~batch.samples["padding"]] for batch in data.stream("val")])

    torch.manual_seed(seed)
    torch.set_num_threads(1)
    model = nn.Sequential(nn.Conv2d(2, 12, 3), nn.GELU(), nn.Conv2d(12, 12, 3), nn.GELU(), nn.Conv2d(12, 1, 3))
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)

    def loss_on(samples: Any) -> Any:
        return nn.functional.mse_loss(model(samples[:, :2, 0]), samples[:, 2, :, 3:-3, 3:-3])

    losses = []
    for number, batch in enumerate(data.stream("train"), 1):
        optimiser.zero_grad()
        loss_on(from_dlpack(batch["data"])).backward()
        optimiser.step()
        if number % CHECK_EVERY == 0:
            with torch.no_grad():
                losses.append(float(loss_on(held_out)))
    return data.describe()["splits"][0]["spread"], statistics.mean(losses[len(losses) // 2 :]), losses[-1]


def learning(bench: Bench) -> None:
    source = bench.folder / "persistent.nc"
    write_weather(source)
    results = {plan: np.mean([train(source, plan, seed) for seed in range(SEEDS)], axis=0) for plan in PLANS}
    with bench.table("learning", "Order", "Spread", "Over the epoch's second half", "At the end") as table:
        for plan, (spread, *losses) in results.items():
            changes = (f"{loss / full - 1:+.1%}" for loss, full in zip(losses, results["full"][1:], strict=True))
            table.add(f"`{plan}`", f"{spread:.0f}", *changes)
