"""Direct reads of physical values."""

import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import to_dates

Part = SupportsIndex | slice


class Reader:
    """One field over one split, as an array (steps, channels, rows, columns) that reads only what is asked for.

    It gives float32 in physical units, with no transforms. Index it with numbers and slices. It counts from the start
    of its split's times and region, so its indices are not a sample's key: see `index_of` and `key_of`.
    """

    def __init__(self, core: _core.Reader) -> None:
        self._core = core
        self.shape = tuple(core.shape())
        self.channels = core.channels()
        self.calendar = core.calendar()
        self.times: NDArray[np.int64] = np.frombuffer(core.times(), np.int64)
        """Microseconds since 1970 in `calendar`. Empty where there are no dates."""
        self.y: NDArray[np.float64] = np.frombuffer(core.y(), np.float64)
        self.x: NDArray[np.float64] = np.frombuffer(core.x(), np.float64)

    @property
    def dates(self) -> NDArray[Any]:
        """The times as datetime64, or as ISO text where NumPy lacks the calendar."""
        return to_dates(self.times, self.calendar)

    def index_of(self, key: Iterable[SupportsIndex]) -> tuple[int, int, int]:
        """The step, row and column at which this reader has the first cell of a key's patch, at its anchor."""
        step, _, row, column = self._core.index_of(*map(operator.index, key))
        return step, row, column

    def key_of(self, step: int, row: int, column: int) -> tuple[int, int, int]:
        """The key of the patch that begins at these indices."""
        indices = [self._cells(part, axis)[0] for axis, part in enumerate((step, 0, row, column))]
        key_step, key_row, key_column = self._core.key_of(indices)
        return key_step, key_row, key_column

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> NDArray[np.float32]:
        parts = list(index) if isinstance(index, tuple) else [index]
        gap = next((i for i, part in enumerate(parts) if part is ...), None)
        if gap is not None:
            parts[gap : gap + 1] = [slice(None)] * (5 - len(parts))
        if len(parts) > 4:
            raise IndexError("a reader has 4 axes: steps, channels, rows and columns")
        parts += [slice(None)] * (4 - len(parts))
        cells = [self._cells(part, axis) for axis, part in enumerate(parts)]
        out = np.empty([len(each) for each in cells], np.float32)
        if out.size > 0:
            self._fill(out, cells)
        return out.reshape([len(each) for each, part in zip(cells, parts, strict=True) if isinstance(part, slice)])

    def _cells(self, part: Part, axis: int) -> range:
        whole = range(self.shape[axis])
        if isinstance(part, slice):
            return whole[part]
        if not -len(whole) <= operator.index(part) < len(whole):
            raise IndexError(f"there is no index {part} among the {len(whole)} of axis {axis}")
        return range(whole[part], whole[part] + 1)

    def _fill(self, out: NDArray[np.float32], cells: list[range]) -> None:
        start = [min(each[0], each[-1]) for each in cells]
        count = [abs(each[-1] - each[0]) + 1 for each in cells]
        if all(each.step == 1 for each in cells):
            self._core.read(start, count, out)
            return
        # One map at a time, so that strides need little more memory than the result.
        window = np.empty(count[2:], np.float32)
        for i, step in enumerate(cells[0]):
            for j, channel in enumerate(cells[1]):
                self._core.read([step, channel, *start[2:]], [1, 1, *count[2:]], window)
                out[i, j] = window[:: cells[2].step, :: cells[3].step]

    def __repr__(self) -> str:
        return f"<gridstream.Reader float32{list(self.shape)}>"
