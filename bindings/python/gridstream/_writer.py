"""Stitching of tiled predictions."""

from types import TracebackType
from typing import Any

from . import _core
from ._samples import sample_set, shaped_like
from .errors import MisuseError


class Writer:
    """Stitches tiles into one dataset. `Dataset.writer` makes one.

    As a context manager it publishes at the end of the block. After an exception it leaves nothing.
    """

    def __init__(self, core: _core.Writer, like: str, job_digest: int) -> None:
        self._core: _core.Writer | None = core
        self._like = like
        self._job_digest = job_digest

    def write(self, batch: Any, values: Any) -> None:
        """Takes a model's values for a batch: an array or tensor of the field's shape, on any device."""
        samples = sample_set(batch, self._job_digest)
        self._open().write(samples, shaped_like(batch, self._like or next(iter(batch)), values))

    def publish(self) -> None:
        """Puts the output in place. Raises `MisuseError` if a tile is missing."""
        self._open().publish()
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
