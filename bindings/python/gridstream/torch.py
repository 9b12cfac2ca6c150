"""Batches as PyTorch tensors."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

from ._batch import Batch
from ._dataset import Dataset, open
from ._job import Source
from ._stream import Stream
from .errors import MisuseError

__all__ = ["Loader", "Tensors"]


class Tensors(dict[str, torch.Tensor]):
    """A batch as a dict.

    Each field is there under its name, with "NAME.mask" if it has one; both are on the job's device. On the host are
    "NAME.times", "NAME.y", "NAME.x", "keys", "keys.core", "keys.probability" and "keys.padding".
    """

    batch: Batch | None = None
    """For channel names and dates, and for `Dataset.invert` and `Writer.write`. None in a copy."""


def _to_tensors(batch: Batch, copy: bool) -> Tensors:
    tensors = Tensors()
    for name, field in batch.items():
        for key, array in ((name, field), (f"{name}.mask", field.mask)):
            if array is not None:
                tensors[key] = from_dlpack(array).clone() if copy else from_dlpack(array)
        tensors[f"{name}.times"] = torch.from_numpy(field.times)
        tensors[f"{name}.y"] = torch.from_numpy(field.y)
        tensors[f"{name}.x"] = torch.from_numpy(field.x)
    samples = batch.samples
    tensors["keys"] = torch.from_numpy(np.array(samples["key"]))
    for part in ("core", "probability", "padding"):
        tensors[f"keys.{part}"] = torch.from_numpy(np.array(samples[part]))
    tensors.batch = None if copy else batch
    return tensors


class Loader(torch.utils.data.IterableDataset[Tensors]):
    """Takes the place of a `DataLoader` and its sampler: it yields whole batches, and needs no worker processes.

    `data` is a dataset, or what `gridstream.open` takes, with its options. Rank and world come from
    `torch.distributed` when the loader is first used, and the GPU from LOCAL_RANK.

    The tensors borrow one of a few slots. To keep many batches, pass `copy=True`.
    """

    def __init__(
        self,
        data: Dataset | Source,
        split: str | None = None,
        *,
        copy: bool = False,
        rank: int | None = None,
        world: int | None = None,
        **options: Any,
    ) -> None:
        if isinstance(data, Dataset) and options:
            raise TypeError(f"the dataset is open already; give {', '.join(options)} to gridstream.open")
        self.dataset = data if isinstance(data, Dataset) else open(data, **options)
        self._split, self._copy, self._rank, self._world = split, copy, rank, world
        self._opened: Stream | None = None
        self._epoch: int | None = None

    @property
    def _stream(self) -> Stream:
        if self._opened is None:
            self._opened = self.dataset.stream(self._split, rank=self._rank, world=self._world)
        return self._opened

    @property
    def epoch(self) -> int:
        """That of the next pass: the one that was set, else the one that has batches left."""
        return self._stream.current_epoch if self._epoch is None else self._epoch

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next pass. Without it, each whole pass is followed by a new epoch."""
        self._epoch = epoch

    def state_dict(self) -> dict[str, str]:
        """The position after the last batch yielded. Any rank's serves for all."""
        return {"stream": self._stream.state()}

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """The next pass over the saved epoch goes on where it stopped."""
        self._stream.restore(state["stream"])
        self._epoch = None

    def __len__(self) -> int:
        return len(self._stream)

    def __iter__(self) -> Iterator[Tensors]:
        # A generator, so that a DataLoader's worker raises this where its parent is sure to hear of it.
        if torch.utils.data.get_worker_info() is not None:
            raise MisuseError(
                "gridstream loads on threads of its own, and worker processes would repeat its samples; "
                "iterate over the Loader itself, or give the DataLoader num_workers=0 and batch_size=None"
            )
        epoch, self._epoch = self.epoch, None
        try:
            # Through map, since a loop's variable would hold each slot for one batch longer.
            yield from map(lambda batch: _to_tensors(batch, self._copy), self._stream.epoch(epoch))
        except MisuseError as error:
            if "slots" in str(error):
                raise MisuseError(f"{error} (Loader(..., copy=True) copies every batch)") from None
            raise

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_opened": None, "_epoch": self.epoch if self._opened else self._epoch}
