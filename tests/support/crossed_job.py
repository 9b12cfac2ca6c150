"""A seeded random job of two fields on synthetic files, and what its samples hold, worked out in plain NumPy.

The field "target" gives the grid and the anchors. The field "other" may lie on another grid, and hold forecast runs.
Either may have members. Times are whole hours since START.
"""

import functools
import random
from dataclasses import dataclass

import numpy as np
import xarray

START = np.datetime64("2020-01-01", "ns")
HOURS = range(0, 96, 6)
RUNS, LEADS = (0, 12, 24, 48, 60, 72, 84), range(0, 42, 6)  # The run of hour 36 is lost.
FIRST_HELD_OUT = 60
MEMBERS = 3


def dates(hours):
    return START + np.array(hours, "m8[h]")


def places_in(axis, wanted):
    """The place of each wanted coordinate, which must be one of the axis, in any convention of longitudes."""
    distances = np.abs((np.asarray(wanted)[:, None] - axis + 180) % 360 - 180)
    assert distances.min(axis=1).max() < 1e-4
    return distances.argmin(axis=1)


def interpolate(values, axis, wanted, method):
    """Along the last dimension. `axis` ascends, and goes round the globe where `wanted` passes its end."""
    position = np.interp((wanted - axis[0]) % 360 + axis[0], [*axis, axis[0] + 360], np.arange(len(axis) + 1))
    position = np.round(position, 0 if method == "nearest" else 9)
    before, share = position.astype(int) % len(axis), position % 1
    low, high = values[..., before], values[..., (before + 1) % len(axis)]
    return np.where(share == 0, low, low + share * (high - low))


@dataclass
class Field:
    """`keys` are those of the job. `cells` is [member, run, step or lead, channel, row, column], with rising axes."""

    keys: dict
    lat: np.ndarray
    lon: np.ndarray
    cells: np.ndarray

    @property
    def offsets(self):
        return [int(time.removesuffix("h")) for time in self.keys["times"]]

    @property
    def subtracts(self):
        return {"difference": "0h"} in self.keys["transform"]

    def frame(self, member, anchor, offset):
        """The index of a map in `cells`. None if there is none."""
        member = member if "samples" in self.keys else 0
        if "runs" not in self.keys:
            return (member, 0, HOURS.index(anchor + offset)) if anchor + offset in HOURS else None
        begun = [run for run in RUNS if run <= anchor - int(self.keys["delay"].removesuffix("h"))]
        if not begun or anchor + offset - begun[-1] not in LEADS:
            return None
        return member, len(begun) - 1, LEADS.index(anchor + offset - begun[-1])

    def offsets_read(self):
        return self.offsets + [0] * self.subtracts

    def write(self, name, dice):
        axes = {"number": np.arange(len(self.cells))}
        if "runs" in self.keys:
            axes["time"] = ("time", dates(RUNS), {"standard_name": "forecast_reference_time"})
            axes["step"] = ("step", dates(LEADS) - START, {"standard_name": "forecast_period"})
        else:
            axes |= {"run": [0], "time": dates(HOURS)}
        axes |= {
            "lat": ("lat", self.lat, {"units": "degrees_north"}),
            "lon": ("lon", self.lon, {"units": "degrees_east"}),
        }
        data = xarray.Dataset({v: (list(axes), self.cells[:, :, :, i]) for i, v in enumerate("ab")}, axes)
        data = data.squeeze([dim for dim in ("number", "run") if data.sizes.get(dim) == 1], drop=True)
        data = data.isel(lat=slice(None, None, dice.choice([1, -1])))
        parts = {f"{name}.nc": data}
        self.keys["files"] = f"{name}.nc"
        if "samples" in self.keys and dice.random() < 0.5:
            parts = {f"{name}_{i}.nc": data.isel(number=i, drop=True) for i in range(MEMBERS)}
            self.keys["files"] = name + "_{number}.nc"
        for path, part in parts.items():
            chunks = [dice.randint(1, size) for size in part.a.shape[:-2]]
            chunks += [-(-size // dice.randint(1, 3)) for size in part.a.shape[-2:]]
            part.to_netcdf(path, encoding={"a": {"zlib": True, "complevel": 1, "chunksizes": chunks}})


def random_field(dice, lat, lon, *, has_runs=False, **keys):
    keys |= {"times": dice.choice([["0h"], ["-6h", "0h"], ["6h"], ["6h", "12h"]]), "mask": True, "transform": []}
    if keys["times"][0] == "6h" and dice.random() < 0.6:
        keys["transform"].append({"difference": "0h"})
    keys["transform"] += dice.choice([[], ["normalise"], ["normalise"], ["normalise", {"fill": 0.5}]])
    if dice.random() < 0.5:
        keys["samples"] = ["number"]
    if has_runs:
        keys |= {"runs": "latest", "delay": dice.choice(["0h", "6h"])}
    tracks = (MEMBERS if "samples" in keys else 1, *((len(RUNS), len(LEADS)) if has_runs else (1, len(HOURS))))
    numbers = np.random.default_rng(dice.randrange(1000))
    cells = numbers.normal(size=(*tracks, 2, len(lat), len(lon))) + lat[:, None] / 20 + np.cos(np.radians(lon))
    for index in np.ndindex(tracks):  # Each map has a hole of its own.
        row, column = numbers.integers(len(lat)), numbers.integers(len(lon))
        cells[index][:, row : row + len(lat) // 4, column : column + len(lon) // 4] = np.nan
    return Field(keys, lat, lon, cells.astype("f4"))


def random_other_field(dice, lat, lon):
    grid = dice.choice(["same", "own", "nearest", "bilinear", "bilinear"])
    if grid != "same":
        columns = dice.choice([10, 45, 100])
        lat = np.linspace(-81.37, 82.11, columns // 2 + 4)
        lon = dice.choice([0.123, -179.21]) + np.arange(columns) * 360 / columns
    field = random_field(dice, lat, lon, has_runs=dice.random() < 0.5, grid=grid)
    if grid == "own":
        field.keys["margin"] = dice.randint(0, 1)
    return field


class CrossedJob:
    """Writes its files into the current folder. `keys` is the job."""

    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        rows, columns = dice.choice([(12, 24), (20, 36), (68, 72)])
        lat, lon = np.linspace(-45, 50, rows), np.arange(columns) * 360 / columns
        self.fields = {"target": random_field(dice, lat, lon), "other": random_other_field(dice, lat, lon)}
        for name, field in self.fields.items():
            field.write(name, dice)
        self.members = MEMBERS if any("samples" in field.keys for field in self.fields.values()) else 1

        self.size = [dice.randint(rows // 3, rows // 2 + 1), dice.randint(columns // 4, columns // 2)]
        patch = {"size": self.size, "wrap": dice.random() < 0.5}
        patch |= {"lat": dice.choice(["ascending", "descending"]), "lon": dice.choice(["0..360", "-180..180"])}
        self.lat = lat if patch["lat"] == "ascending" else lat[::-1]  # As keys count them.
        self.lon = lon if patch["lon"] == "0..360" else lon - 180
        self.splits = self._random_splits()
        self.keys = {
            "seed": seed,
            "batch": dice.randint(1, 3),
            "threads": dice.choice([1, 2, 64]),
            "device": "cpu",
            "patch": patch,
            "field": {name: field.keys for name, field in self.fields.items()},
            "split": self.splits,
        }

    def _random_splits(self):
        dice, cut = self.dice, str(dates(FIRST_HELD_OUT).astype("M8[h]"))
        train, val = {"time": ["", cut]}, {"time": [cut, ""]}
        if self.members > 1 and dice.random() < 0.5:
            train, val = {"select": {"number": [0, 2]}}, {"select": {"number": [1]}}
        for split in (train, val):
            if dice.random() < 0.4:
                split["region"] = dice.choice([{"lon": [200, 100]}, {"lat": [-30, 50]}])
            split["shuffle"] = dice.choice(
                ["full", "none", "local:1", "stagger:2x9x9:2", "deal:1x9x9:3", "block:3x9x20:2"]
            )
            choosing = [{}, {}, {"min_valid": 0.85}, {"importance": "other"}]
            split |= {"per_step": dice.randint(2, 3), **dice.choice(choosing)}
        if dice.random() < 0.3:
            val = {key: val[key] for key in val.keys() - {"per_step", "min_valid", "importance"}}
            val |= {"order": "tiles", "halo": dice.randint(0, 1)}
        return {"train": train, "val": val}

    def _hours_of(self, split):
        if "time" not in self.splits[split]:
            return range(1000)
        return range(FIRST_HELD_OUT) if split == "train" else range(FIRST_HELD_OUT, 1000)

    def _members_of(self, split):
        return self.splits[split].get("select", {}).get("number", range(self.members))

    def member_and_hour(self, step):
        return step % self.members, HOURS[step // self.members]

    def anchors(self, split):
        """The steps of its keys."""
        hours = self._hours_of(split)

        def is_anchor(member, hour):
            return all(
                field.frame(member, hour, offset) and hour + offset in hours and hour in hours
                for field in self.fields.values()
                for offset in field.offsets_read()
            )

        steps = [step for step in range(len(HOURS) * self.members) if is_anchor(*self.member_and_hour(step))]
        return [step for step in steps if step % self.members in self._members_of(split)]

    def training_maps(self, field):
        """[map, channel, row, column]: what reaches its `normalise`."""
        if "runs" in field.keys:
            anchors = map(self.member_and_hour, self.anchors("train"))
            frames = {field.frame(*anchor, offset) for anchor in anchors for offset in field.offsets_read()}
        else:
            hours = set(HOURS) & set(self._hours_of("train"))
            frames = {field.frame(member, hour, 0) for member in self._members_of("train") for hour in hours}
        if not field.subtracts:
            return np.array([field.cells[frame] for frame in frames], "f8")
        pairs = [(frame, (*frame[:2], frame[2] - offset // 6)) for frame in frames for offset in field.offsets]
        return np.array([field.cells[frame] - field.cells[base] for frame, base in pairs if base in frames], "f8")

    def learn(self, name, lat, lon):
        """Takes a field's statistics from these of its own cells. Returns the means and the deviations."""
        field = self.fields[name]
        maps = self.training_maps(field)[:, :, places_in(field.lat, lat)][..., places_in(field.lon, lon)]
        field.mean, field.std = (f(maps, axis=(0, 2, 3), keepdims=True)[0] for f in (np.nanmean, np.nanstd))
        return field.mean.ravel(), field.std.ravel()

    def centres(self, key, window):
        """The latitudes and longitudes of a window of a key's patch."""
        row, column, rows, columns = window
        return self.lat[key[1] + row :][:rows], self.lon[(key[2] + column + np.arange(columns)) % len(self.lon)]

    def values(self, name, step, lat, lon):
        """[time, channel, row, column] at these places, and which of them are valid."""
        field = self.fields[name]
        frame = functools.partial(field.frame, *self.member_and_hour(step))
        maps = np.array([field.cells[frame(offset)] for offset in field.offsets_read()], "f8")
        if (method := field.keys.get("grid")) in ("nearest", "bilinear"):
            maps = interpolate(maps, field.lon, lon, method).swapaxes(2, 3)
            maps = interpolate(maps, field.lat, lat, method).swapaxes(2, 3)
        else:
            maps = maps[:, :, places_in(field.lat, lat)][..., places_in(field.lon, lon)]
        if field.subtracts:
            maps = maps[:-1] - maps[-1]
        valid = ~np.isnan(maps)
        if "normalise" in field.keys["transform"]:
            maps = (maps - field.mean) / field.std
        return np.where(valid, maps, 0.5 if {"fill": 0.5} in field.keys["transform"] else np.nan), valid
