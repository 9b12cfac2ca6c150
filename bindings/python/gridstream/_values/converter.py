"""A model's values for a field: their times, their shapes, and the way to and from physical units."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import Array, to_host_floats
from .._plain import times_of
from ..errors import MisuseError, ValuesError
from .on_device import TIME_AXIS, Kind, Library, Step, Transforms, channel_axis, missing_cells, steps_of

Direction = Literal["invert", "transform"]


def _last_state(previous: Any, full_shape: list[int]) -> Any:
    """As [samples, members or 1, 1, ...]. It takes the last of several times, and leaves out further channels."""
    samples, members, _, *frame = full_shape
    axis = channel_axis(full_shape)
    leading = tuple(previous.shape[: -len(frame)])
    if len(leading) not in (1, 2, 3):
        raise ValuesError(f"previous has shape {tuple(previous.shape)}; give it that of the values")
    leading = (leading[0], *(1,) * (3 - len(leading)), *leading[1:])
    state = previous.reshape(*leading, *previous.shape[-len(frame) :])[:, :, -1:]
    state = state[(slice(None),) * axis + (slice(full_shape[axis]),)]
    if list(state.shape) not in ([samples, 1, 1, *frame], [samples, members, 1, *frame]):
        raise ValuesError(f"previous has shape {tuple(previous.shape)}; give it that of the values")
    return state


class Converter:
    """`Dataset.invert` and `Dataset.transform`. It keeps their constants on each device that it has seen."""

    def __init__(self, core: _core.Dataset) -> None:
        self._core = core
        self._steps: dict[tuple[Any, ...], list[Step]] = {}

    def convert(
        self,
        direction: Direction,
        samples: _core.SampleSet,
        field: str,
        values: Any,
        *,
        leads: Any = None,
        previous: Any = None,
        as_numpy: bool = True,
        restore_missing: bool = False,
    ) -> Any:
        times = times_of("leads", leads)
        on_host = as_numpy or isinstance(values, np.ndarray | Array)
        if on_host:
            values = to_host_floats(values).copy()
        layout = self._layout(samples, field, values.shape, times)
        if previous is not None and not layout.has_difference():
            raise MisuseError(f"field '{field}' has no difference, so previous would change nothing; leave it out")
        if on_host:
            state = [] if previous is None else _last_state(to_host_floats(previous), layout.full_shape())
            run = _core.invert if direction == "invert" else _core.transform
            run(self._core, samples, field, values, times, to_host_floats(state), restore_missing)
            return values

        library, shape = Library.of(values), layout.full_shape()
        layout.require_known_times()
        if previous is None:
            layout.require_known_reference()
        else:
            previous = _last_state(library.floats(previous.numpy() if isinstance(previous, Array) else previous), shape)
        transforms = Transforms(layout, library, self._steps_for(layout, library, samples.split, field), previous)
        whole = library.floats(values).reshape(shape)
        if restore_missing and (missing := missing_cells(layout)).any():
            whole = library.xp.where(library.place(missing), np.nan, whole)
        return (transforms.invert(whole) if direction == "invert" else transforms.transform(whole)).reshape(
            values.shape
        )

    def unknown_cells(self, samples: _core.SampleSet, field: str, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """The cells of a batch's field whose physical values cannot be told, since a `fill` stands in for them."""
        layout = self._layout(samples, field, shape, _core.Times())
        missing = np.broadcast_to(missing_cells(layout), layout.full_shape())
        if layout.chains():  # Each difference from the previous time is added to all that follow.
            channels = range(missing.shape[channel_axis(missing.shape)])
            is_added = np.array([any(op.kind == Kind.difference for op in layout.ops(c)) for c in channels])
            is_added = is_added.reshape(-1, *[1] * (missing.ndim - 1 - channel_axis(missing.shape)))
            missing = np.where(is_added, np.logical_or.accumulate(missing, axis=TIME_AXIS), missing)
        return missing.reshape(shape)

    def _layout(self, samples: _core.SampleSet, field: str, shape: Iterable[int], leads: _core.Times) -> _core.Values:
        try:
            return _core.Values(self._core, samples, field, list(shape) or [0], leads)
        except MisuseError as error:
            raise ValuesError(str(error)) from None

    def _steps_for(self, layout: _core.Values, library: Library, split: int, field: str) -> list[Step]:
        # A copy to a GPU makes the host wait. JAX's arrays may be tracers, and must not be kept.
        if library.device is None:
            return steps_of(layout, library)
        key = (split, field, library.device, library.xp.is_inference_mode_enabled(), *layout.full_shape()[3:])
        if key not in self._steps:
            self._steps[key] = steps_of(layout, library)
        return self._steps[key]
