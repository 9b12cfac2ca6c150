"""What passes over the training split find."""

from typing import NamedTuple

from . import _core
from ._reader import Reader


class _Numbers(NamedTuple):
    name: str
    count: int  # type: ignore[assignment]  # It hides tuple.count.
    mean: float
    std: float
    min: float
    max: float


class ChannelStatistics(_Numbers):
    """Of the finite cells of one channel. Without any, the four numbers are NaN.

    `mean_error` and `std_error` are the standard errors under `statistics.steps`, and 0 where every step was read. They
    are no items of the tuple.
    """

    mean_error = 0.0
    std_error = 0.0


class Climatology(NamedTuple):
    """What a field's `anomaly` subtracts."""

    periods: list[int]
    """The days of the year, or the months, that the training split has steps in, from 1."""
    means: Reader
    """(periods, channels, rows, columns), over that split's region."""


def channel_statistics(core: _core.ChannelStatistics) -> ChannelStatistics:
    values = core.values()
    channel = ChannelStatistics(*values[:6])
    channel.mean_error, channel.std_error = values[6:]
    return channel
