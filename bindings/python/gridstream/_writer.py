"""Stitching of tiled predictions, and forecasts."""

from types import TracebackType
from typing import Any

import numpy as np

from . import _core
from ._arrays import to_host_floats
from ._batches.samples import sample_set
from ._plain import times_of
from .errors import JobError, MisuseError, ValuesError


def attribute_value(value: Any) -> str | list[float]:
    """Numbers stay numbers. All else goes as text."""
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or array.size == 0:
        return str(value)
    return [float(number) for number in array.flat]


class Writer:
    """Stitches tiles into one dataset. `Dataset.writer` makes one.

    As a context manager it publishes at the end of the block. After an exception it leaves nothing.
    """

    def __init__(self, core: _core.Writer, job_digest: int) -> None:
        self._core: _core.Writer | None = core
        self._job_digest = job_digest
        self.published = False
        """Whether this writer has put the output in place. Of several ranks, only the last does."""

    def write(self, batch: Any, values: Any, *, lead: Any = None, member: int | None = None) -> None:
        """Takes a model's values for a batch: an array or tensor on any device.

        Its shape is (samples, members, leads, channels, rows, columns), without the members if the writer has none.
        With `lead` or `member` it holds only that one. An axis of one lead, the field's computed channels, and the
        tiles' halo may be left out.
        """
        core, samples = self._open(), sample_set(batch, self._job_digest)
        times = times_of("lead", lead)
        if len(times) > 1:
            raise JobError(f"lead: names {len(times)} times; give one, or leave it out to write all of the writer's")
        try:
            core.write(samples, to_host_floats(values), times, member)
        except MisuseError as error:
            raise ValuesError(str(error)) from None

    def publish(self) -> None:
        """Puts the output in place, or hands this rank's tiles in. Raises `MisuseError` if a tile is missing."""
        self.published = self._open().publish()
        self._core = None

    def _open(self) -> _core.Writer:
        if self._core is None:
            raise MisuseError("this writer is closed; make another")
        return self._core

    def __enter__(self) -> "Writer":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if kind is None and self._core is not None:
                self.publish()
        finally:
            self._core = None
