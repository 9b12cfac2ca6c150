"""Datasets."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import stream_handle
from ._batches.batch import Batch
from ._batches.origin import Origin
from ._batches.samples import part_number, sample_set
from ._job import PathLike, Recipe, Source, recipe_of
from ._keys import count_rows, key_array, queries_of
from ._plain import times_of
from ._ranks import group_of_slice, name_of_run, ranks_spawned_here
from ._reader import Reader
from ._sources.placeholders import is_own_source
from ._statistics import ChannelStatistics, Climatology, channel_statistics
from ._stream import Stream
from ._writer import Writer, attribute_value
from .errors import JobError


class Dataset:
    """A job, opened. Its streams, readers and writers share one budget and one set of threads. `open` makes one.

    It pickles as its job, and opens its files again when it is first used on the other side. It does not survive
    `fork`.

    Of a mixture, streams take batches from all parts, and a method that is given a batch asks the part that it is from.
    Everything else, such as statistics and writers, is asked of one `part`.
    """

    def __init__(self, recipe: Recipe, part_number: int | None = None) -> None:
        self._recipe = recipe
        self._part_number = part_number  # It is that part of the recipe's mixture.

    @cached_property
    def _origin(self) -> Origin:
        # Not in __init__: a spawned process unpickles its arguments before it can choose its GPU and join the others.
        with self._recipe.with_sources() as recipe:
            job = recipe.parse()
            if job.threads is None and (ranks := ranks_spawned_here()) > 1:
                job.threads = _core.cores_among(ranks)
            whole = Origin(_core.Dataset(job), self._recipe.digest)
        return whole if self._part_number is None else list(whole.parts.values())[self._part_number]

    @cached_property
    def _parts(self) -> dict[str, "Dataset"]:
        parts = {}
        for name, origin in self._origin.parts.items():
            parts[name] = Dataset(self._recipe, origin.part_number)
            parts[name]._origin = origin
        return parts

    @property
    def parts(self) -> list[str]:
        """The names of a mixture's parts. Empty for any other job."""
        return list(self._parts)

    def part(self, name: str) -> "Dataset":
        """One part of a mixture, with its share of the budget."""
        if name not in self._parts:
            self._origin.core.part(name)  # It raises the error that lists the parts.
        return self._parts[name]

    def _samples_of(self, batch: Any) -> tuple[Origin, _core.SampleSet]:
        """The dataset that a batch is from, which is this or one of its parts, and the batch's samples."""
        parts = list(self._origin.parts.values())
        origin = parts[min(part_number(batch), len(parts) - 1)] if parts else self._origin
        return origin, sample_set(batch, origin.digest)

    def stream(
        self,
        split: str | None = None,
        *,
        rank: int | None = None,
        world: int | None = None,
        cuda_stream: Any = None,
        keys: Any = None,
        shuffle: bool = False,
    ) -> Stream:
        """Computes or loads the statistics that the job needs, and allocates a ring.

        By default the split is the first that is not held out.

        Rank and world are those of `torch.distributed`, if it is initialised. `world=1` gives all samples. With a
        `slice`, they count the groups of processes that share a sample: by default, neighbouring ranks.

        With `keys`, every epoch is those samples: in that order, or with `shuffle` in a new one each time. The last
        batches are filled up with `padding`.

        On a GPU, a slot that went out through DLPack is reused only after a wait for the whole GPU. Giving
        `cuda_stream` spares that wait. It declares that batches are used only on that stream, on the one that their
        consumer names to DLPack, and on those given to `Batch.use_on`. That does not hold for JAX.
        """
        if world is None and rank is None:
            rank, world = group_of_slice(*self._origin.core.slice())
        elif world is None or (rank is None and world != 1):
            raise JobError("stream: give both rank and world, or neither")
        handle = 0 if cuda_stream is None else stream_handle(cuda_stream)
        if keys is None and shuffle:
            raise JobError("stream: shuffle=True is for given keys; a split's order is set by its `shuffle` in the job")
        if keys is None:
            core = self._origin.core.stream(split or "", rank or 0, world, handle)
        else:
            core = self._origin.core.stream_of(key_array(keys), split or "", rank or 0, world, handle, shuffle)
        return Stream(core, self._origin, streams_declared=cuda_stream is not None)

    def key(
        self,
        *,
        time: Any = None,
        step: Any = None,
        lat: Any = None,
        lon: Any = None,
        y: Any = None,
        x: Any = None,
        split: str | None = None,
        labels: Mapping[str, object] | None = None,
    ) -> Any:
        """The key of the patch that is centred on a place, or as near as the region allows.

        `time` is the anchor: a date, "first" or "last". `y` and `x` are in the units of the grid's own axes. What has
        only one choice may be left out. `labels` name the member or the site. Default: the first split that has it.

        Single values give (step, row, column). Arrays, such as the columns of a table of events, give an array of
        [rows, 3]. If the data has no sample for some rows, the `NotFoundError` lists them as its `rows`.
        """
        places, labels = {"time": time, "step": step, "lat": lat, "lon": lon, "y": y, "x": x}, labels or {}
        rows = count_rows({**places, **{f"labels[{name!r}]": label for name, label in labels.items()}})
        if rows is None:
            return tuple(self._origin.core.key(queries_of(places, labels, 1)[0], split or ""))
        keys = self._origin.core.keys(queries_of(places, labels, rows), split or "")
        return np.frombuffer(keys, np.int64).reshape(rows, 3)

    def batch(self, keys: Any, split: str | None = None) -> Batch:
        """The samples of a list of keys (step, row, column), transformed, as one batch of their number.

        Any patch at an anchor of the split may be asked for. Default: the first split that has them all.
        """
        return Batch(self._origin.core.batch(key_array(keys), split or ""), self._origin)

    def statistics(self, field: str | None = None) -> list[ChannelStatistics]:
        """Over the training split, after the transforms that precede `normalise`. Default: the first field."""
        return [channel_statistics(channel) for channel in self._origin.core.statistics(field or "")]

    def climatology(self, field: str | None = None) -> Climatology:
        """What the field's `anomaly` subtracts, computed or loaded. Default: the first field."""
        maps = self._origin.core.climatology(field or "")
        return Climatology(maps.periods, Reader(maps.means))

    def invert(
        self, batch: Any, field: str, values: Any, *, leads: Any = None, previous: Any = None, as_numpy: bool = True
    ) -> Any:
        """A model's values for a field of the batch, in physical units, as float32. `clip` and `fill` have no inverse.

        Their shape is (samples, members, times, channels, rows, columns). The members may be left out, and then one
        time; so may the computed channels, and a halo. `leads` says which times they are, if not the field's own.

        A `difference` is added to the data's values, or to `previous`: a rollout's last state, in physical units.

        With `as_numpy=False`, a tensor of PyTorch or JAX stays one, on its device, and gradients pass through.
        """
        origin, samples = self._samples_of(batch)
        return origin.converter.convert(
            "invert", samples, field, values, leads=leads, previous=previous, as_numpy=as_numpy
        )

    def transform(
        self,
        batch: Any,
        field: str,
        values: Any,
        *,
        leads: Any = None,
        previous: Any = None,
        as_numpy: bool = True,
        restore_missing: bool = True,
    ) -> Any:
        """The reverse of `invert`: physical values as the field would give them, to feed a rollout's next step.

        In channels that have a `fill` or a `mask`, cells where the batch's field is missing become missing, and so get
        their fill, unless `restore_missing` is false. A time that the field lacks goes by its last one.
        """
        origin, samples = self._samples_of(batch)
        return origin.converter.convert(
            "transform",
            samples,
            field,
            values,
            leads=leads,
            previous=previous,
            as_numpy=as_numpy,
            restore_missing=restore_missing,
        )

    def put_back(self, batch: Any, field: str, values: Any) -> NDArray[np.float32]:
        """Physical values of a field, such as those of `invert`, with the flips and turns of `augment` undone."""
        origin, samples = self._samples_of(batch)
        return origin.put_back(samples, field, values)

    def _shape(self, batch: Any, field: str) -> tuple[int, ...]:
        """That of a field of the batch, or of an output."""
        if field in batch:
            return tuple(batch[field].shape)
        origin, samples = self._samples_of(batch)
        return origin.shape(samples, field)

    def core_mask(self, batch: Any, field: str) -> NDArray[np.bool_]:
        """True for the cells that count: over an epoch of tiles, each once. It broadcasts against the field."""
        origin, samples = self._samples_of(batch)
        return origin.core_mask(samples, field, self._shape(batch, field))

    def computed(self, batch: Any, field: str, times: Any) -> NDArray[np.float32]:
        """A field's computed channels for the batch's samples, subsampled and transformed, at any `times`.

        Those are written as in a job, and may lie past the data. The result has them and the computed channels in
        place of the field's own.
        """
        origin, samples = self._samples_of(batch)
        offsets = times_of("times", [] if times is None else times)
        count, cells = len(offsets), origin.core.computed(samples, field, offsets)
        size, _, *rest = self._shape(batch, field)
        is_points = len(rest) == 2
        shape = (size, count, rest[0], -1) if is_points else (size, count, -1, *rest[1:])
        return np.frombuffer(cells, np.float32).reshape(shape)

    def reader(self, field: str | None = None, split: str | None = None) -> Reader:
        """For windows of physical values: `data.reader()[0, :, 100:200, 300:400]`."""
        return Reader(self._origin.core.reader(field or "", split or ""))

    def writer(
        self,
        path: PathLike,
        like: str | None = None,
        *,
        blend: bool = False,
        restore_missing: bool = True,
        leads: Any = None,
        members: int | None = None,
        physical: bool = False,
        attributes: Mapping[str, Any] | None = None,
        run: str | None = None,
    ) -> Writer:
        """Stitches a model's values into NetCDF-4, or into Zarr if `path` ends in ".zarr".

        The values have the variables of the field `like`, and its transforms unless they are `physical`. Halos are
        cropped, or with `blend` faded into each other. Cells that the field lacks are missing again, unless
        `restore_missing` is false. `attributes` are texts and numbers for the file.

        `leads`, written as a field's `times`, make it a forecast: they need no data, and the file holds just the
        anchors that were written. `members` gives the values and the file an axis for an ensemble.

        Where ranks share a stream, each makes a writer for the same path, and the last to finish publishes. `run` is a
        text that they share and no earlier run had; it is needed unless `torch.distributed`, `srun`, Open MPI or Cray's
        PALS has started them.
        """
        options = _core.WriterOptions()
        options.like, options.blend, options.restore_missing = like or "", blend, restore_missing
        options.members, options.physical, options.run = members, physical, run or name_of_run()
        options.attributes = {name: attribute_value(value) for name, value in (attributes or {}).items()}
        options.set_leads(times_of("leads", leads))
        return Writer(_core.Writer(self._origin.core, path, options), self._origin.digest)

    def freeze(self, path: PathLike) -> None:
        """Writes one NetCDF file with all that a model needs of this job at inference. `open_frozen` opens it.

        It holds the job, each field's channels, units and grid, the numbers of the transforms, and the static channels.
        It appears whole or not at all, and replaces only a frozen job. Of several ranks, let one call it.
        """
        _core.freeze(self._origin.core, path)

    def describe(self, world: int = 1) -> dict[str, Any]:
        """Shapes, epochs, shuffle plans and the memory plan, for `world` ranks, as `check --json` prints them."""
        plan: dict[str, Any] = json.loads(self._origin.core.describe(world))
        return plan

    def __reduce__(self) -> tuple[type["Dataset"], tuple[Recipe, int | None]]:
        return Dataset, (self._recipe, self._part_number)

    def __repr__(self) -> str:
        plan = self.describe()
        if self.parts:
            shares = ", ".join(f"{name} at weight {part['weight']:g}" for name, part in plan["mix"].items())
            return f"<gridstream.Dataset on {plan['device']}: a mixture of {shares}>"
        lines = [f"<gridstream.Dataset on {plan['device']}, within {plan['memory']['budget_bytes'] / 2**20:.0f} MiB"]
        for split in plan["splits"]:
            lines.append(f"  split {split['name']}: {split['samples_per_epoch']} samples, shuffle {split['shuffle']}")
        for field in plan["splits"][0]["fields"]:
            names = ", ".join(repr(name) for name in field["channels"][:6]) + ", ..." * (len(field["channels"]) > 6)
            lines.append(f"  field {field['name']}: {field['dtype']}{field['shape']} of {names}")
        return "\n".join(lines) + ">"


def open(source: Source, **options: Any) -> Dataset:
    """Opens a job, reading metadata only. `source` is one of:

    - A job file, "job.toml". The options seed, batch, device, threads, memory, patch (its size) and slice override it.
    - A dict with the keys of a job file.
    - Data: a file, glob, folder or Zarr store, or a list of them. The job then has one field, "data", and one split,
      "train". The options are the keys of a job, a field and a split, and also `steps=N` and `normalise=True`.

    Wherever files stand, so may an `xarray.Dataset` or `DataArray`, in memory or lazy, or a store of zarr-python.

    `slice=(1, 4)` or `slice=(1, (2, 2))` takes the second of four windows of each patch.
    """
    data = Dataset(recipe_of(source, options))
    _ = data._origin  # What is wrong with the job is said here.
    return data


def open_frozen(
    path: PathLike,
    files: Mapping[str, Any],
    *,
    split: Mapping[str, Any] | None = None,
    part: str | None = None,
    **options: Any,
) -> Dataset:
    """Opens a frozen job on new files. It needs neither the training data nor a cache, and computes no statistics.

    `files` gives some fields their files: {"state": "today/*.nc"}. In place of those it takes a dict of the keys that
    describe them, where `vars` gives the stored names that differ: {"files": "ifs/*.grib2", "vars": {"t2m": "2t"}}.
    Fields that need files and get none are outputs: no batch holds them, but `invert` and the writer work on them.

    `split` has keys for the job's one split, such as `region` and `halo`. `part` names one of a frozen mixture. The
    options are those that `open` takes beside a dict.
    """
    if not isinstance(files, Mapping) or is_own_source(files):
        raise JobError('open_frozen: files names each field that gets some; write it like {"state": "today/*.nc"}')
    fields = {
        name: keys if isinstance(keys, Mapping) and not is_own_source(keys) else {"files": keys}
        for name, keys in files.items()
    }
    return open({"frozen": path, "frozen_part": part, "field": fields, "split": {"new": split or {}}}, **options)
