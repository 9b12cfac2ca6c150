"""Each error is a `gridstream.Error`, and also the built-in exception that fits it."""

from collections.abc import Sequence


class Error(Exception):
    """Its message says where, the cause, and the way out."""


class JobError(Error, ValueError):
    """The job is wrong in itself, or does not fit the data."""


class NotFoundError(Error, FileNotFoundError, LookupError):
    """A file, variable, field or split does not exist."""

    rows: Sequence[int] = ()
    """Where `Dataset.key` was given arrays: all the rows for which the data has no sample."""


class DataError(Error, OSError):
    """A file is damaged, changed, at odds with another, or past what gridstream reads."""


class StorageError(Error, OSError):
    """The operating system refused a read or a write."""


class BudgetError(Error, MemoryError):
    """A memory budget is too small."""


class DeviceError(Error, RuntimeError):
    """The GPU is absent or failed."""


class MisuseError(Error, RuntimeError):
    """The program broke a rule of the API."""


class ValuesError(MisuseError, ValueError):
    """A model's values do not fit their batch, field or writer."""
