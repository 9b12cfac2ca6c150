"""Offsets from an anchor, as the library's parser takes them."""

import datetime
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .errors import JobError


def _written(offset: Any) -> str:
    if isinstance(offset, datetime.timedelta | np.timedelta64):
        return f"{np.timedelta64(offset) // np.timedelta64(1, 'us')}us"
    if not isinstance(offset, Mapping):
        return str(offset)
    if not {"from", "to"} <= offset.keys() <= {"from", "to", "every"}:
        raise JobError('times: write a range like {"from": "6h", "to": "72h", "every": "6h"}')
    return f"{_written(offset['from'])}..{_written(offset['to'])}/{_written(offset.get('every', 1))}"


def written_offsets(times: Any) -> list[str]:
    """From steps, durations and ranges, alone or in a list."""
    is_list = isinstance(times, Iterable) and not isinstance(times, str | Mapping)
    written = [_written(offset) for offset in (times if is_list else [times])]
    if not written:
        raise JobError("times: is empty; list at least one")
    return written
