"""A tensor of a batch, with its channels, times and coordinates."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import Array, to_dates
from .origin import Origin


class LabelledArray(Array):
    """All of a `Field` but its way into xarray, which is built on this."""

    def __init__(self, batch: _core.Batch, name: str, origin: Origin, *, streams_declared: bool) -> None:
        super().__init__(batch, batch.field(name), _core.Part.data, streams_declared=streams_declared)
        self._origin = origin

    @property
    def mask(self) -> Array | None:
        """True where a cell was valid before any `fill`. None unless the field asks for it."""
        if not self._tensor.has_mask:
            return None
        return Array(self._batch, self._tensor, _core.Part.mask, streams_declared=self._streams_declared)

    @property
    def channels(self) -> list[str]:
        return self._tensor.channels

    @property
    def units(self) -> list[str]:
        """Of each channel's physical values, before any transform. Empty text where the files give none."""
        return self._tensor.units

    @property
    def kinds(self) -> list[str]:
        """For each channel: "class", a vector's part ("eastward", "northward", "along_x", "along_y"), or empty text."""
        return self._tensor.kinds

    @property
    def calendar(self) -> str:
        return self._tensor.calendar

    @property
    def times(self) -> NDArray[np.int64]:
        """(samples, times): microseconds since 1970 in `calendar`. The lowest int64 stands for no date."""
        return np.frombuffer(self._tensor.times, np.int64).reshape(self.shape[:2])

    @property
    def dates(self) -> NDArray[Any]:
        """The same as datetime64, or as ISO text where NumPy lacks the calendar."""
        return to_dates(self.times, self.calendar)

    @property
    def runs(self) -> NDArray[Any] | None:
        """(samples, times): when each map's forecast run began, like `dates`. None unless the field has `runs`."""
        starts = np.frombuffer(self._tensor.runs, np.int64)
        return to_dates(starts.reshape(self.shape[:2]), self.calendar) if starts.size else None

    @property
    def leads(self) -> NDArray[np.timedelta64] | None:
        """(samples, times): how long after that each map is valid."""
        leads = np.frombuffer(self._tensor.leads, "timedelta64[us]")
        return leads.reshape(self.shape[:2]) if leads.size else None

    @property
    def y(self) -> NDArray[np.float64]:
        """(samples, rows), or (samples, points) with NaN for padding. On a flat grid, the latitude of each cell."""
        return np.frombuffer(self._tensor.y, np.float64).reshape(self.shape[0], -1)

    @property
    def x(self) -> NDArray[np.float64]:
        """(samples, columns), or (samples, points). On a flat grid, the longitude of each cell."""
        return np.frombuffer(self._tensor.x, np.float64).reshape(self.shape[0], -1)

    @property
    def core(self) -> NDArray[np.bool_]:
        """True for the cells that count: over an epoch of tiles, each once. It broadcasts against the field."""
        return self._origin.core_mask(self._batch.sample_set(), self._tensor.name, self.shape)
