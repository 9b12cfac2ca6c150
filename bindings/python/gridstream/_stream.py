"""Streams of batches."""

import gc
from collections.abc import Iterator

from . import _core
from ._batch import Batch
from .errors import MisuseError


class Stream:
    """One rank's batches of one split, prepared ahead in the background. `Dataset.stream` makes one."""

    def __init__(self, core: _core.Stream) -> None:
        self._core = core

    def epoch(self, number: int) -> Iterator[Batch]:
        """The batches of an epoch. After `restore`, the saved epoch goes on where it stopped."""
        self._core.set_epoch(number)
        return iter(self._next, None)

    def __iter__(self) -> Iterator[Batch]:
        """The batches of `current_epoch`, so that each whole pass is a new epoch."""
        return self.epoch(self.current_epoch)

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

    def _next(self) -> Batch | None:
        try:
            core = self._core.next()
        except MisuseError:
            gc.collect()  # The slots may be held only by garbage.
            core = self._core.next()
        return None if core is None else Batch(core)

    def __repr__(self) -> str:
        return f"<gridstream.Stream: {len(self)} batches an epoch>"
