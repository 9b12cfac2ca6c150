"""Turns what `open` accepts into the text of a job file, so that one parser checks every job."""

import contextlib
import difflib
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union, cast

import numpy as np

from . import _core
from ._plain import plain
from ._sources.placeholders import OwnSource, is_own_source, mount_all, placeholder, with_placeholders
from .errors import JobError

if TYPE_CHECKING:
    from xarray import DataArray, Dataset
    from zarr import Group
    from zarr.abc.store import Store

PathLike = str | os.PathLike[str]
Data: TypeAlias = "PathLike | Dataset | DataArray | Store | Group"
Source = Union[Data, Iterable[Data], Mapping[str, Any]]  # noqa: UP007  `|` cannot take the text that Data is.

_OVERRIDES = ("seed", "batch", "device", "threads", "memory", "patch", "disk", "disk_folder", "slice")
_MACHINE_KEYS = ("device", "threads", "memory", "disk", "disk_folder", "slice")  # They change no sample.


@dataclass(frozen=True)
class Recipe:
    """All that is needed to open the same dataset again, from any folder."""

    text: bytes
    file: str  # Ends in "/" for a job that has no file, and only a folder to start its paths from.
    overrides: dict[str, Any] = field(default_factory=dict)
    sources: tuple[OwnSource, ...] = ()  # The text has a placeholder for each.

    @property
    def digest(self) -> int:
        """The same in every process. It has 31 bits, which every array library keeps."""
        settings = {key: value for key, value in self.overrides.items() if key not in _MACHINE_KEYS}
        return zlib.crc32(self.text + os.fsencode(f"{self.file}{sorted(settings.items())}")) >> 1

    def overridden(self, settings: Mapping[str, Any]) -> "Recipe":
        return replace(self, overrides={**self.overrides, **settings})

    @contextlib.contextmanager
    def with_sources(self) -> Iterator["Recipe"]:
        """The recipe with the URLs of its sources, which hold for the block. A dataset opened in it keeps its own."""
        text, mounts = self.text, mount_all(self.sources)
        for number, parts in enumerate(mounts):
            urls = b", ".join(_core.toml_value(part if isinstance(part, str) else part.url) for part in parts)
            text = text.replace(_core.toml_value(placeholder(number)), urls)
        yield replace(self, text=text, sources=())

    def parse(self) -> _core.Job:
        job = _core.Job(self.text, self.file)
        for key, value in self.overrides.items():
            if key == "memory":
                job.set_memory(str(value))
            elif key == "disk":
                job.set_disk(str(value))
            elif key == "disk_folder":
                job.set_disk_folder(value)
            elif key == "slice":
                job.set_slice(_written_slice(value))
            elif key == "patch":
                job.set_patch("x".join(map(str, value)) if isinstance(value, tuple | list) else str(value))
            else:
                setattr(job, key, str(value) if key == "device" else value)
        return job


def _written_slice(value: Any) -> str:
    """From "1/4", (1, 4) or (1, (2, 2))."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        return str(value)
    return f"{value[0]}/" + "x".join(map(str, np.ravel(value[1])))


def _check_keys(options: Mapping[str, Any], known: Sequence[str], source: str) -> None:
    for key in options:
        if key not in known:
            near = difflib.get_close_matches(key, known, n=1, cutoff=0.75)
            only = f"beside a {source} there are only {', '.join(known)}; set it in the {source}"
            raise JobError(f"open: no option '{key}' here; " + (f"did you mean '{near[0]}'?" if near else only))


def _files_in(source: Any) -> list[Any]:
    if is_own_source(source) or isinstance(source, str | os.PathLike):
        return [source]
    if isinstance(source, Iterable):
        return list(source)
    raise JobError(
        f"open: cannot read a {type(source).__name__}; give a job, files, an xarray object or a store of zarr"
    )


def recipe_of(source: Source, options: Mapping[str, Any]) -> Recipe:
    options = {key: value for key, value in options.items() if value is not None}
    if "disk_folder" in options:
        options["disk_folder"] = str(Path(options["disk_folder"]).expanduser().absolute())
    if isinstance(source, str | os.PathLike) and _core.is_job_file(path := os.path.expanduser(source)):
        _check_keys(options, _OVERRIDES, "job file")
        return Recipe(_core.read_job_file(path), str(Path(path).absolute()), options)

    keys: dict[Any, Any] = options
    is_dict = isinstance(source, Mapping) and not is_own_source(source)
    if is_dict:
        _check_keys(options, [*_core.setting_keys(), "disk_folder"], "dict")
        keys = {**cast(Mapping[str, Any], source), **options}
    # These two stay out of the text, and so out of the digest.
    overrides = {"disk_folder": keys.pop("disk_folder")} if "disk_folder" in options else {}
    if keys.get("slice") is not None:
        overrides["slice"] = keys.pop("slice")
    if is_dict:
        job, sources = with_placeholders(keys)
        text = _core.job_text(plain(job))
    else:
        job, sources = with_placeholders({"options": keys, "files": _files_in(source)})
        text = _core.job_text_of_files(plain(job["files"]), plain(job["options"]))
    return Recipe(text, os.path.join(os.getcwd(), ""), overrides, sources)
