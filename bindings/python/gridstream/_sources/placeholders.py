"""A job's text has a placeholder for each source. While the job is being opened, their URLs stand there."""

import sys
from collections.abc import Mapping
from typing import Any, Protocol

from .. import _core
from .serving import start_serving

# By module. A module that has not been imported has made no objects, so none is imported here.
_XARRAY_TYPES = {"xarray": ("Dataset", "DataArray")}
_ZARR_TYPES = {"zarr.abc.store": ("Store",), "zarr.storage": ("StorePath",), "zarr": ("Group",)}


class OwnSource(Protocol):
    """It can be pickled."""

    def mount(self, number: str) -> list[_core.Mount | str]:
        """What stands for it in a list of files: mounts, whose names begin with `number`, or paths."""


def _is_among(value: object, types: Mapping[str, tuple[str, ...]]) -> bool:
    return any(
        isinstance(value, getattr(sys.modules.get(module), name, ())) for module in types for name in types[module]
    )


def is_own_source(value: object) -> bool:
    return _is_among(value, _XARRAY_TYPES) or _is_among(value, _ZARR_TYPES)


def placeholder(number: int) -> str:
    return f"source://{number}"


def _adapt(given: Any) -> OwnSource:
    if _is_among(given, _XARRAY_TYPES):
        from .xarray_source import XarraySource

        return XarraySource(given)
    from .zarr_source import ZarrSource

    return ZarrSource(given)


def with_placeholders(job: Mapping[str, Any]) -> tuple[dict[str, Any], tuple[OwnSource, ...]]:
    """The job with a placeholder in a list wherever it had a source, and the sources. One given twice is one."""
    given: dict[int, Any] = {}

    def in_list(item: Any) -> Any:
        if not is_own_source(item):
            return replaced(item)
        given.setdefault(id(item), item)
        return placeholder(list(given).index(id(item)))

    def replaced(value: Any) -> Any:
        if is_own_source(value):
            return [in_list(value)]
        if isinstance(value, Mapping):
            return {key: replaced(item) for key, item in value.items()}
        return [in_list(item) for item in value] if isinstance(value, list | tuple) else value

    return replaced(job), tuple(map(_adapt, given.values()))


def mount_all(sources: tuple[OwnSource, ...]) -> list[list[_core.Mount | str]]:
    """Files are taken in the order of their names, so several sources are numbered in the order given."""
    if sources:
        start_serving()
    width = len(str(len(sources)))
    return [source.mount(f"{number:0{width}}-" * (len(sources) > 1)) for number, source in enumerate(sources)]
