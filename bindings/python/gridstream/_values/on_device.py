"""A field's transforms and their inverses, in the array library that holds the values: PyTorch, JAX or another.

The host's own arithmetic is in C++. A test holds the two together.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core

Kind = _core.OpKind
TIME_AXIS = 2  # Of [samples, members, times, ...].


@dataclass(frozen=True)
class Library:
    """That of an array, and the device where it lies."""

    xp: Any
    device: Any

    @staticmethod
    def of(values: Any) -> "Library":
        if hasattr(values, "detach"):
            return Library(sys.modules["torch"], values.device)
        # JAX moves an array that is on no chosen device to where it is used.
        return Library(values.__array_namespace__(), None)

    def place(self, array: Any) -> Any:
        return self.xp.asarray(array) if self.device is None else self.xp.as_tensor(array, device=self.device)

    def floats(self, array: Any) -> Any:
        placed = self.place(array)
        return placed.astype(self.xp.float32) if self.device is None else placed.float()


@dataclass(frozen=True)
class Step:
    """One transform. Its arrays have a value for each channel."""

    kind: Kind
    chosen: Any  # None if it is for all channels.
    a: Any
    b: Any
    keeps_sign: Any  # For a power: it is odd and whole.


def channel_axis(full_shape: Sequence[int]) -> int:
    """Maps have their channels after the times, and points after the points."""
    has_points = len(full_shape) == 5
    return TIME_AXIS + (2 if has_points else 1)


def steps_of(layout: _core.Values, library: Library) -> list[Step]:
    shape = layout.full_shape()
    channels, *cell_axes = shape[channel_axis(shape) :]
    along_channels = [channels, *(1 for _ in cell_axes)]

    def by_channel(values: Sequence[float], dtype: type) -> Any:
        return library.place(np.array(values, dtype).reshape(along_channels))

    steps = []
    for ops in zip(*(layout.ops(channel) for channel in range(channels)), strict=True):
        for kind in {op.kind for op in ops} - {Kind.none}:
            chosen = [op.kind == kind for op in ops]
            a = by_channel([op.a if op.kind == kind else 1 for op in ops], np.float32)
            b = by_channel([op.b if op.kind == kind else 1 for op in ops], np.float32)
            keeps_sign = by_channel([op.a % 2 == 1 for op in ops], bool)
            steps.append(Step(kind, None if all(chosen) else by_channel(chosen, bool), a, b, keeps_sign))
    return steps


def missing_cells(layout: _core.Values) -> NDArray[np.bool_]:
    """Where the data is missing, in the channels that have a fill or a mask. It broadcasts against the values."""
    samples, _, *rest = shape = layout.full_shape()
    if not any(layout.marks_missing(channel) for channel in range(shape[channel_axis(shape)])):
        return np.zeros((), np.bool_)
    maps = np.zeros([samples, 1, *rest], np.float32)
    layout.fill_missing(maps)
    return np.isnan(maps)


class Transforms:
    """For one array of values. Arrays here have all axes: [samples, members, times, ...]."""

    def __init__(self, layout: _core.Values, library: Library, steps: list[Step], previous: Any) -> None:
        self._layout, self._library, self._steps, self._previous = layout, library, steps, previous
        self._xp = library.xp
        self._shape = layout.full_shape()

    def invert(self, x: Any) -> Any:
        for step in reversed(self._steps):
            x = self._on_chosen(step, x, self._undo)
        return x

    def transform(self, x: Any) -> Any:
        for step in self._steps:
            x = self._on_chosen(step, x, self._apply)
        return x

    def _on_chosen(self, step: Step, x: Any, function: Callable[[Step, Any], Any]) -> Any:
        if step.chosen is None:
            return function(step, x)
        # The others go through it as ones, since an overflow there would spoil their gradients.
        return self._xp.where(step.chosen, function(step, self._xp.where(step.chosen, x, 1)), x)

    def _undo(self, step: Step, x: Any) -> Any:
        xp = self._xp
        match step.kind:
            case Kind.affine:
                return x / step.b + step.a
            case Kind.log1p:
                return xp.expm1(x)
            case Kind.log:
                return xp.exp(x) - step.a
            case Kind.sqrt:
                return xp.where(x < 0, 0, x) ** 2
            case Kind.power:
                is_negative = x < 0
                root = xp.where(is_negative, -x, x) ** (1 / step.a)
                return xp.where(is_negative, xp.where(step.keeps_sign, -root, 0 ** (1 / step.a)), root)
            case Kind.anomaly:
                return x + self._read(self._layout.fill_baseline, self._shape[TIME_AXIS])
            case Kind.difference:
                return (xp.cumsum(x, TIME_AXIS) if self._layout.chains() else x) + self._reference()
        return x

    def _apply(self, step: Step, x: Any) -> Any:
        xp = self._xp
        match step.kind:
            case Kind.affine:
                return (x - step.a) * step.b
            case Kind.clip:
                return xp.minimum(xp.maximum(x, step.a), step.b)
            case Kind.fill:
                return xp.where(xp.isnan(x), step.a, x)
            case Kind.log1p:
                return xp.log1p(x)
            case Kind.log:
                return xp.log(x + step.a)
            case Kind.sqrt:
                return xp.sqrt(x)
            case Kind.power:
                return x**step.a
            case Kind.anomaly:
                return x - self._read(self._layout.fill_baseline, self._shape[TIME_AXIS])
        if not self._layout.chains():
            return x - self._reference()
        return xp.concat([x[:, :, :1] - self._reference(), x[:, :, 1:] - x[:, :, :-1]], axis=TIME_AXIS)

    def _reference(self) -> Any:
        """What the difference subtracts from the first time."""
        if self._previous is None:
            return self._read(self._layout.fill_reference, 1)
        x = self._previous
        for step in self._steps:
            if step.kind == Kind.difference:
                break
            if step.kind == Kind.anomaly:
                x = x - self._read(self._layout.fill_reference_baseline, 1)
            else:
                x = self._on_chosen(step, x, self._apply)
        return x

    def _read(self, fill: Callable[[NDArray[np.float32]], None], times: int) -> Any:
        maps = np.zeros([self._shape[0], 1, times, *self._shape[TIME_AXIS + 1 :]], np.float32)
        fill(maps)
        return self._library.place(maps)
