"""The open dataset that a batch is from, and what it does with a batch's samples."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import to_host_floats
from .._values.converter import Converter


class Origin:
    """One job, a mixture, or a part of a mixture. `gridstream.Dataset` has one once it is used."""

    def __init__(self, core: _core.Dataset, digest: int, part_number: int | None = None) -> None:
        self.core = core
        self.digest = digest  # It tells this dataset's batches from those of others, in any process.
        self.part_number = part_number
        self.converter = Converter(core)

    @cached_property
    def parts(self) -> dict[str, "Origin"]:
        """Empty unless it is a mixture."""
        return {
            name: Origin(self.core.part(name), self.digest ^ (number + 1), number)
            for number, name in enumerate(self.core.parts())
        }

    def shape(self, samples: _core.SampleSet, field: str) -> tuple[int, ...]:
        """That of a field in a batch of these samples, or of an output."""
        size, _, *rest = _core.Values(self.core, samples, field, [], _core.Times()).full_shape()
        return (size, *rest)

    def core_mask(self, samples: _core.SampleSet, field: str, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        mask = np.frombuffer(self.core.core_mask(samples, field), np.bool_)
        size, _, *frame = shape
        has_points = len(frame) == 2
        return mask.reshape((size, 1, -1, 1) if has_points else (size, 1, 1, *frame[1:]))

    def put_back(self, samples: _core.SampleSet, field: str, values: Any) -> NDArray[np.float32]:
        in_place = to_host_floats(values).copy()
        _core.put_back(self.core, samples, field, in_place, _core.Times(), to_host_floats([]), False)
        return in_place
