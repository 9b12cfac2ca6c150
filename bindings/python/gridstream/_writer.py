"""Stitching of tiled predictions."""

from types import TracebackType
from typing import Any

from . import _core
from ._batch import Batch, to_host_floats
from .errors import MisuseError


def unwrap(batch: Any) -> Batch:
    """A batch, from itself or from what `gridstream.torch.Loader` yields."""
    found = getattr(batch, "batch", batch)
    if not isinstance(found, Batch):
        raise MisuseError("this is not a batch as a stream gave it; pass that, and not a copy")
    return found


def shaped_like(batch: Batch, field: str, values: Any) -> Any:
    array = to_host_floats(values)
    if array.shape != batch[field].shape:
        raise ValueError(f"got shape {array.shape}, and field '{field}' has {batch[field].shape}; make them equal")
    return array


class Writer:
    """Stitches tiles into one dataset. `Dataset.writer` makes one.

    As a context manager it publishes at the end of the block. After an exception it leaves nothing.
    """

    def __init__(self, core: _core.Writer, like: str) -> None:
        self._core: _core.Writer | None = core
        self._like = like

    def write(self, batch: Any, values: Any) -> None:
        """Takes a model's values for a batch: an array or tensor of the field's shape, on any device."""
        own = unwrap(batch)
        self._open().write(own._core, shaped_like(own, self._like or next(iter(own)), values))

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
