"""Computes windows of a dask array, each at a cost that does not grow with the array.

dask's own `compute` goes through all tasks of a graph before it drops those that it does not need. With 100,000 chunks
that takes 50 times as long as with 500.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import dask
import dask.array
from dask.blockwise import Blockwise
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull


def _layer_name(key: Any) -> Any:
    return key[0] if isinstance(key, tuple) and key else key


class _TasksOnDemand(Mapping[Any, Any]):
    """A graph that makes a task only when it is asked for. It lists those that it has made."""

    def __init__(self, layers: Mapping[str, Any], strays: Mapping[Any, Any]) -> None:
        self._layers, self._strays = layers, strays
        self._made: dict[Any, Any] = {}

    def __contains__(self, key: object) -> bool:
        layer = self._layers.get(_layer_name(key), ())
        return key in self._strays or (isinstance(key, tuple) if isinstance(layer, Blockwise) else key in layer)

    def __getitem__(self, key: Any) -> Any:
        if key not in self._made:
            layer = self._strays[key] if key in self._strays else self._layers[_layer_name(key)]
            self._made[key] = (layer.cull({key}, ())[0] if isinstance(layer, Blockwise) else layer)[key]
        return self._made[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._made)

    def __len__(self) -> int:
        return len(self._made)


class DaskWindows:
    def __init__(self, array: Any) -> None:
        self._array = array

    @cached_property
    def _strays(self) -> dict[Any, Any]:
        """The layer of each key that is not named after its layer."""
        return {
            key: layer
            for name, layer in self._array.dask.layers.items()
            if not isinstance(layer, Blockwise)
            for key in layer
            if _layer_name(key) != name
        }

    def compute(self, window: tuple[slice, ...]) -> Any:
        """On the calling thread, since the library reads on many. A scheduler that the program has chosen wins."""
        part = self._array[window]
        if isinstance(part.dask, HighLevelGraph):
            tasks, _ = cull(_TasksOnDemand(part.dask.layers, self._strays), list(flatten(part.__dask_keys__())))
            part = dask.array.Array(tasks, part.name, part.chunks, meta=part)
        return part.compute(scheduler=dask.config.get("scheduler", None) or "synchronous")
