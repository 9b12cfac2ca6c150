"""Batches and their fields."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import SAMPLE, stream_handle
from ..errors import NotFoundError
from .labelled import LabelledArray
from .looking import field_to_xarray, fields_to_xarray
from .origin import Origin

if TYPE_CHECKING:
    import xarray


class Field(LabelledArray):
    """One tensor of a batch. Its times and coordinates are copies on the host."""

    def to_xarray(self, *, physical: bool = True) -> "xarray.Dataset":
        """As `Batch.to_xarray`, for this field alone."""
        return field_to_xarray(self, physical=physical)


class Batch(Mapping[str, Field]):
    """The fields of some samples, by name. Its slot is reused once it, its fields and their tensors are gone."""

    def __init__(self, core: _core.Batch, origin: Origin, *, streams_declared: bool = False) -> None:
        self._core = core
        self._origin = origin
        self._streams_declared = streams_declared

    def __getitem__(self, name: str) -> Field:
        try:
            return Field(self._core, name, self._origin, streams_declared=self._streams_declared)
        except NotFoundError as error:
            raise KeyError(str(error)) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._core.names())

    def __len__(self) -> int:
        return len(self._core.names())

    @property
    def samples(self) -> NDArray[np.void]:
        """A record for each sample.

        `key`: step, row and column in the whole series and grid; see `Reader.index_of`.
        `core`: row, column, height and width of the cells that count.
        `probability`: the chance of its key. `padding`: it is a repeat that only fills up a batch.
        `flip` and `turns`: what `augment` drew. The columns were reversed if `flip`, and then `np.rot90` was applied.
        """
        return np.frombuffer(self._core.samples(), SAMPLE)

    @property
    def part(self) -> str | None:
        """The part of a mixture that it comes from. None for any other job."""
        return self._core.part() or None

    @property
    def labels(self) -> dict[str, list[str]]:
        """For each name in the fields' `samples`, each sample's label."""
        return self._core.labels()

    def to_xarray(self, *, physical: bool = True) -> "xarray.Dataset":
        """A copy with a variable for each channel, in its own units unless `physical` is false.

        Augmented samples are put back in place. The parts of their vectors are too, if `physical`.

        Each sample has its own times and coordinates, and its longitudes run on across the seam:
        `batch.to_xarray().sst[0, 0].plot(x="lon", y="lat")`. With several fields, names begin with "FIELD.".
        """
        return fields_to_xarray(self, physical=physical)

    def use_on(self, cuda_stream: Any) -> None:
        """Declares one more CUDA stream that uses this batch. It waits for the batch, and the slot waits for it."""
        self._core.use_on(stream_handle(cuda_stream))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}: {field.dtype}{list(field.shape)}" for name, field in self.items())
        return f"<gridstream.Batch {fields}>"
