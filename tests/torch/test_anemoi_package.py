"""Datasets that the anemoi-datasets package has made give what its `open_dataset` gives.

The package needs Zarr 2, so it runs in an environment of its own.
"""

import os

import numpy as np

import gridstream
from gridstream.torch import Loader
from helpers import ROOT, run

SIX_HOURS = np.timedelta64(6, "h")


def check_samples(name, theirs):
    """As anemoi trains: a normalised state, and the tendency that follows it."""
    path = f"{name}.zarr"
    tendency = [{"difference": "0h"}, {"normalise": {"std": f"{path}/statistics_tendencies_6h_stdev"}}]
    fields = {
        "plain": {"files": path, "times": ["0h", "6h"]},
        "state": {"files": path, "transform": [{"normalise": {"mean": path, "std": path}}]},
        "tendency": {"files": path, "times": ["6h"], "transform": tendency},
    }
    dates, (_, variables, members, cells) = list(theirs["dates"]), theirs["values"].shape
    mean, stdev, tendency_stdev = (theirs[key][:, None, None] for key in ("mean", "stdev", "tendency_stdev"))
    seen = []
    for batch in Loader({"field": fields, "batch": 1, "device": "cpu"}):
        seen.append(batch["plain.times"].numpy().astype("datetime64[us]")[0, 0])
        now, later = (theirs["values"][dates.index(date)] for date in (seen[-1], seen[-1] + SIX_HOURS))
        ours = {field: batch[field].numpy().reshape(-1, variables, members, cells) for field in fields}
        np.testing.assert_array_equal(ours["plain"], [now, later])
        np.testing.assert_allclose(ours["state"][0], (now - mean) / stdev, atol=1e-5)
        np.testing.assert_allclose(ours["tendency"][0], (later - now) / tendency_stdev, atol=1e-5)
    assert sorted(seen) == [date for date in dates if date + SIX_HOURS in dates]


def test_values_dates_places_and_statistics_are_those_of_open_dataset():
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests/support")}
    run(ROOT / ".envs/anemoi/bin/python", ROOT / "tests/torch/anemoi_run.py", env=environment)
    for name, steps, members in [("reduced", 7, 2), ("regular", 5, 1)]:
        theirs, reader = np.load(f"{name}.npz"), gridstream.open(f"{name}.zarr").reader()
        assert theirs["values"].shape[::2] == (steps, members)
        assert [channel.partition("[")[0] for channel in reader.channels[::members]] == list(theirs["variables"])
        assert reader.shape[2:] == (1, *theirs["field_shape"])[-2:]
        np.testing.assert_array_equal(reader[:].reshape(theirs["values"].shape), theirs["values"])
        np.testing.assert_array_equal(reader.dates, theirs["dates"])
        places = (reader.y, reader.x) if name == "reduced" else np.meshgrid(reader.y, reader.x, indexing="ij")
        np.testing.assert_array_equal(np.reshape(places, (2, -1)), [theirs["latitudes"], theirs["longitudes"]])
        check_samples(name, theirs)
