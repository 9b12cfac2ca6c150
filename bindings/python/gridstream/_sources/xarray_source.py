"""An xarray object as a source of arrays, in memory or lazy."""

import bisect
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray
from numpy.typing import NDArray

from .. import _core
from .serving import finish
from .xarray_meaning import as_in_file, plain_attributes, plain_text

WindowReader = Callable[[tuple[slice, ...]], NDArray[Any]]

_TINY_CHUNK_BYTES = 128 << 10
# For a lazy array that has no chunks of its own.
_LEAST_READ_BYTES = 256 << 10
_MOST_READ_BYTES = 64 << 20


def _cell_type(variable: xarray.Variable) -> np.dtype[Any]:
    """The type that the library is given."""
    if variable.dtype.kind == "b":
        return np.dtype(np.uint8)
    if variable.dtype.kind == "f":
        return np.dtype(np.float32 if variable.dtype.itemsize <= 4 else np.float64)
    native: np.dtype[Any] = variable.dtype.newbyteorder("=")
    return native


def _cells_in_memory(variable: xarray.Variable) -> NDArray[Any] | None:
    """None unless they can be read where they lie."""
    cells = variable.data if variable._in_memory else None
    if not isinstance(cells, np.ndarray):
        return None
    if cells.dtype.kind == "b":
        cells = cells.view(np.uint8)
    in_whole_cells = all(stride % cells.itemsize == 0 for stride in cells.strides)
    is_aligned = cells.ctypes.data % cells.itemsize == 0
    return cells if cells.dtype == _cell_type(variable) and in_whole_cells and is_aligned else None


def _is_regular(lengths: Sequence[int]) -> bool:
    return len(set(lengths[:-1])) <= 1 and lengths[-1] <= lengths[0]


def _chunk_from(lengths_by_axis: Sequence[Sequence[int]], cell_bytes: int) -> list[int]:
    """The library's chunks are regular. Along an axis where these are not, one covers them all if it can."""
    chunk = [max(*lengths, 1) for lengths in lengths_by_axis]
    for axis, lengths in reversed(list(enumerate(lengths_by_axis))):
        whole = math.prod(chunk) // chunk[axis] * sum(lengths) * cell_bytes
        if not _is_regular(lengths) and whole <= _MOST_READ_BYTES:
            chunk[axis] = sum(lengths)
    return chunk


def _chunk_of_backend(variable: xarray.Variable, cell_bytes: int) -> list[int]:
    """For a lazy array without dask: the chunks of its file, or else whole maps."""
    stored = variable.encoding.get("preferred_chunks", {})
    if variable.ndim > 0 and all(isinstance(stored.get(name), int | np.integer) for name in variable.dims):
        return [int(stored[name]) for name in variable.dims]
    chunk: list[int] = []
    for length in reversed(variable.shape):
        room = (_MOST_READ_BYTES if len(chunk) < 2 else _LEAST_READ_BYTES) // (math.prod(chunk) * cell_bytes)
        chunk.insert(0, max(min(length, room), 1))
    return chunk


def _chunk_ends(variable: xarray.Variable, dimension: Hashable) -> tuple[int, ...]:
    return tuple(itertools.accumulate(variable.chunksizes[dimension]))


def _regular_stretches(all_ends: Iterable[tuple[int, ...]], length: int) -> list[range]:
    """Cuts an axis so that, within each stretch, the chunks of each array are regular.

    Chunks that end at 2, 6, 10 and 11 give the stretches 0 to 2 and 2 to 11.
    """
    distinct, stretches, begin = set(all_ends), [], 0
    while begin < length:
        stop = length
        for ends in distinct:
            at = bisect.bisect_right(ends, begin)
            first = ends[at] - begin
            while at + 1 < len(ends) and ends[at] < stop and (step := ends[at + 1] - ends[at]) <= first:
                at += 1
                if step < first:
                    break
            stop = min(stop, ends[at])
        stretches.append(range(begin, stop))
        begin = stop
    return stretches


def _joined(chunk: list[int], shape: Sequence[int], cell_bytes: int) -> list[int]:
    """Each read costs milliseconds in Python, so tiny chunks are read several of a map at a time."""
    joined = list(chunk)
    for axis in reversed(range(len(chunk))[-2:]):
        count = max(_TINY_CHUNK_BYTES // (math.prod(joined) * cell_bytes), 1)
        joined[axis] = max(min(chunk[axis] * count, shape[axis]), 1)
    return joined


def _window_reader(variable: xarray.Variable) -> WindowReader:
    if variable.chunks is None or not type(variable.data).__module__.startswith("dask."):
        return lambda window: variable[window].to_numpy()
    from .dask_windows import DaskWindows

    windows = DaskWindows(variable.data)
    return lambda window: xarray.Variable(variable.dims, windows.compute(window)).to_numpy()


class _Arrays:
    """Some steps of a dataset's variables, as one file would hold them."""

    def __init__(
        self,
        variables: Mapping[str, xarray.Variable],
        readers: Mapping[str, WindowReader],
        steps: Mapping[Hashable, range],
    ) -> None:
        self._variables = variables
        self._readers = readers
        self._steps = steps
        self._in_memory: list[NDArray[Any]] = []  # The library has their addresses.

    def describe(self, name: str) -> _core.SourceArray:
        variable = self._variables[name]
        ranges = [
            self._steps.get(dimension, range(size))
            for dimension, size in zip(variable.dims, variable.shape, strict=True)
        ]
        own: Any = (*(slice(cells.start, cells.stop) for cells in ranges), ...)
        array = _core.SourceArray()
        array.name, array.shape = name, [len(cells) for cells in ranges]
        array.dimensions = [plain_text(dimension) for dimension in variable.dims]
        array.attributes = plain_attributes(variable.attrs)
        if variable.dtype.kind not in "biuf":
            array.texts = [plain_text(text) for text in variable.values[own].ravel()]
            return array
        cell_type = _cell_type(variable)
        array.set_type(cell_type.name)
        if (cells := _cells_in_memory(variable)) is not None:
            self._in_memory.append(cells)
            array.set_cells(cells[own].ctypes.data)
            array.strides = [stride // cells.itemsize for stride in cells.strides]
            return array
        if variable.chunks is None:
            chunk = _chunk_of_backend(variable, cell_type.itemsize)
        else:
            lengths = [_lengths_within(*axis) for axis in zip(variable.chunks, ranges, strict=True)]
            chunk = _chunk_from(lengths, cell_type.itemsize)
        array.chunk = _joined(chunk, array.shape, cell_type.itemsize)
        return array

    def serve(self, call: _core.Call) -> None:
        variable = self._variables[call.key]
        firsts = [self._steps[dimension].start if dimension in self._steps else 0 for dimension in variable.dims]
        window = tuple(
            slice(first + start, first + start + count)
            for first, start, count in zip(firsts, call.start, call.count, strict=True)
        )
        cells = self._readers[call.key](window)
        if cells.shape != tuple(call.count):
            raise ValueError(f"it gave the shape {cells.shape} for a window of {tuple(call.count)}")
        # dask's word on a type may be wrong, and then a cast to integers would change values.
        cells = cells.astype(_cell_type(variable), order="C", casting="same_kind", copy=False)
        finish(call, cells.reshape(-1).view(np.uint8))


def _lengths_within(lengths: Sequence[int], cells: range) -> list[int]:
    """Of the parts of chunks that lie among these cells."""
    ends = [end for end in itertools.accumulate(lengths) if cells.start < end < cells.stop]
    return [end - begin for begin, end in itertools.pairwise([cells.start, *ends, cells.stop])]


class XarraySource:
    def __init__(self, given: xarray.Dataset | xarray.DataArray) -> None:
        if isinstance(given, xarray.DataArray):
            given = given.to_dataset(name="data" if given.name is None or given.name in given.coords else given.name)
        self._dataset = given.copy(deep=False)

    def _parts(self, variables: Mapping[str, xarray.Variable]) -> list[dict[Hashable, range]]:
        """Chunks of uneven length in time, as `open_mfdataset` gives, become several sources with even ones."""
        for dimension, index in self._dataset.indexes.items():
            has_dates = index.dtype.kind == "M" or isinstance(index, xarray.CFTimeIndex)
            lazy = [variable for variable in variables.values() if dimension in variable.chunksizes]
            if has_dates and lazy and len(index) > 0 and index.is_monotonic_increasing:
                stretches = _regular_stretches((_chunk_ends(variable, dimension) for variable in lazy), len(index))
                return [{dimension: steps} for steps in stretches]
        return [{}]

    def mount(self, number: str) -> list[_core.Mount | str]:
        variables = as_in_file(self._dataset)
        attributes = plain_attributes(self._dataset.attrs)
        readers = {name: _window_reader(variable) for name, variable in variables.items()}
        parts = self._parts(variables)
        mounts: list[_core.Mount | str] = []
        for part, steps in enumerate(parts):
            arrays = _Arrays(variables, readers, steps)
            name = f"{number}xarray" + f"-{part:0{len(str(len(parts)))}}" * (len(parts) > 1)
            mounts.append(_core.mount_arrays(arrays, name, [arrays.describe(each) for each in variables], attributes))
        return mounts
