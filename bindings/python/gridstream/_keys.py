"""Keys, and the queries that find them: times and places, single or as the columns of a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._arrays import to_host
from .errors import MisuseError


def key_array(keys: Any) -> bytes:
    """Of a list, an array or a tensor of (step, row, column), as C++ has them."""
    array = to_host(keys) if hasattr(keys, "shape") else np.array([to_host(key) for key in keys])
    if array.size > 0 and (array.ndim != 2 or array.shape[1] != 3 or array.dtype.kind not in "iu"):
        raise MisuseError("keys: give a list of whole numbers (step, row, column), such as [(200, 1, 4)]")
    return array.astype(np.int64).tobytes()


def count_rows(columns: Mapping[str, Any]) -> int | None:
    """The length of those that are arrays. None if all are single values."""
    shapes = {name: shape for name, values in columns.items() if (shape := np.shape(values))}
    if len(set(shapes.values())) > 1 or any(len(shape) > 1 for shape in shapes.values()):
        found = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise MisuseError(f"key: the shapes are {found}; give single values, or arrays of one dimension and one length")
    return next((int(shape[0]) for shape in shapes.values()), None)


def _as_list(values: Any, rows: int) -> list[Any]:
    array = to_host(values)
    if array.dtype.kind in "MS":  # As Python's own values, nanoseconds would be numbers, and bytes no text.
        array = array.astype(str)
    return list(np.broadcast_to(array, rows).tolist())


def queries_of(places: Mapping[str, Any], labels: Mapping[str, Any], rows: int) -> list[_core.KeyQuery]:
    """`places` has time, step, lat, lon, y and x, in that order. A single value stands in every row."""
    columns = [_as_list(values, rows) for values in places.values()]
    label_columns = {name: _as_list(to_host(values).astype(str), rows) for name, values in labels.items()}
    queries = []
    for row, (time, *numbers) in enumerate(zip(*columns, strict=True)):
        query = _core.KeyQuery("" if time is None else str(time), *numbers)
        query.labels = {name: column[row] for name, column in label_columns.items()}
        queries.append(query)
    return queries
