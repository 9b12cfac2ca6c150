"""Streams of batches."""

import gc
from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import _core
from ._batch import Batch
from .errors import MisuseError

if TYPE_CHECKING:
    from ._dataset import Dataset


class Stream:
    """One rank's batches of one split, prepared ahead in the background. `Dataset.stream` makes one."""

    def __init__(self, core: _core.Stream, dataset: "Dataset", *, streams_declared: bool = False) -> None:
        self._core = core
        self._dataset = dataset
        self._streams_declared = streams_declared
        self._epoch_begun: int | None = None  # Once a pass has taken a batch.

    def epoch(self, number: int) -> Iterator[Batch]:
        """The batches of an epoch. After `restore`, the saved epoch goes on where it stopped."""
        self._core.set_epoch(number)
        self._epoch_begun = None
        return iter(lambda: self._next(number), None)

    def __iter__(self) -> Iterator[Batch]:
        """Each pass is a new epoch, even if the last was broken off. After `restore`, it goes on from there."""
        return self.epoch(self._epoch_of_next_pass)

    @property
    def _epoch_of_next_pass(self) -> int:
        return self.current_epoch if self._epoch_begun is None else self._epoch_begun + 1

    def __len__(self) -> int:
        """The batches in an epoch: the same for every rank."""
        return self._core.batches_per_epoch()

    @property
    def current_epoch(self) -> int:
        """The epoch that has batches left: where a training loop starts after `restore`."""
        return self._core.current_epoch()

    def state(self) -> str:
        """A short JSON text that holds the position after the last batch handed out."""
        return self._core.state()

    def restore(self, state: str) -> None:
        """Goes to a saved position at no cost, with any number of ranks."""
        self._core.restore(state)
        self._epoch_begun = None

    def _next(self, epoch: int) -> Batch | None:
        try:
            core = self._core.next()
        except MisuseError:
            gc.collect()  # The slots may be held only by garbage.
            core = self._core.next()
        self._epoch_begun = epoch
        return None if core is None else Batch(core, self._dataset, streams_declared=self._streams_declared)

    def __repr__(self) -> str:
        return f"<gridstream.Stream: {len(self)} batches an epoch>"
