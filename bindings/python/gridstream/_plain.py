"""Python's values as the plain ones that the library takes where a job file would have TOML."""

import datetime
import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _core


def plain(value: object) -> Any:
    """With only booleans, numbers, text, lists and dicts in it. None is empty text in a list, and no key in a dict."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return f"{np.timedelta64(value) // np.timedelta64(1, 'us')}us"
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, Mapping):
        return {str(key): plain(member) for key, member in value.items() if member is not None}
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [plain("" if item is None else item) for item in value]
    # Dates, and the dtypes and devices of NumPy and PyTorch, go by their names.
    return value.__name__ if isinstance(value, type) else str(value).removeprefix("torch.")


def times_of(key: str, written: Any) -> _core.Times:
    """From what a field's `times` takes. None gives no times. Errors name `key`."""
    return _core.Times() if written is None else _core.Times(key, plain(written))
