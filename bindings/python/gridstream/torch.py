"""Batches as PyTorch tensors."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch.utils.dlpack import from_dlpack

from ._arrays import stream_handle
from ._batches.batch import Batch
from ._batches.samples import to_arrays
from ._dataset import Dataset, open
from ._job import Source
from ._stream import Stream
from .errors import MisuseError

__all__ = ["Loader", "Tensors", "to_tensors"]


class Tensors(dict[str, torch.Tensor]):
    """A batch as a dict.

    Each field is there under its name, with "NAME.mask" if it has one; both are on the job's device. On the host are
    "NAME.times", "NAME.y", "NAME.x", for points "NAME.cells", and "keys" with "keys.core", "keys.probability",
    "keys.padding", "keys.split", "keys.job" and "keys.rank". `Dataset.invert` and `Writer.write` take any dict that
    keeps these.

    Forecast runs add "NAME.runs" and "NAME.leads", in microseconds. Members add "keys.member", each sample's place in
    `dataset.describe()["members"]`. A mixture adds "keys.part", the place of the batch's part in `dataset.parts`.

    Lightning's precisions and DistributedDataParallel rebuild a dict from its items, as `Tensors(items)`. The new dict
    knows its batch by a tensor that the two share. It keeps `batch` and `use_on`, and where all floating tensors
    were cast, it takes back the exact coordinates and probabilities.
    """

    batch: Batch | None = None
    """For channel names, units and dates. It holds a slot, so it is None in a copy and on another device."""

    _exact: tuple[str, ...] = ()  # The names of the floating tensors that are not fields.
    _ready: tuple[torch.cuda.Event, ...] = ()  # They follow the work that made the tensors in PyTorch's GPU memory.

    def __init__(self, items: Any = (), /, **named: torch.Tensor) -> None:
        super().__init__(items, **named)
        if (source := _dict_that_shares_a_tensor(self)) is not None:
            self._undo_casts(source)
            self._follow(source)

    def use_on(self, stream: Any) -> None:
        """Declares a `torch.cuda.Stream` that uses these tensors. It waits for them, and their memory waits for it."""
        if self.batch is not None:
            self.batch.use_on(stream)
        on_gpu = [tensor for tensor in self.values() if tensor.is_cuda]
        if not on_gpu:
            return
        if not isinstance(stream, torch.cuda.Stream):
            stream = torch.cuda.ExternalStream(stream_handle(stream), on_gpu[0].device)
        for event in self._ready:
            stream.wait_event(event)
        for tensor in on_gpu:
            tensor.record_stream(stream)

    def to(self, device: torch.device | str | int, *, non_blocking: bool | None = None) -> "Tensors":
        """All tensors on one device. Lightning moves a batch with this.

        By default the host does not wait for a copy to a GPU, which is queued before any work that uses it.
        """
        if non_blocking is None:
            non_blocking = torch.device(device).type != "cpu"
        moved = Tensors()
        moved.update({name: tensor.to(device, non_blocking=non_blocking) for name, tensor in self.items()})
        moved._follow(self)
        return moved

    def _undo_casts(self, source: "Tensors") -> None:
        for name in source._exact:
            exact, given = source.get(name), self.get(name)
            if exact is None or not isinstance(given, torch.Tensor):
                continue
            is_cast = given.dtype != exact.dtype and given.shape == exact.shape
            if is_cast and torch.allclose(exact.to(given), given, rtol=0, atol=0, equal_nan=True):
                self[name] = exact.to(given.device)

    def _follow(self, source: "Tensors") -> None:
        """Takes over what `source` knows beside its tensors. These were made from those, just now."""
        self._exact, self._ready = source._exact, source._ready
        first_field = next(iter(source), "")
        if getattr(self.get(first_field), "device", None) == getattr(source.get(first_field), "device", None):
            self.batch = source.batch
        self._record_ready(tensor for name, tensor in self.items() if tensor is not source.get(name))
        _remember(self)

    def _record_ready(self, new_tensors: Iterable[Any]) -> None:
        devices = {tensor.device for tensor in new_tensors if isinstance(tensor, torch.Tensor) and tensor.is_cuda}
        self._ready += tuple(torch.cuda.current_stream(device).record_event() for device in devices)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensors, (), self._exact, None, iter(self.items())

    def __setstate__(self, exact: tuple[str, ...]) -> None:
        self._exact = exact
        _remember(self)


# The dicts that live, by their own ids. The references are weak, so they hold no slot.
_LIVING: WeakValueDictionary[int, Tensors] = WeakValueDictionary()


def _remember(tensors: Tensors) -> None:
    _LIVING[id(tensors)] = tensors


def _dict_that_shares_a_tensor(rebuilt: Tensors) -> Tensors | None:
    """A cast leaves "keys" as it is, and a move to the fields' device leaves the first field.

    Shallow copies share those too, so of several such dicts, one that still has its batch is taken.
    """
    names = [name for name in (next(iter(rebuilt), ""), "keys") if name in rebuilt]
    if not names:
        return None
    living = [reference() for reference in _LIVING.valuerefs()]
    related = [one for one in living if one and any(one.get(name) is rebuilt[name] for name in names)]
    return max(related, key=lambda one: one.batch is not None, default=None)


def to_tensors(batch: Batch, *, copy: bool | None = None) -> Tensors:
    """A batch, such as one from `Dataset.batch`, as a `Loader` would yield it."""
    device = torch.device(next(iter(batch.values())).device)
    clones = device.type == "cuda" if copy is None else copy
    tensors = Tensors()
    for name, field in batch.items():
        for key, array in ((name, field), (f"{name}.mask", field.mask)):
            if array is not None:
                tensors[key] = from_dlpack(array).clone() if clones else from_dlpack(array)
        tensors[f"{name}.times"] = torch.from_numpy(field.times)
        tensors[f"{name}.y"] = torch.from_numpy(field.y)
        tensors[f"{name}.x"] = torch.from_numpy(field.x)
        if (leads := field.leads) is not None:
            tensors[f"{name}.leads"] = torch.from_numpy(leads.view("int64"))
            tensors[f"{name}.runs"] = tensors[f"{name}.times"] - tensors[f"{name}.leads"]
    tensors.update({name: torch.from_numpy(array) for name, array in to_arrays(batch).items()})
    tensors.batch = None if copy else batch
    tensors._exact = ("keys.probability", *(f"{name}.{axis}" for name in batch for axis in "yx"))
    if clones:
        tensors._record_ready(tensors.values())
    _remember(tensors)
    return tensors


class Loader(torch.utils.data.IterableDataset[Tensors]):
    """Takes the place of a `DataLoader` and its sampler: it yields whole batches, and needs no worker processes.

    `data` is a dataset, or what `gridstream.open` takes, with its options. Rank and world come from
    `torch.distributed` when the loader is first used. `keys`, and `shuffle` beside them, are as for `Dataset.stream`.

    A batch holds one of a few slots. To keep many batches, pass `copy=True`.

    On a GPU the fields are copied into PyTorch's own memory, so that its usual rules for streams hold. `copy=False`
    spares that. It declares that a batch is used only on the stream that is current when it is yielded, and on those
    given to `Tensors.use_on`.
    """

    batch_sampler = None  # Lightning asks for it wherever there is a sampler.

    def __init__(
        self,
        data: Dataset | Source,
        split: str | None = None,
        *,
        copy: bool | None = None,
        rank: int | None = None,
        world: int | None = None,
        keys: Any = None,
        shuffle: Any = None,
        **options: Any,
    ) -> None:
        if shuffle is not None and keys is None:
            options["shuffle"] = shuffle
        if isinstance(data, Dataset) and options:
            raise TypeError(f"the dataset is open already; give {', '.join(options)} to gridstream.open")
        self.dataset = data if isinstance(data, Dataset) else open(data, **options)
        self._split, self._copy, self._rank, self._world = split, copy, rank, world
        self._keys, self._shuffle = keys, keys is not None and bool(shuffle)
        self._opened: Stream | None = None
        self._epoch: int | None = None

    @property
    def _stream(self) -> Stream:
        if self._opened is None:
            # PyTorch names its current stream to DLPack, and that is the one that copies or computes.
            self._opened = self.dataset.stream(
                self._split, rank=self._rank, world=self._world, cuda_stream=0, keys=self._keys, shuffle=self._shuffle
            )
        return self._opened

    @property
    def epoch(self) -> int:
        """That of the next pass: the one that was set or restored, else the one after the last pass."""
        return self._stream._epoch_of_next_pass if self._epoch is None else self._epoch

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next pass. Without it, each pass is a new epoch, even if the last was broken off."""
        self._epoch = epoch

    @property
    def sampler(self) -> "Loader":
        """Itself: Lightning and many scripts call `loader.sampler.set_epoch`."""
        return self

    def state_dict(self) -> dict[str, str]:
        """The position after the last batch yielded. Any rank's serves for all."""
        return {"stream": self._stream.state()}

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """The next pass over the saved epoch goes on where it stopped."""
        self._stream.restore(state["stream"])
        self._epoch = None

    def metrics(self) -> dict[str, Any]:
        """Whether training waits for this loader, and what limits its speed. See `Stream.metrics`."""
        return self._stream.metrics()

    def __len__(self) -> int:
        return len(self._stream)

    def __iter__(self) -> Iterator[Tensors]:
        # A generator, so that a DataLoader's worker raises this where its parent is sure to hear of it, and since
        # Lightning sets the epoch only after it has made the iterator.
        if torch.utils.data.get_worker_info() is not None:
            raise MisuseError(
                "gridstream loads on threads of its own, and worker processes would repeat its samples; "
                "iterate over the Loader itself, or give the DataLoader num_workers=0 and batch_size=None"
            )
        epoch, self._epoch = self.epoch, None
        batches = self._stream.epoch(epoch)
        # Through iter, since a loop's variable would hold each slot for one batch longer.
        yield from iter(lambda: self._take(batches), None)

    def _take(self, batches: Iterator[Batch]) -> Tensors | None:
        try:
            batch = next(batches, None)
        except MisuseError as error:
            raise MisuseError(f"{error} (Loader(..., copy=True) holds no slot)") from None
        return None if batch is None else to_tensors(batch, copy=self._copy)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_opened": None, "_epoch": self._epoch if self._opened is None else self.epoch}

    def __repr__(self) -> str:
        plan = self.dataset.describe()
        named = [split for split in plan["splits"] if self._split in (None, "", split["name"])]
        split = min(named, key=lambda split: bool(split["held_out"]), default=None)
        if split is None:
            return f"<gridstream.torch.Loader of unknown split {self._split!r}>"
        if self.dataset.parts:
            return f"<gridstream.torch.Loader of split {split['name']!r} of {self.dataset!r}>"
        samples = split["samples_per_epoch"] if self._keys is None else len(self._keys)
        fields = ", ".join(f"{field['name']}: {field['dtype']}{field['shape']}" for field in split["fields"])
        return (
            f"<gridstream.torch.Loader of split {split['name']!r} on {plan['device']}: {fields}; "
            f"{samples} samples an epoch over all ranks>"
        )
