"""Streams patches of NetCDF, HDF5, Zarr and GRIB files to training loops, within a memory budget.

Start with `open`. For PyTorch, see `gridstream.torch` and `gridstream.lightning`.
"""

# The interpreter's own OpenSSL must load first. HDF5 and curl may bring the system's, which is too old for conda's.
import hashlib  # noqa: F401

from ._arrays import Array
from ._batches.batch import Batch, Field
from ._convert import Conversion, convert
from ._core import version as __version__
from ._dataset import Dataset, open, open_frozen
from ._kept import KeptFolder, clear_kept, kept_on_disk
from ._reader import Reader
from ._statistics import ChannelStatistics, Climatology
from ._stream import Stream
from ._writer import Writer
from .errors import (
    BudgetError,
    DataError,
    DeviceError,
    Error,
    JobError,
    MisuseError,
    NotFoundError,
    StorageError,
    ValuesError,
)

__all__ = [
    "Array",
    "Batch",
    "BudgetError",
    "ChannelStatistics",
    "Climatology",
    "Conversion",
    "DataError",
    "Dataset",
    "DeviceError",
    "Error",
    "Field",
    "JobError",
    "KeptFolder",
    "MisuseError",
    "NotFoundError",
    "Reader",
    "StorageError",
    "Stream",
    "ValuesError",
    "Writer",
    "__version__",
    "clear_kept",
    "convert",
    "kept_on_disk",
    "open",
    "open_frozen",
]
