"""What gridstream keeps on disk, and can make again."""

from pathlib import Path
from typing import NamedTuple

from . import _core
from ._job import PathLike


class KeptFolder(NamedTuple):
    kind: str  # "pool", "index" or "statistics".
    path: Path
    files: int
    size_bytes: int


def _to_tuples(folders: list[_core.KeptFolder]) -> list[KeptFolder]:
    return [KeptFolder(folder.kind, folder.path, folder.files, folder.size_bytes) for folder in folders]


def kept_on_disk(disk_folder: PathLike = "") -> list[KeptFolder]:
    """The disk pool in `disk_folder` (default: the cache folder), and the cache folder's index and statistics."""
    return _to_tuples(_core.kept_on_disk(disk_folder))


def clear_kept(kind: str, disk_folder: PathLike = "") -> list[KeptFolder]:
    """Empties "pool", "index", "statistics" or "all", and returns what was there."""
    return _to_tuples(_core.clear_kept(kind, disk_folder))
