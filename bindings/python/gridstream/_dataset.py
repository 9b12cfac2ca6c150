"""Datasets."""

import json
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._batch import stream_handle
from ._job import PathLike, Recipe, Source, recipe_of
from ._offsets import written_offsets
from ._ranks import rank_and_world, ranks_spawned_here
from ._reader import Reader
from ._samples import sample_set, shaped_like
from ._stream import Stream
from ._writer import Writer
from .errors import JobError


class ChannelStatistics(NamedTuple):
    """Of the finite cells of one channel. Without any, the four numbers are NaN."""

    name: str
    count: int  # type: ignore[assignment]  # It hides tuple.count.
    mean: float
    std: float
    min: float
    max: float


class Dataset:
    """A job, opened. Its streams, readers and writers share one budget and one set of threads. `open` makes one.

    It pickles as its job, and opens its files again when it is first used on the other side. It does not survive
    `fork`.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    @cached_property
    def _core(self) -> _core.Dataset:
        # Not in __init__: a spawned process unpickles its arguments before it can choose its GPU and join the others.
        job = self._recipe.parse()
        if job.threads is None and (ranks := ranks_spawned_here()) > 1:
            job.threads = _core.cores_among(ranks)
        return _core.Dataset(job)

    def stream(
        self, split: str | None = None, *, rank: int | None = None, world: int | None = None, cuda_stream: Any = None
    ) -> Stream:
        """Computes or loads the statistics that the job needs, and allocates a ring. Default: the first split.

        Rank and world are those of `torch.distributed`, if it is initialised. `world=1` gives all samples.

        On a GPU, a slot that went out through DLPack is reused only after a wait for the whole GPU. Giving
        `cuda_stream` spares that wait. It declares that batches are used only on that stream, on the one that their
        consumer names to DLPack, and on those given to `Batch.use_on`. That does not hold for JAX.
        """
        if world is None and rank is None:
            rank, world = rank_and_world()
        elif world is None or (rank is None and world != 1):
            raise JobError("stream: give both rank and world, or neither")
        handle = 0 if cuda_stream is None else stream_handle(cuda_stream)
        core = self._core.stream(split or "", rank or 0, world, handle)
        return Stream(core, self._recipe.digest, streams_declared=cuda_stream is not None)

    def statistics(self, field: str | None = None) -> list[ChannelStatistics]:
        """Over the training split, after the transforms that precede `normalise`. Default: the first field."""
        return [ChannelStatistics(*channel.values()) for channel in self._core.statistics(field or "")]

    def invert(self, batch: Any, field: str, values: Any) -> NDArray[np.float32]:
        """Values shaped like a field of the batch, in physical units. `clip` and `fill` have no inverse."""
        samples = sample_set(batch, self._recipe.digest)
        physical: NDArray[np.float32] = shaped_like(batch, field, values).copy()
        self._core.invert(samples, field, physical)
        return physical

    def computed(self, batch: Any, field: str, times: Any) -> NDArray[np.float32]:
        """A field's computed channels for the batch's samples, subsampled and transformed, at any `times`.

        Those are written as in a job, and may lie past the data. The result has them and the computed channels in
        place of the field's own.
        """
        samples = sample_set(batch, self._recipe.digest)
        count, cells = self._core.computed(samples, field, written_offsets(times))
        size, _, *rest = batch[field].shape
        is_points = len(rest) == 2
        shape = (size, count, rest[0], -1) if is_points else (size, count, -1, *rest[1:])
        return np.frombuffer(cells, np.float32).reshape(shape)

    def reader(self, field: str | None = None, split: str | None = None) -> Reader:
        """For windows of physical values: `data.reader()[0, :, 100:200, 300:400]`."""
        return Reader(self._core.reader(field or "", split or ""))

    def writer(
        self, path: PathLike, like: str | None = None, *, blend: bool = False, restore_missing: bool = True
    ) -> Writer:
        """Stitches values for a split of tiles into NetCDF-4, or into Zarr if `path` ends in ".zarr".

        The values have the shape and the transforms of the field `like`. Halos are cropped, or with `blend` faded
        into each other. Cells that the field lacks are missing again, unless `restore_missing` is false.
        """
        return Writer(
            _core.Writer(self._core, path, like or "", blend, restore_missing), like or "", self._recipe.digest
        )

    def describe(self, world: int = 1) -> dict[str, Any]:
        """Shapes, epochs, shuffle plans and the memory plan, for `world` ranks, as `check --json` prints them."""
        plan: dict[str, Any] = json.loads(self._core.describe(world))
        return plan

    def __reduce__(self) -> tuple[type["Dataset"], tuple[Recipe]]:
        return Dataset, (self._recipe,)

    def __repr__(self) -> str:
        plan = self.describe()
        lines = [f"<gridstream.Dataset on {plan['device']}, within {plan['memory']['budget_bytes'] / 2**20:.0f} MiB"]
        for split in plan["splits"]:
            lines.append(f"  split {split['name']}: {split['samples_per_epoch']} samples, shuffle {split['shuffle']}")
        for field in plan["splits"][0]["fields"]:
            names = ", ".join(repr(name) for name in field["channels"][:6]) + ", ..." * (len(field["channels"]) > 6)
            lines.append(f"  field {field['name']}: {field['dtype']}{field['shape']} of {names}")
        return "\n".join(lines) + ">"


def open(source: Source, **options: Any) -> Dataset:
    """Opens a job, reading metadata only. `source` is one of:

    - A job file, "job.toml". The options seed, batch, device, threads, memory and patch (its size) override it.
    - A dict with the keys of a job file.
    - Data: a file, glob, folder or Zarr store, or a list of them. The job then has one field, "data", and one split,
      "train". The options are the keys of a job, a field and a split, and also `steps=N` and `normalise=True`.
    """
    data = Dataset(recipe_of(source, options))
    _ = data._core  # What is wrong with the job is said here.
    return data
