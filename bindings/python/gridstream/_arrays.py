"""Arrays in a stream's ring, and the arrays and dates of other libraries."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core

_DL_CPU, _DL_CUDA = 1, 2
_DL_LEGACY_STREAM, _DL_NO_STREAM = 1, -1
SAMPLE = np.dtype(_core.sample_layout, align=True)
_NO_TIME = np.iinfo(np.int64).min
_FIRST_GREGORIAN_DAY = np.datetime64("1582-10-15", "us")


def to_dates(times: NDArray[np.int64], calendar: str) -> NDArray[Any]:
    dates = times.astype("datetime64[us]")
    if calendar == "proleptic_gregorian" or (calendar == "standard" and not (dates < _FIRST_GREGORIAN_DAY).any()):
        return dates
    texts = ["" if time == _NO_TIME else _core.format_time(time, calendar) for time in times.ravel().tolist()]
    return np.array(texts).reshape(times.shape)


def to_host(values: Any) -> NDArray[Any]:
    return np.asarray(values.cpu() if hasattr(values, "cpu") else values)


def to_host_floats(values: Any) -> NDArray[np.float32]:
    """From NumPy, PyTorch, JAX or a field, on any device. It copies only if it must."""
    if hasattr(values, "detach"):
        values = values.detach().float().cpu()
    return np.ascontiguousarray(values.numpy() if isinstance(values, Array) else values, np.float32)


def stream_handle(stream: Any) -> int:
    """The cudaStream_t of a `torch.cuda.Stream`, of any object that has `__cuda_stream__`, or as a number."""
    if hasattr(stream, "cuda_stream"):
        return int(stream.cuda_stream)
    if hasattr(stream, "__cuda_stream__"):
        _version, handle = stream.__cuda_stream__()
        return int(handle)
    return operator.index(stream)


class Array:
    """Cells in a slot of a stream's ring. Any library's `from_dlpack` takes them without a copy, and keeps the slot."""

    def __init__(self, batch: _core.Batch, tensor: _core.Tensor, part: _core.Part, *, streams_declared: bool) -> None:
        self._batch, self._tensor, self._part = batch, tensor, part
        self._streams_declared = streams_declared

    @property
    def shape(self) -> tuple[int, ...]:
        """(samples, times, channels, rows, columns), or (samples, times, points, channels)."""
        return tuple(self._tensor.shape)

    @property
    def dtype(self) -> str:
        return "bool" if self._part == _core.Part.mask else self._tensor.dtype

    @property
    def device(self) -> str:
        return "cpu" if self._tensor.device < 0 else f"cuda:{self._tensor.device}"

    def numpy(self) -> NDArray[Any]:
        """A copy on the host, which holds no slot. bfloat16 becomes float32, since NumPy lacks it."""
        out = np.empty(self.shape, np.uint16 if self.dtype == "bfloat16" else self.dtype)
        self._batch.copy_to_host(self._tensor, self._part, out.view(np.uint8))
        return (out.astype(np.uint32) << 16).view(np.float32) if self.dtype == "bfloat16" else out

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        shared = self.device == "cpu" and self.dtype != "bfloat16" and not copy
        if copy is False and not shared:
            raise ValueError(f"NumPy cannot share {self.dtype} on {self.device}; allow a copy")
        return np.asarray(np.from_dlpack(self) if shared else self.numpy(), dtype)

    def __jax_array__(self) -> Any:
        import jax

        if self.device == "cpu" or jax.default_backend() == "gpu":
            return jax.dlpack.from_dlpack(self)
        return jax.numpy.asarray(self.numpy(), self.dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DL_CPU, 0) if self._tensor.device < 0 else (_DL_CUDA, self._tensor.device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        moves = dl_device is not None and tuple(dl_device) != self.__dlpack_device__()
        if moves or copy:
            to_host = (dl_device or self.__dlpack_device__())[0] == _DL_CPU
            if copy is False or not to_host or self.dtype == "bfloat16":
                raise BufferError(f"this {self.dtype} array is on {self.device}; take it there, and copy it afterwards")
            return self.numpy().__dlpack__(max_version=max_version) if max_version else self.numpy().__dlpack__()
        if self._tensor.device >= 0:
            self._hand_to(stream)
        return self._batch.capsule(self._tensor, self._part, max_version[0] if max_version else 0)

    def _hand_to(self, dlpack_stream: int | None) -> None:
        if not self._streams_declared:
            # The stream that a consumer names need not be the one that computes: JAX's is not.
            self._batch.use_on_any_stream()
        elif dlpack_stream in (None, _DL_LEGACY_STREAM):
            self._batch.use_on(0)
        elif dlpack_stream != _DL_NO_STREAM:
            self._batch.use_on(stream_handle(dlpack_stream))  # CUDA numbers the per-thread stream as DLPack does.

    def __repr__(self) -> str:
        return (
            f"<gridstream.{type(self).__name__} '{self._tensor.name}': {self.dtype}{list(self.shape)} on {self.device}>"
        )
