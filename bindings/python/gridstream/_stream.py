"""Streams of batches."""

import contextlib
import gc
import json
from collections.abc import Iterator
from typing import Any

from . import _core
from ._batches.batch import Batch
from ._batches.origin import Origin
from ._jax import while_jax_works
from .errors import MisuseError


class Stream:
    """One rank's batches of one split, prepared ahead in the background. `Dataset.stream` makes one."""

    def __init__(self, core: _core.Stream, origin: Origin, *, streams_declared: bool = False) -> None:
        self._core = core
        self._origin = origin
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

    def metrics(self) -> dict[str, Any]:
        """What the stream has done since the first batch was asked for, under the keys of `gridstream bench --json`.

        `stall_fraction` is the share of the time that the program waited for data, after the first batch. `bottleneck`
        is "step" if the loader keeps up, and otherwise "read", "decode", "gather", "copy" or "kernel".
        """
        metrics: dict[str, Any] = json.loads(self._core.metrics())
        return metrics

    def _take(self) -> _core.Batch | None:
        """A MisuseError says that every slot is held. That may be only by steps that JAX has queued, or by garbage."""
        with contextlib.suppress(MisuseError):
            return self._core.next()
        for _ in while_jax_works():
            with contextlib.suppress(MisuseError):
                return self._core.next()
        gc.collect()
        return self._core.next()

    def _next(self, epoch: int) -> Batch | None:
        core = self._take()
        self._epoch_begun = epoch
        if core is None:
            return None
        origin = self._origin.parts[core.part()] if self._origin.parts else self._origin
        return Batch(core, origin, streams_declared=self._streams_declared)

    def __repr__(self) -> str:
        return f"<gridstream.Stream: {len(self)} batches an epoch>"
